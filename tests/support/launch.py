"""Starting Python under an MPI launcher, with a time limit."""

import os
import shlex
import shutil
import subprocess
import sys
import textwrap
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import pytest

import pykernels as pk
from support import TESTS
from support.processes import PRELUDE

# For a slow back end, such as an emulated GPU: tiny problems alone, and more time.
TINY = os.environ.get("PYKERNELS_TINY") == "1"
LIMIT = 900 if TINY else 200  # seconds for a launch

AS_ROOT = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}


def installed_launchers():
    folders = [str(Path(sys.executable).parent), *os.get_exec_path()]
    return [(path,) for folder in folders if (path := shutil.which("mpirun", path=folder))]


def mpirun():
    """The launcher's command. Skips the test where there is none."""
    if command := os.environ.get("PYKERNELS_MPIRUN"):
        return tuple(shlex.split(command))
    if not (find_spec("mpi4py") and installed_launchers()):
        pytest.skip('needs mpi4py and an mpirun: pip install "pykernels[mpich]"')
    return installed_launchers()[0]


@cache
def is_open_mpi(command):
    version = subprocess.run([*command, "--version"], capture_output=True, text=True, check=False)
    return "open-mpi" in version.stdout.lower()


def launch(ranks, *arguments, check=True, launcher=None, bind="none", **environment):
    """Run Python on that many ranks, or for None with no launcher. A variable of None is unset."""
    command = []
    if ranks:
        launcher = launcher or mpirun()
        command = [*launcher, "-n", ranks, *(["--bind-to", bind] if bind else [])]
        command += ["--oversubscribe"] if is_open_mpi(launcher) else []
    path = [Path(pk.__file__).parents[1], TESTS, os.environ.get("PYTHONPATH")]
    environment = {
        **os.environ,
        **AS_ROOT,
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
        "PYTHONPATH": os.pathsep.join(str(folder) for folder in path if folder),
        **environment,
    }
    command = [*map(str, command), sys.executable, *map(str, arguments)]
    with subprocess.Popen(
        command,
        env={name: value for name, value in environment.items() if value is not None},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as job:
        try:
            output = job.communicate(timeout=LIMIT)
        except subprocess.TimeoutExpired:
            job.terminate()  # unlike SIGKILL, this lets the launcher end its ranks
            try:
                output = job.communicate(timeout=10)
            finally:
                job.kill()
            pytest.fail(f"still running after {LIMIT} s:\n{''.join(output)}")
    assert job.returncode == 0 or not check, "".join(output)
    return subprocess.CompletedProcess(command, job.returncode, *output)


def launch_script(ranks, code, **options):
    return launch(ranks, "-c", PRELUDE + textwrap.dedent(code), **options)


def hiding(module, folder):
    """Variables under which importing the module fails, as if it were not installed."""
    (folder / "sitecustomize.py").write_text(f"import sys\nsys.modules[{module!r}] = None\n")
    path = [folder, Path(pk.__file__).parents[1], TESTS, os.environ.get("PYTHONPATH")]
    return {"PYTHONPATH": os.pathsep.join(str(entry) for entry in path if entry)}
