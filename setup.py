"""Have CMake build the extension modules, with the compiler and flags that Python would use."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import ninja
import numpy
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py

# Not imported: under pip, that package would take this project's metadata for its own.
CMAKE = [sys.executable, "-m", "cmake"]
IS_STABLE = not sysconfig.get_config_var("Py_GIL_DISABLED")  # a free-threaded Python has no abi3
ARCH_FLAG = re.compile(r"(?<!\S)-arch\s+(\S+)")


def setting(name: str) -> str:
    """From the environment, or else as Python itself was built."""
    return os.environ.get(name, str(sysconfig.get_config_var(name) or ""))


def definitions() -> dict[str, str]:
    flags = f"{setting('CFLAGS')} {os.environ.get('CPPFLAGS', '')}"
    architectures = ARCH_FLAG.findall(os.environ.get("ARCHFLAGS", flags))
    libomp = os.environ.get("PYKERNELS_LIBOMP")
    return {
        "CMAKE_MAKE_PROGRAM": str(Path(ninja.BIN_DIR, "ninja")),
        "CMAKE_C_COMPILER": ";".join(shlex.split(setting("CC"))),
        "CMAKE_C_FLAGS": ARCH_FLAG.sub("", flags),
        "CMAKE_OSX_ARCHITECTURES": ";".join(sorted(set(architectures))),
        "CMAKE_OSX_DEPLOYMENT_TARGET": setting("MACOSX_DEPLOYMENT_TARGET"),
        "CMAKE_PREFIX_PATH": sys.base_prefix,
        "PYKERNELS_LIBOMP": os.path.abspath(libomp) if libomp else "",
        "PYKERNELS_MODULE_SUFFIX": ".abi3.so" if IS_STABLE else setting("EXT_SUFFIX"),
        "PYKERNELS_OPTIMISE": os.environ.get("PYKERNELS_OPTIMISE", "-O3"),
        "PYKERNELS_PYTHON_HEADERS": f"{sysconfig.get_path('include')};{numpy.get_include()}",
    }


def compiler_version() -> str:
    compiler = shlex.split(setting("CC"))
    try:
        return subprocess.check_output([*compiler, "--version"], text=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise SystemExit(
            f"pykernels needs a C compiler, and {compiler[0]} does not run. Install gcc or clang "
            f"(on macOS: xcode-select --install), or set CC. The cause: {error}"
        ) from None


def clear_if_changed(folder: Path, settings: str) -> None:
    """CMake keeps the compiler, the linker's flags and the paths that it first saw."""
    record = folder / "settings.txt"
    if not record.exists() or record.read_text() != settings:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        record.write_text(settings)


class BuildExtensions(build_ext):
    def run(self) -> None:
        folder = Path(self.build_temp, "cmake").resolve()
        package = Path(self.get_ext_fullpath("pykernels._core")).resolve().parent
        options = [f"-D{name}={value}" for name, value in definitions().items()]
        settings = [compiler_version(), os.environ.get("LDFLAGS", ""), str(folder), *options]
        clear_if_changed(folder, "\n".join(settings))
        self.spawn([*CMAKE, "-S", ".", "-B", str(folder), "-G", "Ninja", *options])
        self.spawn([*CMAKE, "--build", str(folder)])
        self.spawn([*CMAKE, "--install", str(folder), "--prefix", str(package)])


class BuildModules(build_py):
    def run(self) -> None:
        """Start afresh, or a module that has since been deleted would be in the wheel."""
        shutil.rmtree(Path(self.build_lib, "pykernels"), ignore_errors=True)
        super().run()


setup(
    ext_modules=[Extension("pykernels._core", sources=[], py_limited_api=IS_STABLE)],
    cmdclass={"build_ext": BuildExtensions, "build_py": BuildModules},
    options={"bdist_wheel": {"py_limited_api": "cp311"} if IS_STABLE else {}},
)
