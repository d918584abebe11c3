"""How far a plain solve raises the resident memory of its process. Needs Linux and glibc."""

import ctypes
import platform
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

import table
from scipy.sparse import csr_array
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


def csr_bytes(A: csr_array) -> int:
    return A.data.nbytes + A.indices.nbytes + A.indptr.nbytes


def report_peaks(title: str, job: Callable[[ModuleType, str], float], problems: list[str]) -> None:
    """The bytes that `job` gives for each problem, beside the size of its matrix."""
    if platform.libc_ver()[0] != "glibc":
        print("\nMemory is measured on Linux with glibc only.")
        return
    table.start(f"{title}, in MB", "problem", "peak", "CSR arrays", "peak / CSR")
    for problem in problems:
        peak, size = measure("pykernels", job, problem), csr_bytes(load(problem)[0])
        table.row(problem, peak / 1e6, size / 1e6, table.ratio(peak / size))


def report(problems: list[str] | None) -> None:
    report_peaks("Peak extra memory of a plain solve", extra_bytes, problems or list(LARGE))
