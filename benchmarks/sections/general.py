"""From a CSR matrix that is not definite to an accurate x, with nothing else given."""

import functools
import math
import sys
from types import ModuleType

import general_systems as systems
import numpy as np
import peers
import table
from race import Run, alone, clocked, race, winner
from worker import measure_all

THEIRS = {peer: peer for peer in ("pardiso", "mumps", "umfpack", "rslab", "petsc")}
THEIRS["superlu"] = "scipy"
WON_BEFORE = {
    "mumps": ("stokes3d", "tied", "c-36", "cavity21"),
    "umfpack": ("plume", "utm5940", "tols4000", "jan99jac040sc"),
    "rslab": ("waves", "bloweya"),
    "petsc": ("enforced", "newton", "plume3d", "plume3d-tenfold", "queues", "airfoil_2d", "epb1"),
}
FACTORS = "cholesky", "ldl", "lu"
ACCURATE = 1e-5  # the relative error of an answer that counts without more ado


def one_run(peer: ModuleType, name: str) -> Run:
    A, b = systems.load(name)
    solve, exact = peer.any_system(A, b), systems.solution(b.size)
    try:
        answer, seconds, peak = clocked(solve)
    except Exception as failure:  # each peer has its own kinds
        print(f"{peer.__name__} failed on {name}: {failure!r}", file=sys.stderr)
        return Run()
    MPI = sys.modules.get("mpi4py.MPI")
    x = np.concatenate(MPI.COMM_WORLD.allgather(answer.x)) if MPI else answer.x
    with np.errstate(all="ignore"):
        error = np.linalg.norm(x - exact) / np.linalg.norm(exact)
    return Run(seconds, answer.iterations, peak, error, answer.method, answer.preconditioner)


def _patience(name: str) -> float:
    """The seconds after which any solve is stopped."""
    return 600 if name in systems.TENFOLD else 30


def _run(name: str, method: str, seconds: float | None) -> Run:
    return Run(*measure_all(THEIRS.get(method, "pykernels"), one_run, name, seconds=seconds))


@functools.cache
def _direct_error(name: str) -> float:
    """What a direct solver that pivots reaches. Unlike the others, it is not stopped as slower."""
    return _run(name, "superlu" if peers.load("mumps").absent() else "mumps", _patience(name)).error


def _attempt(name: str, method: str, seconds: float | None) -> Run:
    run = _run(name, method, seconds)
    if not math.isfinite(run.error) or (
        run.error >= ACCURATE and not run.error <= 100 * _direct_error(name)
    ):
        return run._replace(seconds=math.inf)
    return run


def _cells(run: Run) -> list[str]:
    return [str(run), run.method, run.preconditioner, f"{run.error:.0e}"]


def _race_peers(name: str, usable: list[str]) -> dict[str, Run]:
    first = next((method for method, won in WON_BEFORE.items() if name in won), "pardiso")
    is_real = systems.load(name)[0].dtype.kind != "c"  # as the peers' PETSc is
    methods = [method for method in usable if is_real or method != "petsc"]
    return race(functools.partial(_attempt, name), methods, first, _patience(name))


def _report_memory(peaks: dict[str, tuple[float, float]]) -> None:
    if peaks:
        title = "Peak extra memory where we used a factor, in MB"
        table.start(title, "system", "ours", "pardiso", "pardiso / ours")
    for name, (ours, theirs) in peaks.items():
        table.row(name, ours / 1e6, theirs / 1e6, table.ratio(theirs / max(ours, 1)))


def report(problems: list[str] | None) -> None:
    """Each system's peers run right after ours, since a shared machine drifts."""
    names = systems.chosen(problems)
    usable = [method for method, peer in THEIRS.items() if peers.usable(peer)]
    title = "Systems that are not definite, in s (iterations); - gave no answer that counts"
    headings = "ours", "method", "preconditioner", "error", "best peer", "its time", "its error"
    table.start(title, "system", *headings)
    ratios, peaks, unsolved = {}, {}, []
    for name in names:
        systems.load(name)
        ours = alone(functools.partial(_attempt, name), "ours", _patience(name))
        if not ours.counts:
            unsolved.append(name)
        if name in systems.TINY:
            table.row(name, "solved" if ours.counts else "-", *_cells(ours)[1:], "", "", "")
            continue
        theirs = _race_peers(name, usable)
        peer, best = winner(theirs)
        table.row(name, *_cells(ours), peer, str(best), f"{best.error:.0e}")
        if ours.counts and best.counts:
            ratios[name] = [best.seconds / ours.seconds]
        if ours.counts and ours.preconditioner in FACTORS and "pardiso" in usable:
            pardiso = theirs["pardiso"]
            if math.isnan(pardiso.bytes):  # it was stopped
                pardiso = _run(name, "pardiso", _patience(name))
            peaks[name] = ours.bytes, pardiso.bytes
    table.ratios(f"Best peer / pk.solve, on {len(ratios)} systems", ["time"], ratios)
    _report_memory(peaks)
    if unsolved:
        print(f"\nNOT SOLVED by pk.solve, and so in no mean: {', '.join(unsolved)}.")
