"""Living beside the user's own MPI calls."""

import gc

import numpy as np
import pytest
from support.checks import assert_solved
from support.models import T, easy_system
from support.spread import RANK, SIZE, assert_share, by_rows, communicator, several

import pykernels as pk
from pykernels import mpi

pytestmark = several


def test_the_users_messages_are_undisturbed():
    comm = communicator()
    A, b, x = easy_system(5)
    after, before = (RANK + 1) % SIZE, (RANK - 1) % SIZE

    sent = [comm.isend((RANK, tag), after, tag) for tag in range(4)]
    assert_solved(pk.cg(A, b, rtol=1e-10, comm=comm), x)
    for tag, request in enumerate(sent):
        assert comm.recv(source=before, tag=tag) == (before, tag)
        request.wait()
    comm.Barrier()

    anything = comm.irecv()
    assert_solved(pk.cg(A, b, rtol=1e-10, comm=comm), x)
    comm.send(RANK, after)
    assert anything.wait() == before


def test_sub_communicators_solve_different_systems():
    half = communicator().Split(RANK % 2, -RANK)
    A, b, x = easy_system(4 + RANK % 2)
    result = pk.cg(A, b, rtol=1e-10, comm=half)
    assert_solved(result, x)
    assert result.ranks == half.size
    D = mpi.distribute(A, comm=half)
    assert_share(pk.solve(D, b[D.rows]), x, D, 1e-6)
    half.Free()


def next_handles():
    """MPI hands out its lowest or last freed handles, so a leak moves these numbers up."""
    gc.collect()
    comms = [communicator().Dup() for _ in range(20)]
    requests = [comm.Recv_init(bytearray(1), RANK) for comm in comms]
    highest = [max(handle.py2f() for handle in kind) for kind in (comms, requests)]
    for handle in (*requests, *comms):
        handle.Free()
    return np.array(highest)


@pytest.mark.large
@pytest.mark.skipif(SIZE > 2, reason="one rank count is enough")
def test_many_solves_leak_nothing():
    D = by_rows(T(2))
    before = next_handles()
    for _ in range(5000):
        assert pk.cg(D, np.ones(1)).converged
    for _ in range(200):
        comm = communicator().Dup()
        assert pk.cg(T(2), np.ones(2), comm=comm).converged
        comm.Free()
    assert (abs(next_handles() - before) < 100).all()
