"""The layers of docs/architecture.md, enforced on the sources."""

import ast
import posixpath
import re
from functools import cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

pytestmark = pytest.mark.unsanitized

ROOT = Path(__file__).resolve().parents[1]
SOURCES = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8")
    for pattern in ("csrc/**/*.[ch]", "csrc/**/*.cu*", "pykernels/**/*.py")
    for path in ROOT.glob(pattern)
}

# What each folder of csrc/ may include besides itself. Only the glue names a back end.
BELOW = {
    "core": set(),
    "cpu": {"core"},
    "gpu": {"core"},
    "io": {"core"},
    "sparse": {"core"},
    "precond": {"core", "sparse"},
    "solver": {"core", "sparse", "precond"},
    "python": {"core", "cpu", "gpu", "io", "sparse", "precond", "solver"},
}
# Outside headers, and where they may be included.
CONFINED = {r"Python\.h|numpy/.*": "csrc/python/", r"omp\.h": "csrc/cpu/openmp.c"}
# Packages, and the only modules or packages that may import them.
IMPORTERS = {
    "mpi4py": ["pykernels.mpi"],
    "pykernels.cli": ["pykernels.cli", "pykernels.__main__"],
    "pykernels._io": [
        "pykernels._io",
        "pykernels.cli",
        "pykernels.mpi._files",
        "pykernels.__init__",
    ],
}


def include_faults(sources):
    for path, text in sources.items():
        if not path.startswith("csrc/"):
            continue
        folder = path.split("/")[1]
        for header in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', text, re.MULTILINE):
            places = (f"{start}/{header}" for start in (posixpath.dirname(path), "csrc"))
            ours = [place for place in map(posixpath.normpath, places) if place in sources]
            upward = ours and ours[0].split("/")[1] not in {folder, *BELOW[folder]}
            strayed = any(
                re.fullmatch(pattern, header) and not path.startswith(home)
                for pattern, home in CONFINED.items()
            )
            if upward or strayed:
                yield f"{path} includes {header}"


def modules_of(sources):
    """The text of each by name, where a package's own is `package.__init__`."""
    return {
        path.removesuffix(".py").replace("/", "."): text
        for path, text in sources.items()
        if path.endswith(".py")
    }


def is_deferred(node):
    is_for_types = isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING")
    return is_for_types or isinstance(node, ast.FunctionDef | ast.Lambda)


def names_in(node, module):
    """Dotted names, by statement or by `import_module`. `from a import b` gives `a.b`."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        start = module.split(".")[: -node.level] if node.level else []
        yield from (".".join(filter(None, [*start, node.module, a.name])) for a in node.names)
    elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("import_module"):
        yield from (name.value for name in node.args[:1] if isinstance(name, ast.Constant))


@cache
def imports(module, text):
    """Pairs of a name, and whether it is imported as the module loads."""
    found, nodes = [], [(ast.parse(text), True)]
    while nodes:
        node, at_once = nodes.pop()
        found += [(name, at_once) for name in names_in(node, module)]
        at_once = at_once and not is_deferred(node)
        nodes += [(child, at_once) for child in ast.iter_child_nodes(node)]
    return found


def is_within(name, package):
    return f"{name}.".startswith(f"{package}.")


def import_faults(sources):
    for module, text in modules_of(sources).items():
        for name, _ in imports(module, text):
            for package, allowed in IMPORTERS.items():
                if is_within(name, package) and not any(is_within(module, a) for a in allowed):
                    yield f"{module} imports {name}"


def cycle_faults(sources):
    modules = modules_of(sources)

    def home(name):
        """The module of this name, or else the one that defines it. Extensions stand alone."""
        if name in ("pykernels._core", "pykernels._openmp"):
            return name
        parent = name.rpartition(".")[0]
        candidates = name, f"{name}.__init__", parent, f"{parent}.__init__"
        return next((each for each in candidates if each in modules), name)

    graph = {
        module: {home(name) for name, at_once in imports(module, text) if at_once}
        for module, text in modules.items()
    }
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        yield " <- ".join(error.args[1])


@pytest.mark.parametrize("faults", [include_faults, import_faults, cycle_faults])
def test_the_sources_keep_to_their_layers(faults):
    assert list(faults(SOURCES)) == []


@pytest.mark.parametrize(
    ("faults", "path", "line"),
    [
        (include_faults, "csrc/core/team.c", '#include "sparse/csr.h"'),
        (include_faults, "csrc/sparse/csr.c", '#include "../solver/solver.h"'),
        (include_faults, "csrc/solver/driver.c", '#include "gpu/cuda/cuda.h"'),
        (include_faults, "csrc/solver/driver.c", "#include <omp.h>"),
        (include_faults, "csrc/cpu/cpu.c", "#include <Python.h>"),
        (include_faults, "csrc/io/entries.c", "#include <numpy/arrayobject.h>"),
        (import_faults, "pykernels/_ranks.py", "def late(): from mpi4py import MPI"),
        (import_faults, "pykernels/_ranks.py", 'import_module("mpi4py.MPI")'),
        (import_faults, "pykernels/__init__.py", "from pykernels import cli"),
        (import_faults, "pykernels/mpi/_group.py", "from .._io.draft import Draft"),
        (cycle_faults, "pykernels/_arrays.py", "from pykernels._space import Space"),
        (cycle_faults, "pykernels/_space.py", "from pykernels import cg"),
    ],
)
def test_a_line_against_the_layers_is_found(faults, path, line):
    assert list(faults(SOURCES | {path: f"{SOURCES[path]}\n{line}\n"}))
