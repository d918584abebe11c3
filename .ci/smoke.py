"""Solve with an installed pykernels, and see which OpenMP runtime the process has mapped.

The argument says which it should be: the bundled `libgomp` or `libomp`, the `system`'s, or `none`.
"""

import re
import sys
from pathlib import Path

import numpy as np

import pykernels as pk

(expected,) = sys.argv[1:]
package = Path(pk.__file__).resolve().parent
A = pk.gallery.poisson((200, 200))
b = np.ones(A.shape[0])
pk.set_threads(2)
for backend in ["serial", "threads"] + ["openmp"] * (expected != "none"):
    x, info = pk.cg(A, b, rtol=1e-6, backend=backend)
    assert info == 0 and np.linalg.norm(b - A @ x) <= 1e-6 * np.linalg.norm(b), backend

maps = Path("/proc/self/maps").read_text()
mapped = {Path(path) for path in re.findall(r"/.*/lib[gi]?omp\d?[-.].*", maps)}
note = package / "_openmp_absent.txt"
assert note.exists() == (expected == "none")
if expected == "none":
    assert not mapped, mapped
    assert pk.backends()["openmp"]
    print(note.read_text(), end="")
    sys.exit()

(runtime,) = mapped
bundled = package.with_name("pykernels.libs")
if expected == "system":
    assert not bundled.exists() and re.fullmatch(r"libg?omp\.so[.\d]*", runtime.name), runtime
else:
    from threadpoolctl import threadpool_info

    assert runtime.parent == bundled, runtime
    assert re.match(expected + r"-[0-9a-f]{8}\.so", runtime.name), runtime
    assert list(package.parent.glob(f"pykernels-*.dist-info/licenses/{expected}/*.txt"))
    seen = [Path(pool["filepath"]) for pool in threadpool_info() if pool["user_api"] == "openmp"]
    assert seen == [runtime], seen
print(f"Python {sys.version.split()[0]}, NumPy {np.__version__}: {runtime}")
