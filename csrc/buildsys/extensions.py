"""Compile the extension modules: in parallel, and each kernel once for every variant."""

from __future__ import annotations

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy
from setuptools import Extension
from setuptools.command.build_ext import build_ext

from buildsys import package_data
from buildsys.openmp import NoOpenMP, find_openmp
from buildsys.target import find_target

# It follows CFLAGS, where Python and conda put -O2. Checks that need no speed lower it.
OPTIMISE = os.environ.get("PYKERNELS_OPTIMISE", "-O3")
FLAGS = ["-std=c11", OPTIMISE, "-fvisibility=hidden", "-fno-math-errno", "-Wall", "-Wextra"]
KERNEL_FLAGS = ["-ffp-contract=fast"]
TYPE_IDS = range(4)
CORE, OPENMP = "pykernels._core", "pykernels._openmp"
OPENMP_SOURCES = ["csrc/cpu/openmp.c", "csrc/python/openmp.c"]


def _files(pattern: str) -> list[str]:
    return sorted(str(path) for path in Path("csrc").glob(pattern))


def extensions() -> list[Extension]:
    apart = {*OPENMP_SOURCES, *_files("cpu/kernels/*.c"), *_files("cuda/kernels/*.c")}
    core = [source for source in _files("**/*.c") if source not in apart]
    return [
        Extension(CORE, core, py_limited_api=True),
        Extension(OPENMP, OPENMP_SOURCES, py_limited_api=True),
    ]


class BuildExtensions(build_ext):
    why_no_openmp: str | None = None

    def run(self) -> None:
        super().run()
        # Only now does this name the source folder, in an in-place or editable build.
        package = Path(self.get_ext_fullpath(CORE)).parent
        package_data.record_openmp(package, self.why_no_openmp)
        package_data.copy_cuda_source(Path("csrc"), package)

    def build_extensions(self) -> None:
        self.target = find_target(self.compiler.compiler_so)
        core, openmp = self.extensions
        try:
            flags = find_openmp(self.compiler.compiler_so, self.target)
            openmp.extra_compile_args, openmp.extra_link_args = flags.compile, flags.link
        except NoOpenMP as reason:
            self.warn(str(reason))
            self.why_no_openmp = str(reason)
            self.extensions = [core]
        super().build_extensions()

    def build_extension(self, ext: Extension) -> None:
        jobs: list[tuple[str, str, list[str]]] = [(source, "", []) for source in ext.sources]
        if ext.name == CORE:
            jobs += [
                (
                    source,
                    f"{isa}_{type_id}",
                    [*KERNEL_FLAGS, *flags, f"-DPK_ISA={isa}", f"-DPK_TYPE_ID={type_id}"],
                )
                for source in _files("cpu/kernels/*.c")
                for isa, flags in self.target.instruction_sets.items()
                for type_id in TYPE_IDS
            ]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            objects = list(pool.map(lambda job: self.compile(ext, *job), jobs))
        # On macOS libSystem has everything, and bundling needs room for longer library names.
        system = ["-Wl,-headerpad_max_install_names"]
        if not self.target.apple:
            system = ["-pthread", "-lm", "-ldl"]
        self.compiler.link_shared_object(
            objects, self.get_ext_fullpath(ext.name), extra_postargs=[*ext.extra_link_args, *system]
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
