"""Dividing a node's CPUs among its ranks."""

from __future__ import annotations

import os
import warnings
from collections import Counter
from typing import Any

from pykernels._runtime import launcher
from pykernels._runtime.cpus import CPUS, cpu_quota, launcher_share, threads_from_environment
from pykernels._runtime.threads import set_share

_warned = False


def share_cpus(MPI: Any, comm: Any) -> bool:
    """Set the default threads and GPU. Returns whether any node has more ranks than CPUs."""
    global _warned
    node = comm.Split_type(MPI.COMM_TYPE_SHARED)
    neighbours = node.allgather(CPUS)
    whole = comm.size == MPI.COMM_WORLD.size  # a part of the world does not see all on its node
    if whole:
        launcher.local_rank_by_mpi = node.rank
    node.Free()
    users = Counter(cpu for cpus in neighbours for cpu in cpus)
    share = sum(1 / users[cpu] for cpu in CPUS) + 1e-9
    set_share(min(share, cpu_quota() / len(neighbours)), only_lower=not whole)

    wanted = threads_from_environment() or 0
    pinned = len(CPUS) < min(wanted, os.cpu_count() or 1)
    roomy, first_pinned = (
        comm.allreduce(value, MPI.MIN)
        for value in (
            share >= 1 and launcher_share() >= 1,
            comm.rank if pinned else comm.size,
        )
    )
    if comm.rank == first_pinned and not _warned:
        warnings.warn(
            f"OMP_NUM_THREADS={wanted}, but the launcher pinned rank {comm.rank} to "
            f"{len(CPUS)} CPU, which its threads must share. Launch with mpirun "
            f"--bind-to none, or give each rank its cores with --map-by slot:PE={wanted}.",
            RuntimeWarning,
            stacklevel=1,
        )
    _warned |= first_pinned < comm.size
    return not roomy
