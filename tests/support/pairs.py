"""Of a test's cases, choose a few that hold every pair of its parameters' values.

A fault seldom needs three things at once, and the pairs grow far more slowly than the product.
"""

import random
from itertools import combinations

from pykernels._runtime.backends import GPUS


def choices(item):
    """The case's value for each parametrized fixture, and its row of each `parametrize`."""
    values = dict(item.callspec.params)
    if values.get("cpu_backend") == "serial" and "threads" in values:
        values["threads"] = 1  # whatever it is told
    chosen = {name: (id(value),) for name, value in values.items()}
    for mark in item.iter_markers("parametrize"):
        names = mark.args[0]
        first, *others = names.replace(",", " ").split() if isinstance(names, str) else names
        for name in others:
            chosen[first] += chosen.pop(name)
    return chosen


def covered_by(item):
    """Its choices, alone and in pairs.

    The `backend` fixture is for problems too small for a second thread. On those the CPU back ends
    run the same C, so each must appear, but in a pair any of them stands for the others.
    """
    alone = choices(item)
    paired = dict(alone)
    if "backend" in paired:
        name = item.callspec.params["backend"]
        paired["backend"] = name if name in GPUS else "a CPU"
    return {*alone.items(), *combinations(paired.items(), 2)}


def cover(items):
    """Greedily, and the same in every process. The shuffle spreads ties over the values."""
    left = {item: covered_by(item) for item in random.Random(0).sample(items, len(items))}
    while left:
        best = max(left, key=lambda item: len(left[item]))
        yield best
        done = left[best]
        left = {item: rest for item, wanted in left.items() if (rest := wanted - done)}
