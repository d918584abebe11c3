"""Each reason for the CUDA back end to be absent has its own error, and its line in the doctor."""

import pytest
from support import standin
from support.processes import python

from pykernels._runtime.cuda import nvrtc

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


@pytest.mark.parametrize(
    ("driver", "capability", "major"), [(13000, 90, 13), (12040, 90, 12), (13000, 70, 12)]
)
def test_of_two_compilers_the_one_that_suits_is_taken(monkeypatch, driver, capability, major):
    def load(self, path):
        self.version = int(path), 0

    monkeypatch.setattr(nvrtc, "_candidates", lambda: ["13", "12"])
    monkeypatch.setattr(nvrtc.Compiler, "__init__", load)
    monkeypatch.setattr(nvrtc.Compiler, "knows", lambda self, sm: sm >= 75 or self.version < (13,))
    assert nvrtc.find_compiler(driver, capability).version == (major, 0)
