"""Solve across ranks on stand-in GPUs. Rank 0 prints each rank's device and kind of MPI buffer."""

import numpy as np
from support import standin
from support.spread import WORLD, assert_share, by_rows, everyone, scrambled_system
from support.standin.arrays import copy_now

import pykernels as pk
from pykernels.mpi._start import ranks_of

group = ranks_of(None)
real_plan, kinds = group.plan, set()


def address(buffer):
    return buffer.__cuda_array_interface__["data"][0]


def plan(sends, receives):
    """An MPI that takes device memory: it copies on its own stream, without waiting for ours."""
    hooks = real_plan(sends, receives)  # mpi4py must accept the buffers, even if it cannot use them
    on_host = all(isinstance(part, np.ndarray) for part in (*sends.values(), *receives.values()))
    kinds.add("host" if on_host else "device")
    if on_host:
        return hooks
    outgoing, incoming = (
        {rank: np.empty(part.size, part.dtype) for rank, part in parts.items()}
        for parts in (sends, receives)
    )
    host_start, host_finish = real_plan(outgoing, incoming)

    def start():
        for rank, staged in outgoing.items():
            copy_now(staged.ctypes.data, address(sends[rank]), staged.nbytes)
        host_start()

    def finish():
        host_finish()
        for rank, staged in incoming.items():
            copy_now(address(receives[rank]), staged.ctypes.data, staged.nbytes)

    return start, finish


group.plan = plan
A, b, x = scrambled_system(m=6)
pk.norm(b, backend="cuda")  # pins its scratch space
driver = standin.state()
before = driver.pinned_blocks
D = by_rows(A, backend="cuda")
pinned = driver.pinned_blocks - before
assert_share(pk.solve(D, b[D.rows]), x, D, 1e-6)
vector = D.vector(x[D.rows])
twice = D @ (D @ vector)  # no sum comes between these, and so no other wait
assert_share(twice.to_numpy(), A @ b, D, 1e-14)
WORLD.print(*everyone(f"{driver.last_device},{'+'.join(kinds)},{pinned}"))
