"""What the tests of the OpenCL back end need: a device, PoCL, and a layer that watches calls."""

import ctypes
import os
import subprocess
from pathlib import Path

import pytest

import pykernels as pk
from pykernels._runtime.backends import get_backend

COUNTERS = "launches", "waits", "allocations", "copied_bytes", "compilations"


class State(ctypes.Structure):
    """As layer_state in layer.c."""

    _fields_ = [(name, ctypes.c_longlong) for name in (*COUNTERS, "calls_to_failure")]


def require(pocl=False):
    """The calling module's mark. Skips it if there is no device, or if it needs PoCL's settings."""
    if why_absent := pk.backends()["opencl"]:
        pytest.skip(why_absent, allow_module_level=True)
    if pocl and "Portable" not in get_backend("opencl").device.platform:
        pytest.skip("needs PoCL as the only OpenCL driver", allow_module_level=True)
    return pytest.mark.opencl


def build_layer(folder):
    """The variables under which a new process goes through the layer."""
    source, library = Path(__file__).with_name("layer.c"), folder / "layer.so"
    command = [os.environ.get("CC", "cc"), "-shared", "-fPIC", "-w", source, "-o", library]
    subprocess.run(command, check=True)
    return {"OPENCL_LAYERS": str(library)}


def state():
    """The layer's counters and settings, in a process that goes through it."""
    return State.in_dll(ctypes.CDLL(os.environ["OPENCL_LAYERS"]), "layer_state")


def counted(work):
    before = [getattr(state(), name) for name in COUNTERS]
    work()
    return {name: getattr(state(), name) - old for name, old in zip(COUNTERS, before, strict=True)}
