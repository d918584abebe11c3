"""Compile csrc/ into pykernels._core and pykernels._openmp."""

from __future__ import annotations

import os
import platform
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# It follows CFLAGS, where Python and conda put -O2. Checks that need no speed lower it.
OPTIMISE = os.environ.get("PYKERNELS_OPTIMISE", "-O3")
FLAGS = ["-std=c11", OPTIMISE, "-fvisibility=hidden", "-fno-math-errno", "-Wall", "-Wextra"]
KERNEL_FLAGS = ["-ffp-contract=fast"]
AVX2 = ["-mavx2", "-mfma"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl"]
INSTRUCTION_SETS: dict[str, dict[str, list[str]]] = {
    "x86_64": {"avx2": AVX2, "avx512": AVX512},
    "aarch64": {"neon": []},
    "arm64": {"neon": []},
}
TYPE_IDS = range(4)
OPENMP_SOURCES = ["csrc/cpu/openmp.c", "csrc/python/openmp.c"]


def files(pattern: str) -> list[str]:
    return sorted(str(path) for path in Path("csrc").glob(pattern))


class BuildVariants(build_ext):
    """Compiles in parallel, and each kernel once for every scalar type and instruction set."""

    def build_extension(self, ext: Extension) -> None:
        jobs = [(source, "", []) for source in ext.sources]
        if ext.name == "pykernels._core":
            sets = {"generic": [], **INSTRUCTION_SETS.get(platform.machine(), {})}
            jobs += [
                (
                    source,
                    f"{isa}_{type_id}",
                    [*KERNEL_FLAGS, *flags, f"-DPK_ISA={isa}", f"-DPK_TYPE_ID={type_id}"],
                )
                for source in files("cpu/kernels/*.c")
                for isa, flags in sets.items()
                for type_id in TYPE_IDS
            ]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            objects = list(pool.map(lambda job: self.compile(ext, *job), jobs))
        self.compiler.link_shared_object(
            objects,
            self.get_ext_fullpath(ext.name),
            libraries=ext.libraries,
            extra_postargs=ext.extra_link_args,
        )

    def compile(self, ext: Extension, source: str, variant: str, flags: list[str]) -> str:
        return self.compiler.compile(
            [source],
            output_dir=str(Path(self.build_temp, variant)),
            macros=[("Py_LIMITED_API", "0x030B0000")],
            include_dirs=["csrc"],
            extra_postargs=[
                *FLAGS,
                "-isystem",
                numpy.get_include(),
                *ext.extra_compile_args,
                *flags,
            ],
        )[0]


extensions = [
    Extension(
        "pykernels._core",
        [source for source in files("*/*.c") if source not in OPENMP_SOURCES],
        libraries=["m"],
        extra_link_args=["-pthread"],
        py_limited_api=True,
    )
]
if sys.platform != "darwin":
    extensions.append(
        Extension(
            "pykernels._openmp",
            OPENMP_SOURCES,
            extra_compile_args=["-fopenmp"],
            extra_link_args=["-fopenmp"],
            py_limited_api=True,
        )
    )

setup(
    ext_modules=extensions,
    cmdclass={"build_ext": BuildVariants},
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
