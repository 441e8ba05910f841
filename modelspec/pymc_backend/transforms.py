"""Transforms beyond PyMC's."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform


class UnitRows(Transform):
    """PyMC's map to the Cholesky factor of a correlation matrix, in a few nodes.

    The free numbers go below a diagonal of ones, and each row is scaled to length 1.
    """

    name = "cholesky_corr"
    ndim_supp = 1

    def __init__(self, size: int) -> None:
        self.size, self.below = size, np.tril_indices(size, -1)

    def forward(self, value: Any, *inputs: Any) -> Any:
        rows, columns = self.below
        return value[..., rows, columns] / value[..., rows, rows]

    def backward(self, value: Any, *inputs: Any) -> Any:
        rows = self._unscaled(value)
        return rows / pt.sqrt((rows * rows).sum(axis=-1, keepdims=True))

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        rows = self._unscaled(value)
        return (pt.log((rows * rows).sum(axis=-1)) * (-0.5 * np.arange(2, self.size + 2))).sum(axis=-1)

    def _unscaled(self, value: Any) -> Any:
        identity = np.broadcast_to(np.eye(self.size), (*value.type.shape[:-1], self.size, self.size))
        return pt.as_tensor(identity.copy())[..., *self.below].set(value)
