"""What is recorded about a distribution."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

from modelspec.distributions.alternatives import Alternatives
from modelspec.distributions.conjugacy import ConjugateLikelihood, ConjugatePrior
from modelspec.distributions.glm import Link, Pooling
from modelspec.functions.ranges import REAL, Range


@dataclass(frozen=True)
class Argument:
    """`rank` is 1 for a vector, 2 for a matrix. With a `link`, the argument is given on that scale.

    One that is `often_squared` is a scale that many books replace with its square.
    """

    name: str
    range: Range = REAL
    rank: int = 0
    aliases: tuple[str, ...] = ()
    default: float | None = None
    link: str | None = None
    often_squared: bool = False
    conventional: float | None = None  # what `suggest` puts for a shape, which no range of values can settle
    size: int | None = None  # of a vector that always has the same length


def argument(names: str, within: Range = REAL, **details: Any) -> Argument:
    """`names` holds the argument's name, then its aliases."""
    name, *aliases = names.split()
    return Argument(name, within, aliases=tuple(aliases), **details)


@dataclass(frozen=True)
class Form:
    """One way of writing a family's arguments.

    `convert` turns them into the family's own, by arithmetic operators alone, after any link is undone. It may
    return plain numbers.
    """

    arguments: tuple[Argument, ...]
    convert: Callable[..., tuple] | None = None
    cut_at_zero: bool = False  # the family truncated below at 0, as ulam's `half_normal(location, scale)`


@dataclass(frozen=True)
class Spelling:
    """Names from R or Stan, matched exactly. Unnamed arguments follow `forms`, or else the family's own order.

    `defaults` are those of R's function. A name with `readings` means different things to different readers, so it
    takes named arguments only; each reading says who reads it that way.
    """

    names: str
    forms: tuple[Form, ...] = ()
    defaults: tuple[float | None, ...] = ()
    readings: tuple[tuple[str, Form], ...] = ()


@dataclass(frozen=True)
class StableForm:
    """A log density for use where any of the `sizes` is above `stable.LARGE`.

    Both functions take `f`, which applies a named operation, then the value and the family's own arguments.
    If it `narrows`, a huge size leaves the values next to no spread.
    """

    sizes: Callable[..., tuple]
    lpdf: Callable[..., Any]
    narrows: bool = False


@dataclass(frozen=True)
class Numerics:
    """A family in NumPy. Each function takes the family's own arguments last.

    They see valid arguments only, and what they give outside the support is ignored. `draw` takes a generator
    and a shape first. `sf` is 1 - cdf. `distributions.numerics` derives what is left out.
    Of the `stable` forms, the first that is called for is used.
    """

    lpdf: Callable[..., Any]
    draw: Callable[..., Any]
    mean: Callable[..., Any]
    cdf: Callable[..., Any] | None = None
    sf: Callable[..., Any] | None = None
    quantile: Callable[..., Any] | None = None
    lcdf: Callable[..., Any] | None = None
    lccdf: Callable[..., Any] | None = None
    stable: tuple[StableForm, ...] = ()
    resultant: Callable[..., Any] | None = None  # of a circular family: the mean of exp(i * value)
    chances: Callable[..., Any] | None = None  # of a family of categories: an array for each, quicker than by `lpdf`
    variance: Callable[..., Any] | None = None  # of each element; without it, by quadrature over the quantiles


@dataclass(frozen=True)
class Formulas:
    """A family's log density and tails written out, where PyMC has none, or its graph is larger or less stable.

    Each takes an `algebra.SymbolicAlgebra` first and the family's own arguments last, and need not check their ranges.
    `lpdf(f, x, ...)` need not check that a continuous x is in the support. It should group the terms that the data
    settle, so that NumPy computes them once.
    `tail(f, side, x, ...)` is log P(X <= x) for a `side` of 1, and log P(X > x) for -1, with x inside the support.
    Either may return None, to use PyMC's. `survival(f, x, ...)` is log P(X > x), if both tails follow from that.
    """

    lpdf: Callable[..., Any] | None = None
    tail: Callable[..., Any] | None = None
    survival: Callable[..., Any] | None = None


@dataclass(frozen=True)
class InPyMC:
    """PyMC's class and its keywords. `adapt` gives their values from the family's own arguments, by arithmetic."""

    name: str
    keywords: str
    adapt: Callable[..., tuple] | None = None
    _: KW_ONLY
    has_tails: bool = True  # whether PyMC can truncate and censor it
    shortcut: tuple[str, str] | None = None  # an operation on the last argument, and the keyword for its operand
    size_keyword: str | None = None  # for the length of a value's last axis
    options: Mapping[str, Any] = field(default_factory=dict)  # more keywords for a named variable


