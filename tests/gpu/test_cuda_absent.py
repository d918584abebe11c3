"""Each reason for the CUDA back end to be absent has its own error, and its line in the doctor."""

import pytest
from support import standin
from support.processes import python

standin.require()
pytestmark = pytest.mark.unsanitized

PROGRAM = """
import sys
import pykernels as pk
from pykernels._runtime.cuda import nvrtc
from pykernels.cli import main

{}
try:
    pk.norm([1.0], backend="cuda")
except pk.BackendError as error:
    print(error, file=sys.stderr)
sys.argv[1:] = ["doctor"]
sys.exit(main())
"""
NO_NVRTC = "nvrtc._candidates = lambda: ['libabsent.so']"
ONLY_NVRTC_13 = "nvrtc.Compiler.__init__ = lambda self, path: setattr(self, 'version', (13, 0))"

CASES = {
    "no driver": ("", {"LD_LIBRARY_PATH": ""}, "no NVIDIA driver", "--gpus all"),
    "no device": ("", {"STANDIN_DEVICES": "0"}, "sees no GPU", "CUDA_VISIBLE_DEVICES"),
    "old driver": ("", {"STANDIN_VERSION": "11080"}, "supports CUDA 11.8", "525 or later"),
    "no NVRTC": (NO_NVRTC, {}, "compiler, was not found", "pykernels[cuda13]"),
    "new NVRTC": (ONLY_NVRTC_13, {"STANDIN_VERSION": "12040"}, "NVRTC 13", "pykernels[cuda12]"),
}


@pytest.mark.parametrize("case", CASES)
def test_the_cause_and_the_cure(case):
    preparation, environment, *phrases = CASES[case]
    done = python("-c", PROGRAM.format(preparation), **environment)
    for phrase in phrases:
        assert phrase in done.stderr
        assert phrase in " ".join(done.stdout.split())
