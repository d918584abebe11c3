"""Runs a page's blocks: in order in this process, then those for ranks under a launcher."""

import contextlib
import os
import shlex
import signal
import subprocess
import sys
import warnings
from pathlib import Path

import pykernels as pk
from support.manual.pages import ROOT, Page

LIMIT = 60  # seconds for a shell block or a launch


def shell(commands, label):
    """With this interpreter's tools first on the path, and the package under test."""
    package = Path(pk.__file__).parents[1]
    environment = os.environ | {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]),
        "PYTHONPATH": os.pathsep.join(map(str, [package, ROOT / "tests"])),
    }
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    bash = ["bash", "-euxo", "pipefail", "-c", commands]
    with subprocess.Popen(bash, env=environment, text=True, start_new_session=True, **pipes) as job:
        try:
            output = job.communicate(timeout=LIMIT)[0]
        finally:
            if job.poll() is None:
                os.killpg(job.pid, signal.SIGTERM)
    assert job.returncode == 0, f"{label} exited with {job.returncode}:\n{output}"


def run_blocks(blocks):
    namespace = {"__name__": "__main__"}
    for block in blocks:
        if block.language == "sh":
            shell(block.code, block)
            continue
        code = compile("\n" * block.line + block.code, block.path, "exec")  # the page's own lines
        with warnings.catch_warnings(action="error", category=pk.ConvergenceWarning):
            exec(code, namespace)


def for_ranks(page, having):
    return [block for block in page.runnable(having) if "ranks" in block.tags]


def run_page(page, folder, having=()):
    (folder / "examples").symlink_to(ROOT / "examples")
    with contextlib.chdir(folder):
        run_blocks(page.runnable(having))
        if for_ranks(page, having):
            rank = [sys.executable, "-m", __name__, str(page.path), *having]
            shell(f"mpirun -n 2 {shlex.join(rank)}", f"{page.path} on 2 ranks")


if __name__ == "__main__":
    run_blocks(for_ranks(Page(sys.argv[1]), sys.argv[2:]))
    assert pk.world().size == 2
