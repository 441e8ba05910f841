"""Checking the keywords that users pass."""

import secrets
from numbers import Integral, Real

from modelspec.messages import Problem, SpecError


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


def seed_or_random(seed: object) -> int:
    return secrets.randbits(32) if seed is None else whole("seed", seed, 0, 2**63 - 1)
