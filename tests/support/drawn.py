"""Hypothesis, set to draw the same examples in every run, and what the property tests all draw."""

from contextlib import contextmanager

import numpy as np
from conftest import USABLE
from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st

import pykernels as pk
from support.chance import SEED, TYPES, how_many
from support.models import LAYOUTS

backends = st.sampled_from(USABLE)
dtypes = st.sampled_from(TYPES)
generators = st.integers(0, 2**32).map(np.random.default_rng)
storages = st.sampled_from([np.copy, *LAYOUTS.values()])
teams = st.sampled_from([3, 1, 2, 5])


def examples(count):
    chosen = settings(
        max_examples=1 + how_many(count - 1),
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    return lambda test: seed(SEED)(chosen(test))


@contextmanager
def on_threads(count):
    before = pk.get_threads()
    pk.set_threads(count)
    try:
        yield
    finally:
        pk.set_threads(before)
