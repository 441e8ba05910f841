"""The options that an average and a contrast share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from modelspec.inference.posterior import Posterior
from modelspec.messages import Problem, SpecError
from modelspec.predict import Groups
from modelspec.tables import Table


@dataclass(frozen=True, eq=False)
class Request:
    """As the user gave them. `data` is None for the fitted rows; `original` is the table that those came from."""

    posterior: Posterior
    original: Table
    of: str | None = None
    data: Table | None = None
    at: Mapping[str, Any] | None = None
    by: str | Sequence[str] | None = None
    weights: str | None = None
    groups: Groups = "fitted"

    def __post_init__(self) -> None:
        if not isinstance(self.of, str | None):
            fix = 'Put it in quotes, as in `of="mu"`. Rows go in `data=`.'
            raise bad_option(f"`of` must be text in the model's language, not {type(self.of).__name__}.", fix)
        if not isinstance(self.at, Mapping | None) or not all(isinstance(name, str) for name in self.at or ()):
            raise bad_option("`at` must map columns to values.", 'Write `at={"dose": [0, 10]}`.')
        if not isinstance(self.weights, str | None):
            raise bad_option("`weights` must be a column's name.", "Put the weights in the data.")
        if not all(isinstance(name, str) for name in self.by_columns):
            raise bad_option("`by` must be a column's name, or a list of names.", "Put the labels in the data.")

    @property
    def by_columns(self) -> list[str]:
        return [] if self.by is None else list(dict.fromkeys(listed(self.by, "by")))


def listed(given: Any, option: str) -> list[Any]:
    """One value or several, as a list of plain values."""
    values = [given]
    if np.iterable(given) and not isinstance(given, str):
        values = list(given)
    if not values or isinstance(given, Mapping | set | frozenset) or any(map(np.ndim, values)):
        raise bad_option(f"`{option}` must be one value, or a list of them.", "")
    return [value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value for value in values]


def bad_option(message: str, fix: str) -> SpecError:
    return SpecError(Problem("bad-option", message, fix=fix))
