"""The sets that values and arguments lie in."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

type Structure = Literal["simplex", "ordered", "correlation", "correlation factor", "covariance", "covariance factor"]


@dataclass(frozen=True)
class Range:
    """Bounds on each element, and any `structure` over the last one or two axes."""

    words: str  # completes "must be ..."
    lower: float = -math.inf
    upper: float = math.inf
    open: bool = False  # the bounds themselves are left out
    whole: bool = False
    structure: Structure | None = None

    def holds(self, values: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Which elements are within the bounds. The structure is not looked at."""
        inside = np.isfinite(values) & (values >= self.lower) & (values <= self.upper)
        if self.open:
            inside &= (values != self.lower) & (values != self.upper)
        return inside & (values == np.round(values)) if self.whole else inside

    def has_structure(self, values: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Which vectors are simplexes or in order, where they must be. It broadcasts with `values`."""
        if self.structure == "simplex" and values.ndim:
            return np.isclose(values.sum(axis=-1, keepdims=True), 1, rtol=0, atol=1e-6)
        if self.structure == "ordered" and values.ndim:
            return np.all(np.diff(values) > 0, axis=-1, keepdims=True)
        return np.array(True)


REAL = Range("a finite number")
POSITIVE = Range("above 0", 0, open=True)
NON_NEGATIVE = Range("0 or more", 0)
PROBABILITY = Range("from 0 to 1", 0, 1)
PROPORTION = Range("strictly between 0 and 1", 0, 1, open=True)
COUNT = Range("a whole number, 0 or more", 0, whole=True)
INTEGER = Range("a whole number", whole=True)
BINARY = Range("0 or 1", 0, 1, whole=True)
SIMPLEX = Range("probabilities that sum to 1", 0, 1, structure="simplex")
ORDERED = Range("in increasing order", structure="ordered")
CORRELATION = Range("a correlation matrix", -1, 1, structure="correlation")
CORRELATION_FACTOR = Range("the Cholesky factor of a correlation matrix", -1, 1, structure="correlation factor")
COVARIANCE = Range("a symmetric, positive definite matrix", structure="covariance")
COVARIANCE_FACTOR = Range("a lower triangular matrix with a positive diagonal", structure="covariance factor")
