"""A transform that mends a starting value."""

from typing import Any

import pytensor.tensor as pt
from numpy.typing import NDArray
from pymc.logprob.transforms import Transform


class Repairing(Transform):
    """The same as `inner` on its range. A value outside it is treated as `start`."""

    def __init__(self, inner: Any, start: NDArray) -> None:
        self.inner, self.start = inner, start
        self.name, self.ndim_supp = inner.name, inner.ndim_supp

    def forward(self, value: Any, *inputs: Any) -> Any:
        usual = self.inner.forward(value, *inputs)
        mended = self.inner.forward(pt.as_tensor(self.start), *inputs)
        return pt.switch(pt.all(pt.lt(pt.abs(usual), float("inf"))), usual, mended)

    def backward(self, value: Any, *inputs: Any) -> Any:
        return self.inner.backward(value, *inputs)

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return self.inner.log_jac_det(value, *inputs)
