"""Compile csrc/ into pykernels._core and pykernels._openmp. The work is in csrc/buildsys/."""

import sys
from pathlib import Path

from setuptools import setup

sys.path.insert(0, str(Path(__file__).resolve().parent / "csrc"))

from buildsys.extensions import BuildExtensions, extensions

setup(
    ext_modules=extensions(),
    cmdclass={"build_ext": BuildExtensions},
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
