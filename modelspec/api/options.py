"""Checking the keywords that users pass."""

import secrets
from collections.abc import Sequence
from numbers import Integral, Real
from typing import TYPE_CHECKING, cast

import numpy as np

from modelspec.messages import Problem, SpecError, listing
from modelspec.tables import Table, as_table

if TYPE_CHECKING:
    from modelspec.predict import Groups


def whole(name: str, value: object, least: int = 1, most: int = 10**9) -> int:
    number = int(value) if isinstance(value, Integral) or (isinstance(value, float) and value.is_integer()) else None
    if number is None or isinstance(value, bool) or not least <= number <= most:
        message = f"`{name}` must be a whole number from {least} to {most:,}, but is {value!r}."
        raise SpecError(Problem("bad-option", message))
    return number


def share(name: str, value: object) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise SpecError(Problem("bad-option", f"`{name}` must be between 0 and 1, such as 0.9, but is {value!r}."))
    return float(value)


def choice(name: str, value: object, choices: Sequence[str]) -> str:
    if not isinstance(value, str) or value.lower() not in choices:
        offered = listing([f'"{option}"' for option in choices], len(choices), "or")
        raise SpecError(Problem("bad-option", f"`{name}` must be {offered}, but is {value!r}."))
    return value.lower()


def groups(value: object) -> "Groups":
    return cast("Groups", choice("groups", value, ("fitted", "typical", "new")))


def flag(name: str, value: object) -> bool:
    if not isinstance(value, Integral | np.bool_) or value not in (True, False):
        raise SpecError(Problem("bad-option", f"`{name}` must be True or False, but is a {type(value).__name__}."))
    return bool(value)


def optional_table(data: object) -> Table | None:
    return None if data is None else as_table(data)


def index_of(data: object) -> object:
    """A pandas frame's own index, which then labels the rows of a prediction."""
    return getattr(data, "index", None) if hasattr(data, "iloc") else None


def optional_seed(seed: object) -> int | None:
    return None if seed is None else seed_or_random(seed)


def seed_or_random(seed: object) -> int:
    return secrets.randbits(32) if seed is None else whole("seed", seed, 0, 2**63 - 1)
