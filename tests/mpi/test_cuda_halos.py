"""Which GPU a rank takes, and how its halos reach MPI."""

from pathlib import Path

import pytest
from support import standin
from support.launch import launch

standin.require()
pytestmark = pytest.mark.unsanitized


def run(ranks, **environment):
    program = Path(__file__).with_name("gpu_halos.py")
    return launch(ranks, program, STANDIN_DEVICES="2", **environment).stdout.split()


def test_ranks_take_devices_in_turn_and_stage_through_pinned_memory():
    assert run(3, PYKERNELS_GPU_AWARE_MPI=None) == ["0,host,2", "1,host,2", "0,host,2"]


def test_a_gpu_aware_mpi_gets_device_memory():
    assert run(2, PYKERNELS_GPU_AWARE_MPI="1") == ["0,device,0", "1,device,0"]
