"""Which GPU a rank takes, and how its halos reach MPI."""

import ctypes
from pathlib import Path
from types import SimpleNamespace as Namespace

import pytest
from support import standin
from support.launch import launch

from pykernels.mpi._gpu_aware import is_gpu_aware

standin.require()
pytestmark = pytest.mark.unsanitized


def run(ranks, **environment):
    program = Path(__file__).with_name("gpu_halos.py")
    return launch(ranks, program, STANDIN_DEVICES="2", **environment).stdout.split()


def test_ranks_take_devices_in_turn_and_stage_through_pinned_memory():
    assert run(3, PYKERNELS_GPU_AWARE_MPI=None) == ["0,host,2", "1,host,2", "0,host,2"]


def test_a_gpu_aware_mpi_gets_device_memory():
    assert run(2, PYKERNELS_GPU_AWARE_MPI="1") == ["0,device,0", "1,device,0"]


def test_open_mpi_4_is_not_asked_since_it_only_knows_how_it_was_built(monkeypatch):
    monkeypatch.delenv("PYKERNELS_GPU_AWARE_MPI", raising=False)
    monkeypatch.setattr(ctypes, "CDLL", lambda _: Namespace(MPIX_Query_cuda_support=lambda: 1))
    for major, expected in ((4, False), (5, True)):
        MPI = Namespace(__file__="", get_vendor=lambda major=major: ("Open MPI", (major, 1, 6)))
        assert is_gpu_aware(MPI) == expected
