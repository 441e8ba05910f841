"""Random numbers that follow from a seed."""

from zlib import crc32

import numpy as np


def generator(seed: int, purpose: str) -> np.random.Generator:
    """A stream of its own for each purpose, so that one step never shifts another's draws."""
    return np.random.default_rng([seed, crc32(purpose.encode())])
