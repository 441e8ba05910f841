"""What is recorded about a distribution."""

from collections.abc import Callable
from dataclasses import dataclass

from modelspec.library.ranges import REAL, Range


@dataclass(frozen=True)
class Argument:
    """`rank` is 1 for a vector, 2 for a matrix. With a `link`, the argument is given on that scale."""

    name: str
    range: Range = REAL
    rank: int = 0
    aliases: tuple[str, ...] = ()
    default: float | None = None
    link: str | None = None


@dataclass(frozen=True)
class Form:
    """One way of writing a family's arguments.

    `convert` turns them into the family's own, by arithmetic operators alone, after any link is undone.
    """

    arguments: tuple[Argument, ...]
    convert: Callable[..., tuple] | None = None
    cut_at_zero: bool = False  # the family truncated below at 0, as ulam's `half_normal(location, scale)`


@dataclass(frozen=True)
class Family:
    """`rank` is that of one value. `lower` and `upper` are the positions of arguments that bound the support."""

    name: str
    arguments: tuple[Argument, ...]
    support: Range = REAL
    rank: int = 0
    lower: int | None = None
    upper: int | None = None
    location: int | None = None
    scale: int | None = None
    proper: bool = True
    categories: int | None = None  # values are 0..K-1, and the last argument has K + `categories` elements
