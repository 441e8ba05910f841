"""A prior as an interval that holds nearly all of it, and the arguments that give that interval."""

import math
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy import optimize, special

from modelspec import distributions, ir
from modelspec.elicit.holes import Numbers, OpenPrior
from modelspec.functions.operations import Array
from modelspec.functions.ranges import Range

TAIL = 0.006  # beyond each end of the interval
LEAST_RATIO = 20  # of the ends of a positive scale's interval that starts at 0
PINNED = 30.0  # the weight of an end that an expectation sets, where the family can't match both


@dataclass(frozen=True)
class Scale:
    """The values from `lower` to `upper`, as a whole line."""

    lower: float = -math.inf
    upper: float = math.inf

    @classmethod
    def of(cls, within: Range) -> "Scale":
        return cls(within.lower, within.upper) if within.lower == 0 else cls()

    @property
    def is_linear(self) -> bool:
        return self.lower != 0

    @np.errstate(all="ignore")
    def to_line(self, value: Array | float) -> Array:
        inside = np.clip(value, self.lower, self.upper)
        return inside if self.is_linear else np.log(inside) if self.upper > 1 else special.logit(inside)

    @np.errstate(all="ignore")
    def from_line(self, value: Array | float) -> Array:
        return np.asarray(value) if self.is_linear else np.exp(value) if self.upper > 1 else special.expit(value)


@dataclass(frozen=True)
class Interval:
    """`anchor` ± `width` on the line of `scale`, slid and cut to lie from `least` to `most`."""

    scale: Scale
    anchor: float = 0.0
    width: float = 0.0
    least: float = -math.inf
    most: float = math.inf
    least_width: float = 0.0
    centred: bool = False  # between two limits of a quantity, and so free to shift as other priors widen

    @property
    def narrowest(self) -> float:
        start = min(max(self.anchor, self.least), self.most)
        return min(max(1e-6 * abs(start) + 1e-12 if self.scale.is_linear else 0.05, self.least_width), self.widest)

    @property
    def widest(self) -> float:
        return min((self.most - self.least) / 2, 1e12 if self.scale.is_linear else 25.0)

    @property
    def is_capped(self) -> bool:
        return math.isfinite(self.most - self.least)

    @property
    def ends(self) -> tuple[float, float]:
        width = min(max(self.width, self.narrowest), self.widest)
        centre = min(max(self.anchor, self.least + width), self.most - width)
        return centre - width, centre + width

    def at(self, anchor: float) -> "Interval":
        return replace(self, anchor=anchor)

    def with_width(self, width: float) -> "Interval":
        return replace(self, width=width)


class Matcher:
    """Finds the open arguments of one prior from an interval. Another parameter as an argument counts as 0 or 1."""

    def __init__(self, model: ir.Model, prior: OpenPrior) -> None:
        self.model, self.prior, self.scale = model, prior, Scale.of(prior.family.support)
        self.conventional = {hole.name: hole.conventional for hole in prior.holes if hole.conventional is not None}
        self.scales = [Scale.of(hole.argument.range) for hole in prior.free]
        family = prior.family
        self.arguments = list(map(self._argument, prior.distribution.arguments, family.arguments))
        self._stand_ins = {one.name: np.full(1, 0.5) for one in model.parameters}
        given = [at is not None and isinstance(self.arguments[at], ir.Const) for at in (family.location, family.scale)]
        self.moves, self.widens = (bool(prior.free) and not is_given for is_given in given)
        self.only_scales = len(prior.free) == 1 and self.scale == Scale(0)  # its level and its spread go together
        self.moves, self.widens = self.moves or self.only_scales, self.widens or self.only_scales

    def _argument(self, value: ir.Expr, record: distributions.Argument) -> ir.Expr:
        """An open argument with its holes as variables, and any other as one number."""
        names = {hole.name for hole in self.prior.holes}
        if not names.isdisjoint(self.model.ancestors(value)):
            return ir.substitute(
                value, lambda one: ir.Ref(one.name) if isinstance(one, ir.Data) and one.name in names else one
            )
        known = self.model.is_known(value)
        return ir.const(np.median(ir.known_value(self.model, value)) if known else record.range.lower == 0)

    def ends(self, values: Array) -> Array:
        """The prior's interval for each row of values of the free holes, as (rows, 2)."""
        holes = {hole.name: values[:, at] for at, hole in enumerate(self.prior.free)}
        fixed = {name: np.full(1, value) for name, value in self.conventional.items()}
        evaluator = ir.Evaluator(self.model, self._stand_ins | fixed | holes)
        arguments = [evaluator(one)[:, None] for one in self.arguments]
        return distributions.quantile(self.prior.family, np.array([[TAIL, 1 - TAIL]]), *arguments)

    @np.errstate(all="ignore")
    def numbers(self, interval: Interval) -> Numbers:
        if not self.prior.free:
            return dict(self.conventional)
        target, weights = self._target(interval)
        width = target[1] - target[0]

        def misses(points: Array) -> Array:
            values = np.stack([scale.from_line(column) for scale, column in zip(self.scales, points.T, strict=True)], 1)
            ends = self.scale.to_line(self.ends(values))
            found = (ends - target) / width * weights if self.moves else np.log(np.diff(ends) / width)
            return np.nan_to_num(np.arcsinh(found), nan=1e3, posinf=1e3, neginf=-1e3)

        starts = np.array(list(product(*(self._starts(scale, target) for scale in self.scales))))
        start = starts[np.argmin((misses(starts) ** 2).sum(axis=1))]
        units = np.array([width if scale.is_linear else 1.0 for scale in self.scales])
        steps = np.vstack([np.zeros(len(units)), np.eye(len(units)) * 1e-5])

        def slopes(offset: Array) -> Array:
            found = misses(start + (offset + steps) * units)
            return (found[1:] - found[0]).T / 1e-5

        best = optimize.least_squares(
            lambda offset: misses((start + offset * units)[None])[0],
            steps[0],
            slopes,
            xtol=1e-4,
            gtol=1e-5,
            max_nfev=200,
        )
        values = zip(self.prior.free, self.scales, start + best.x * units, strict=True)
        return self.conventional | {hole.name: float(scale.from_line(value)) for hole, scale, value in values}

    def _target(self, interval: Interval) -> tuple[Array, Array]:
        """The ends on the line of the family's support, and how much each matters."""
        ends = interval.scale.from_line(np.array(interval.ends))
        lower_set, upper_set = math.isfinite(interval.least), math.isfinite(interval.most)
        if interval.scale.is_linear and not self.scale.is_linear:
            lower_set, upper_set = interval.least > 0 and not self.widens, self.widens or upper_set
            ends[0] = ends[0] if ends[0] > 1e-9 * ends[1] else ends[1] / LEAST_RATIO
        both_met = len(self.prior.free) > 1
        return self.scale.to_line(ends), np.where(np.array([lower_set, upper_set]) & (not both_met), PINNED, 1.0)

    def _starts(self, scale: Scale, target: Array) -> list[float]:
        middle, width = target.mean(), target[1] - target[0]
        if scale.is_linear:
            return [middle, *target]
        size, spread = np.abs(self.scale.from_line(middle)), np.diff(self.scale.from_line(target))[0] / 5
        shape = (5 / width) ** 2  # of a Gamma or a Beta that is this narrow
        guesses = np.array(
            [1, size, 1 / size, spread, 1 / spread, spread**2, width / 5, shape, shape / size, shape * size]
        )
        return [float(one) for one in scale.to_line(guesses) if math.isfinite(one)] or [0.0]
