"""Independent random streams from one seed.

Seeds are derived, not added to: environment 1 of seed 0 must not be environment 0 of seed 1.
"""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

import numpy as np


class Use(IntEnum):
    RESET = 1
    NOISE = 2
    TEST_RESET = 3
    TEST_NOISE = 4
    WORKER = 5
    SEARCH = 6
    VALIDATION = 7


def stream(seed: int, use: Use, *index: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(use, *index)))


def derive(seed: int, use: Use, *index: int) -> int:
    """A new seed. It fits a signed 32-bit integer, which is all that some environments take."""
    return int(stream(seed, use, *index).integers(2**31))


@contextmanager
def seeded_globals(seed: int) -> Iterator[None]:
    """Seed `numpy.random` and `random` for a `decide` that draws from them, as the chapter's does.

    Both are put back afterwards.
    """
    states = np.random.get_state(), random.getstate()
    np.random.seed(seed)
    random.seed(seed)
    try:
        yield
    finally:
        np.random.set_state(states[0])
        random.setstate(states[1])
