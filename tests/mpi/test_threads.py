"""Threads inside ranks, and how many there are by default."""

import math
import os
from pathlib import Path

import pytest
from support.launch import TINY, is_open_mpi, launch_script, mpirun

from pykernels._core import cpu_quota

CPUS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()

DEFAULT_THREADS = """
import os
world = pk.world()
pk.cg(T(9), np.ones(9), comm=world)
os.write(1, b"%d " % pk.get_threads())
"""


@pytest.mark.skipif(TINY, reason="not a tiny problem")
def test_two_ranks_of_two_threads():
    code = """
        A, b, x = easy_system(400)
        result = pk.cg(A, b, rtol=1e-10, M="jacobi", backend="openmp", comm=pk.world())
        assert (result.converged, result.ranks, result.threads) == (True, 2, 2), result
        assert abs(result.x - x).max() < 1e-7
    """
    done = launch_script(2, code, OMP_NUM_THREADS="2", OMP_WAIT_POLICY="passive")
    assert "--bind-to" not in done.stderr or CPUS == 1


@pytest.mark.unsanitized
@pytest.mark.parametrize("ranks", [1, 2])
def test_unbound_ranks_divide_the_cpus(ranks):
    done = launch_script(ranks, DEFAULT_THREADS, OMP_NUM_THREADS=None)
    assert done.stdout.split() == [str(max(1, int(min(CPUS, cpu_quota()) / ranks)))] * ranks


@pytest.mark.unsanitized
@pytest.mark.skipif(CPUS < 2, reason="needs two CPUs")
def test_pinned_ranks_warn_once():
    smt = Path("/sys/devices/system/cpu/smt/active")
    one_core = CPUS == 2 and smt.exists() and int(smt.read_text())
    bind = None if is_open_mpi(mpirun()) and not one_core else "hwthread"  # Open MPI pins unasked
    done = launch_script(2, DEFAULT_THREADS * 2, bind=bind, OMP_NUM_THREADS=str(CPUS))
    assert done.stderr.count("--bind-to none") == 1, done.stderr


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 1.5),
        ("0::/", {"cpu.max": "max 100000"}, math.inf),
        ("0::/a/b", {"a/cpu.max": "200000 100000", "a/b/cpu.max": "800000 100000"}, 2),
        ("3:cpu,cpuacct:/a", {"cpu/a/cpu.cfs_quota_us": "30", "cpu/a/cpu.cfs_period_us": "10"}, 3),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "10"}, math.inf),
        ("3:cpuacct,cpu:/a", {"cpu/a/cpu.cfs_quota_us": "5", "cpu/a/cpu.cfs_period_us": "10"}, 0.5),
        ("3:cpuset:/a", {"cpu/a/cpu.cfs_quota_us": "5", "cpu/a/cpu.cfs_period_us": "10"}, math.inf),
        ("0::/hidden", {"cpu.max": "300000 100000"}, 3),
        ("nonsense", {"cpu.max": "300000 100000"}, 3),
        ("0::/", {"cpu.max": "300000"}, math.inf),
        ("", {}, math.inf),
    ],
)
def test_a_containers_quota(tmp_path, groups, files, expected):
    for name, text in {"groups": groups, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert cpu_quota(str(tmp_path / "groups"), str(tmp_path)) == expected
