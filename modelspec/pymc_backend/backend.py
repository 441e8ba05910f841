"""What the lowering builds with: PyMC itself here, and stand-ins that write a script in `recording`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import pymc as pm
import pytensor.tensor as pt
from numpy.typing import NDArray

from modelspec.pymc_backend.helpers import StartingAt

type Tensor = Any  # a PyTensor variable, an array, or a stand-in for either


def real(value: Tensor) -> Any:
    """What a stand-in stands for."""
    return getattr(value, "stands_for", value)


class Backend:
    """The lean model for sampling. Likelihoods are potentials, and dimensions have no names."""

    idiomatic = False  # as a person would write it: PyMC's classes, named dimensions, stored definitions
    precomputes = True  # all that the data settle is worked out in NumPy
    pm: Any = pm
    pt: Any = pt

    def array(self, values: NDArray, name: str) -> Tensor:
        return values

    def positions(self, values: NDArray, name: str) -> Tensor:
        """An index. PyTensor would look through a bare array element by element."""
        return pt.constant(values)

    def named(self, value: Tensor, name: str) -> Tensor:
        return value

    def keep(self, variable: Tensor, name: str | None = None) -> Tensor:
        """Marks a variable that has been added to the model."""
        return variable

    def helper(self, function: Callable) -> Any:
        """A function or a class that needs only `np`, `pm` and `pt`."""
        return function

    def function(self, body: Callable[..., list[Tensor]], arguments: Sequence[str], name: str) -> Any:
        """A function of tensors with these names. `body` takes PyTensor's module before them."""
        return partial(body, self.pt)

    def sampler(self, draw: Callable) -> dict[str, Any]:
        """The keywords that let a `CustomDist` be simulated."""
        return {"random": draw}

    def starting(self, transform: Any, start: NDArray) -> dict[str, Any]:
        """The keywords for a variable whose usual starting value may be outside its range."""
        if not self.idiomatic:
            return {"default_transform": transform, "initval": start}
        # PyMC can't copy a model that has an `initval`, as `compute_log_likelihood` and `do` must.
        return {"default_transform": self.helper(StartingAt)(transform, start)}


class Idiomatic(Backend):
    idiomatic = True
