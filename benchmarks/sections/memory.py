"""How far a plain solve raises the resident memory of its process. Needs Linux and glibc."""

import ctypes
import platform
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

import table
from worker import measure
from workloads import LARGE, load


def peak_bytes() -> int:
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.partition("VmHWM:")[2].split()[0])


def extra_bytes_of(work: Callable[[], object]) -> float:
    ctypes.CDLL(None).malloc_trim(0)  # or the solve could hide in what the loading freed
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts again from here
    before = peak_bytes()
    work()
    return peak_bytes() - before


def extra_bytes(peer: ModuleType, problem: str) -> float:
    A, b = load(problem)
    return extra_bytes_of(lambda: peer.cg(A, b))


def report(problems: list[str] | None) -> None:
    if platform.libc_ver()[0] != "glibc":
        print("\nMemory is measured on Linux with glibc only.")
        return
    headings = "problem", "pykernels", "allowed", "share", "target"
    table.start("Peak extra memory, in MB (allowed: 1.25x the CSR arrays + 8 vectors)", *headings)
    for problem in problems or LARGE:
        A, b = load(problem)
        allowed = 1.25 * (A.data.nbytes + A.indices.nbytes + A.indptr.nbytes) + 8 * b.nbytes
        ours = measure("pykernels", extra_bytes, problem)
        table.row(problem, ours / 1e6, allowed / 1e6, *table.at_most(ours / allowed, 1))
