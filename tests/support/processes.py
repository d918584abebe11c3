"""Running code in a fresh interpreter, and watching a process."""

import os
import signal
import subprocess
import sys
import textwrap
import threading
import time
from pathlib import Path

import pykernels as pk
from support import TESTS

PRELUDE = """\
import numpy as np
import pykernels as pk
from support.models import P, T, easy_system
"""


def python(*arguments, check=True, timeout=60, **environment):
    """Run a fresh interpreter on the package under test. A hang fails the test."""
    path = [Path(pk.__file__).parents[1], TESTS, os.environ.get("PYTHONPATH")]
    environment["PYTHONPATH"] = os.pathsep.join(str(folder) for folder in path if folder)
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=timeout,
        check=False,
    )
    assert done.returncode == 0 or not check, done.stdout + done.stderr
    return done


def script(code, **options):
    """Run code after PRELUDE in a fresh interpreter, and return the words that it prints."""
    return python("-c", PRELUDE + textwrap.dedent(code), **options).stdout.split()


def memory(field):
    """A size of this process in bytes, such as VmRSS. Linux only."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status[field].split()[0]) * 1024


def interrupt(work, after):
    """Press Ctrl-C `after` seconds into work(), and return how long it then took to stop."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    due = time.monotonic() + after
    try:
        threading.Timer(after, os.kill, (os.getpid(), signal.SIGINT)).start()
        work()
    except KeyboardInterrupt:
        return time.monotonic() - due
    raise AssertionError("the work ended before the signal")
