"""Every call that worked in commit d407dd5 still does. signatures.txt lists its public names."""

import inspect
import json
from inspect import Parameter
from operator import attrgetter
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse as sp
from originals import SMALL
from scipy.sparse.linalg import LinearOperator
from support.processes import python

import pykernels as pk
from pykernels.cli import main

PROMISED = list(filter(None, (Path(__file__).parent / "signatures.txt").read_text().splitlines()))
BY_POSITION = Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD
GATHERING = Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD


@pytest.fixture(scope="module")
def subjects():
    """What the lines of signatures.txt begin with."""
    return SimpleNamespace(
        pk=pk,
        amg=pk.AMG(SMALL),
        ic=pk.IC(SMALL),
        jacobi=pk.Jacobi(SMALL),
        cholesky=pk.Cholesky(SMALL),
        ldl=pk.LDL(SMALL),
        lu=pk.LU(SMALL),
        matrix=pk.Matrix(SMALL),
        operator=pk.operator(abs, 16, float),
        result=pk.cg(SMALL, np.ones(16)),
        solver=pk.Solver(SMALL),
        vector=pk.Vector(np.ones(16)),
        world=pk.world(),
        distributed_matrix=pk.mpi.distribute(SMALL),
        distributed_operator=pk.mpi.operator(abs, 16, float),
    )


def parse(parameters):
    return inspect.signature(eval(f"lambda {parameters}: None"))


def breaks(old, new):
    """The parameters by which a call that suits the old signature fails, or means another thing."""
    places = list(new.parameters)
    for place, (name, was) in enumerate(old.parameters.items()):
        now = new.parameters.get(name)
        if was.kind in GATHERING:
            holds = any(each.kind == was.kind for each in new.parameters.values())
        elif was.kind in BY_POSITION:
            holds = now and now.kind == was.kind and places.index(name) == place
        else:
            holds = now and now.kind in (Parameter.KEYWORD_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
        if not holds or (was.default is not was.empty and now.default != was.default):
            yield name
    for name, now in new.parameters.items():
        if name not in old.parameters and now.default is now.empty and now.kind not in GATHERING:
            yield name


@pytest.mark.parametrize("line", PROMISED, ids=lambda line: line.partition("(")[0])
def test_a_public_name(subjects, line):
    name, is_call, parameters = line.removesuffix(")").partition("(")
    value = attrgetter(name)(subjects)
    if is_call:
        assert list(breaks(parse(parameters), inspect.signature(value))) == []
    elif not name.endswith("__"):
        assert not inspect.isroutine(value)


def test_a_star_import_gives_every_name():
    for prefix, module in ("pk", pk), ("pk.mpi", pk.mpi), ("pk.gallery", pk.gallery):
        names = (line.partition("(")[0].rpartition(".") for line in PROMISED)
        promised = {name for owner, _, name in names if owner == prefix} - {"__version__"}
        assert promised <= set(module.__all__)


@pytest.mark.parametrize(
    ("new", "broken"),
    [
        ("a, b=1, *, c=2", []),
        ("a=0, b=1, d=3, *, e=4, c=2, **rest", []),
        ("a, b=1, c=2", []),
        ("z, b=1, *, c=2", ["a", "z"]),
        ("a, d=3, b=1, *, c=2", ["b"]),
        ("a, /, b=1, *, c=2", ["a"]),
        ("a, *, b=1, c=2", ["b"]),
        ("a, b, *, c=2", ["b"]),
        ("a, b=1, *, c=3", ["c"]),
        ("a, b=1, **rest", ["c"]),
        ("a, b=1, *, c=2, d", ["d"]),
    ],
)
def test_only_an_addition_passes(new, broken):
    assert list(breaks(parse("a, b=1, *, c=2"), parse(new))) == broken


def test_the_base_classes(subjects):
    for kind in pk.Matrix, pk.Jacobi, pk.IC, pk.AMG, type(subjects.operator):
        assert issubclass(kind, LinearOperator)
    assert issubclass(pk.mpi.DistributedMatrix, pk.mpi.DistributedOperator)
    assert issubclass(pk.mpi.DistributedOperator, LinearOperator)
    assert issubclass(pk.Result, tuple)
    assert issubclass(pk.Reason, str)
    assert issubclass(pk.BackendError, RuntimeError)
    assert issubclass(pk.ConvergenceError, RuntimeError)
    assert issubclass(pk.ConvergenceWarning, RuntimeWarning)
    assert issubclass(pk.FileWarning, UserWarning)


@pytest.mark.parametrize(
    ("M", "output"),
    [("auto", "-o"), ("none", "--output"), ("jacobi", "-o"), ("ic", "-o"), ("amg", "-o")],
)
def test_every_flag_of_solve(M, output, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    A = sp.csr_array(SMALL - sp.diags(SMALL.sum(axis=1)))
    x = np.arange(16) - 7.5
    sp.save_npz("A.npz", A)
    np.save("b.npy", A @ x + 1)
    flags = "--rtol 1e-12 --maxiter 50 --backend serial --nullspace constant --json"
    plot = ["--plot", "curve.png"] if M == "auto" else []
    assert main(["solve", "A.npz", "b.npy", "-M", M, output, "x.npy", *flags.split(), *plot]) == 0
    report = json.loads(capsys.readouterr().out)
    keys = """converged info reason message iterations residual discarded condition backend threads
        ranks preconditioner layout setup_seconds solve_seconds matrix rows entries rhs columns
        output warnings"""
    assert set(keys.split()) <= set(report)
    assert (report["backend"], report["preconditioner"]) == ("serial", M.replace("auto", "jacobi"))
    assert np.load("x.npy") == pytest.approx(x, rel=1e-9)
    assert Path("curve.png").exists() == bool(plot)


def test_the_other_flags(capsys):
    assert json.loads(python("-Pm", "pykernels", "doctor", "--json").stdout)["ok"]
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"pykernels {pk.__version__}\n"
