"""The spread of draws that are too many to copy."""

import numpy as np

from modelspec.functions.operations import Array

BLOCK = 1_000_000  # values that are copied at once


def sds_outside(values: Array, lowest: Array, highest: Array, sds: Array) -> Array:
    """How far each value is beyond the draws' range. Negative inside it."""
    return np.maximum(lowest - values, values - highest) / sds


def column_sds(draws: Array) -> Array:
    """`draws.std(axis=0)`, which would make a copy of them all."""
    flat, step = draws.reshape(len(draws), -1), max(1, BLOCK // len(draws))
    sds = [flat[:, start : start + step].std(axis=0) for start in range(0, flat.shape[1], step)]
    return np.concatenate([np.empty(0), *sds]).reshape(draws.shape[1:])
