"""The matrices from the SuiteSparse Matrix Collection that tests read, and where they lie."""

import os
from pathlib import Path

from support import TESTS

MATRICES = Path(os.environ.get("PYKERNELS_MATRICES") or TESTS.parents[1] / "shared/matrices")
POSITIVE_DEFINITE = """494_bus bcsstk03 bcsstk13 bcsstk14 bcsstk18 bcsstk27 bodyy4 ex3 fv3 gr_30_30
    mhd1280b nos1 nos3 nos4 nos6"""