@dataclass(frozen=True, eq=False)
class Family:
    """`rank` is that of one value. `lower` and `upper` are the positions of arguments that bound the support.

    A value is `location + scale * z`, where z doesn't depend on the arguments at those positions.
    `pymc` is None where PyMC has no such class. The `forms` are other parameterisations, chosen by name.
    """

    name: str
    arguments: tuple[Argument, ...]
    meaning: str
    numerics: Numerics
    pymc: InPyMC | None
    support: Range = REAL
    _: KW_ONLY

    # The shape of the distribution.
    rank: int = 0
    lower: int | None = None
    upper: int | None = None
    location: int | None = None
    scale: int | None = None
    proper: bool = True
    masses: tuple[float, ...] = ()  # ends of the support with a chance of their own, while other values have a density
    categories: int | None = None  # values are 0..K-1, and the last argument has K + `categories` elements
    total: int | None = None  # the position of the argument that a value's elements add up to
    is_normal_on: Literal["identity", "log"] | None = None  # the scale on which the arguments are a Normal's
    symmetric: bool = False  # about its `location`
    flat: bool = False  # the density is the same all over the support
    heavy_tailed: bool = False  # exp(value) has no mean

    # What makes a fit quicker or exact. A family is correct without them, if `pymc` has its density and tails.
    formulas: Formulas = Formulas()
    link: Link | None = None
    pooling: Pooling | None = None
    as_prior: ConjugatePrior | None = None
    as_likelihood: ConjugateLikelihood | None = None

    # What the checks ask. Each function takes the family's own arguments last.
    alternatives: Alternatives = field(default_factory=Alternatives)
    trials: int | None = None  # the position of the number of yes-or-no trials, if they are independent
    chance: Callable[..., Any] | None = None  # given `f` as in `StableForm`: of success, or of each category
    rescaled: Callable[..., tuple] | None = None  # given a factor: the arguments for values that many times as large
    marginal: Callable[..., tuple] | None = None  # of a vector's elements: a family's name, then its arguments
    in_sequence: Callable[..., Any] | None = None  # given a vector: each element's cdf, given the elements before it

    # How it is written.
    aliases: str = ""  # other textbook names
    spellings: tuple[Spelling, ...] = ()
    forms: tuple[Form, ...] = ()
    usual: Form | None = None  # what unnamed arguments mean, if not the own ones
    longer: Form | None = None  # chosen by having one more argument
    readings: tuple[tuple[str, Form], ...] = ()  # as in `Spelling`: with these, every argument must be named

    # What it is made from.
    half_of: str | None = None  # the family of a form that is `cut_at_zero`
    factor_family: str | None = None  # the family of a value's Cholesky factor, which is sampled in its place
    zeros_of: str | None = None  # the family that this one adds a chance of zero to
    drops_zeros: bool = False  # and it takes that family's own zeros away

    def limits[T](self, arguments: Sequence[T]) -> tuple[T | float, T | float]:
        """The ends of the support: each is a number, or one of the `arguments`."""
        return (
            self.support.lower if self.lower is None else arguments[self.lower],
            self.support.upper if self.upper is None else arguments[self.upper],
        )

    @property
    def is_normal(self) -> bool:
        """Whether a value is one Normal number. The arguments are then its mean and its sd."""
        return self.is_normal_on == "identity" and not self.rank

    @property
    def is_multivariate_normal(self) -> bool:
        """Whether a value is a Normal vector. The arguments are then its mean and its covariance's Cholesky factor."""
        return self.is_normal_on == "identity" and self.rank == 1

    @property
    def is_ordinal(self) -> bool:
        """Whether the values are ordered categories. The last argument is then the cutpoints between them."""
        return self.categories == -1

    @property
    def circular(self) -> bool:
        """Whether a value is an angle in radians. The first argument is then the mean direction."""
        return self.numerics.resultant is not None

    @property
    def is_continuous(self) -> bool:
        """Whether no single value has a chance of its own."""
        return not (self.support.whole or self.masses)

    @property
    def takes_covariance_factor(self) -> bool:
        """Whether the last arguments are a vector and a Cholesky factor, which can be written in several ways."""
        return bool(self.arguments) and self.arguments[-1].range.structure == "covariance factor"
