"""What a benchmark model provides."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

type Data = dict[str, Any]


class PymcWorkload(ABC):
    """A model that is written for modelspec and for PyMC.

    A hierarchy has both `forms`, and each peer gets the better one. Helper variables' names start with `z`.
    Indexes in the data count from 0. Each tool is imported where it is used, so that none needs the others.
    """

    spec: str
    forms: tuple[str, ...] = ("plain",)

    @abstractmethod
    def data(self, rng: np.random.Generator) -> Data: ...

    @abstractmethod
    def pymc(self, data: Data, form: str) -> None:
        """Add the variables to the PyMC model in context."""


class Workload(PymcWorkload):
    """A model that is written for the other peers too."""

    @abstractmethod
    def numpyro(self, data: Data, form: str) -> None:
        """The NumPyro model function."""

    @abstractmethod
    def stan(self, data: Data, form: str) -> tuple[str, Data]:
        """The Stan program and its data."""

    def bambi(self, data: Data, form: str) -> Any:
        """The Bambi model, or None where Bambi can't express it."""
        return None


HIERARCHY = ("centred", "noncentred")


def inv_logit(x: Any) -> Any:
    return 1 / (1 + np.exp(-x))
