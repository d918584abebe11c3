"""The C allocator, made to fail at each allocation of a task in turn.

A task returns an array. Across ranks, only one is `refusing`.
"""

import gc
import itertools
from contextlib import contextmanager
from functools import partial

import numpy as np

from pykernels import _core


def _attempt(task, countdown, refusing):
    """The task's result, or None after a MemoryError."""
    _core.refuse_allocation(countdown if refusing else -1)
    try:
        return task()
    except MemoryError:
        return None
    finally:
        _core.refuse_allocation(-1)


@contextmanager
def no_leak():
    """What existed before is frozen, so that old garbage cannot make up for a leak."""
    gc.freeze()
    try:
        before = _core.live_allocations()
        yield
        gc.collect()
        assert _core.live_allocations() == before
    finally:
        gc.unfreeze()


def walk(task, refusing=True):
    expected = task()
    with no_leak():
        step = 0
        while (found := _attempt(task, step, refusing)) is None:
            step += 1
        assert step > 0
        assert np.array_equal(found, expected)
        # A refusal that was swallowed would have ended the walk early.
        assert np.array_equal(_attempt(task, step + 1, refusing), expected)


def walk_on(make, task, refusing=True):
    """For task(make()): what a refusal has hit must then do the task as if none had."""
    expected = task(make())
    with no_leak():
        for step in itertools.count():
            again = partial(task, make())
            found = _attempt(again, step, refusing)
            assert np.array_equal(again() if found is None else found, expected), step
            if found is not None:
                break
        assert step > 0
        del again
