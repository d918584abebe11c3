"""Checks and process helpers shared by the tests."""

import os
import signal
import subprocess
import sys
import textwrap
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import pykernels as pk

TESTS = Path(__file__).resolve().parent

PRELUDE = """\
import numpy as np
import pykernels as pk
from models import P, T, easy_system
"""


def tight(dtype):
    """A tolerance that the type reaches on a well-conditioned system."""
    return 1e-5 if np.finfo(dtype).bits == 32 else 1e-10


def error(x, expected):
    """The relative distance of x from the expected array, in double precision."""
    assert np.shape(x) == np.shape(expected)
    expected = np.asarray(expected, complex)
    return np.linalg.norm(x - expected) / np.linalg.norm(expected)


def residual(A, x, b):
    return error(A @ np.asarray(x, complex), b)


def assert_solved(result, expected, within=None):
    assert (result.converged, result.info, result.reason) == (True, 0, "converged"), result.message
    assert error(result.x, expected) <= (within or 20 * tight(result.x.dtype))


def failed_solve(reasons, A, b, **options):
    """Solve, expecting a warning, a finite x and one of the space-separated reasons."""
    with pytest.warns(pk.ConvergenceWarning):
        result = pk.cg(A, b, **options)
    assert result.reason in reasons.split(), result.message
    assert not result.converged
    assert np.isfinite(result.x).all()
    if result.reason in ("maxiter", "stagnated"):
        assert result.info == max(result.iterations, 1)
    else:
        assert result.info < 0
    return result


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
