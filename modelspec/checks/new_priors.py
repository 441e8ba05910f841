"""Priors that a finding can propose in place of one that the user wrote."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from modelspec import ir
from modelspec.checks.spec_edit import SpecEdit
from modelspec.distributions.constructions import special
from modelspec.distributions.families import bounded, positive, real
from modelspec.distributions.records import Family
from modelspec.functions.operations import Array
from modelspec.ir.facts.parameter_roles import SCALE_ARGUMENTS, ParameterRoles, is_location_scale
from modelspec.messages import listing
from modelspec.messages.numbers import number
from modelspec.simulate.forward import shown_name
from modelspec.simulate.freezing import Frozen, freeze

type Kind = Literal["spread", "precision", "positive", "plain"]

ROUND_WIDTHS = [float(f"{digits}e{power}") for power in range(-15, 16) for digits in (1, 1.5, 2, 3, 5)]
WIDEST = 1e9  # stands for the width of a prior whose draws overflow, as those of `InverseGamma(0.001, 0.001)` do
WIDEST_LOG = 20.0  # a positive prior that spans more has a median that says nothing, such as 1e-298
PRECISION_SD = 3.0  # of a precision's log: the sd that it stands for then spans 400-fold
IDLE_BOUND = 20  # widths from the centre, past which a bound that is not a natural one is left out
MOST_PULL, LEAST_SD = 0.3, 0.8  # what a harmless prior may do to a posterior: move it, in sds, and narrow it
MOST_NAMED = 4
TAIL = 0.01  # of a new prior, in which no estimate may lie


@dataclass(frozen=True)
class NewPrior:
    """A family with round numbers for its arguments, cut to `lower` and `upper`.

    One that is `vague_in_logs` says least where it is flat in the logarithm, as a precision's usual vague priors are.
    """

    family: Family
    arguments: tuple[float, ...]
    lower: float = -math.inf
    upper: float = math.inf
    vague_in_logs: bool = False

    @property
    def text(self) -> str:
        texts = [number(value, 12, commas=False) for value in self.arguments]
        is_disputed = not self.family.symmetric and any(name.readings for name in self.family.spellings)
        if self.family.readings or self.family.usual or is_disputed:  # tools disagree on the order
            texts = [f"{role.name} = {text}" for role, text in zip(self.family.arguments, texts, strict=True)]
        ends = [number(end, 12, commas=False) if math.isfinite(end) else "" for end in (self.lower, self.upper)]
        return f"{self.family.name}({', '.join(texts)})" + (f" T[{', '.join(ends)}]" if any(ends) else "")

    def frozen(self, model: ir.Model) -> Frozen:
        prior: ir.Distribution = ir.Plain(self.family.name, tuple(map(ir.const, self.arguments)))
        lower, upper = (ir.const(end) if math.isfinite(end) else None for end in (self.lower, self.upper))
        if lower or upper:
            prior = ir.Truncated(prior, lower, upper)
        return freeze(prior, ir.Evaluator(model), 0)

    def keeps(self, model: ir.Model, draws: Array) -> bool:
        """Whether it is so nearly flat across a posterior's `draws` that a refit would give the same estimates."""
        prior, values = self.frozen(model), draws.reshape(len(draws), -1)
        log_weights = prior.log("lpdf", values).sum(axis=1)
        if self.vague_in_logs:
            log_weights += np.log(values).sum(axis=1)
        weights = np.exp(log_weights - log_weights.max())
        places = (values.argsort(axis=0).argsort(axis=0) + 0.5) / len(values)
        standard = special.ndtri(places)  # by rank, so that a few draws in a long tail don't decide
        moved = weights @ standard / weights.sum()
        variances = weights @ standard**2 / weights.sum() - moved**2
        shares = prior.cdf(np.median(values, axis=0))
        is_covered = (shares < 1 - TAIL).all() and ((shares > TAIL).all() or self.family.rescaled is not None)
        return bool(is_covered and abs(moved).max() < MOST_PULL and variances.min() > LEAST_SD**2)


@dataclass(frozen=True)
class Placing:
    """Where a prior is, and how wide. Both are on the log scale for a "positive" one, and a spread has only a width."""

    centre: float
    width: float


@dataclass(frozen=True, eq=False)
class Variants:
    """The priors that can stand in for one parameter's, which is placed at `own`.

    A "spread" or a "precision" is as wide as the variation that it allows, and the others as their own values are.
    """

    model: ir.Model
    parameter: ir.Parameter
    kind: Kind
    own: Placing

    @property
    def can_move(self) -> bool:
        return self.kind in ("plain", "positive")

    @property
    def is_discrete(self) -> bool:
        """Whether its values are whole numbers, for which no other prior is proposed."""
        return any(plain.record.support.whole for plain in ir.families_of(self.parameter.prior))

    @cached_property
    def ends(self) -> tuple[float, float]:
        """The range of a centre."""
        if self.kind == "positive":
            return -2 * WIDEST_LOG, 2 * WIDEST_LOG
        lower, upper = ir.bounds_of(self.parameter)
        margin = (upper - lower) / 1000 if math.isfinite(upper - lower) else 0
        return lower + margin, upper - margin

    def at(self, placing: Placing) -> NewPrior:
        """The user's own family where that can be so placed, and always within the parameter's bounds."""
        lower, upper = ir.bounds_of(self.parameter)
        width, constants = float(f"{placing.width:.2g}"), _constants(self.parameter.prior)
        centre = round(placing.centre, -math.floor(math.log10(width / 2)))
        if placing.centre == self.own.centre or not lower < centre < upper:
            centre = float(f"{placing.centre:.6g}")
        if self.kind == "precision":
            arguments = round(2 * PRECISION_SD - math.log(width), 1), PRECISION_SD
            prior = NewPrior(positive.LOG_NORMAL, arguments, vague_in_logs=True)
        elif self.kind == "spread" and constants and _stretches(constants[0]):
            stretched = constants[0].rescaled(width / self.own.width, *constants[1])  # type: ignore[misc]
            prior = NewPrior(constants[0], tuple(float(f"{value:.2g}") for value in stretched))
        elif self.kind == "spread":
            prior = NewPrior(positive.HALF_NORMAL, (width,))
        elif self.kind == "positive":
            prior = NewPrior(positive.LOG_NORMAL, (round(placing.centre, 1 - math.floor(math.log10(width))), width))
        elif (lower, upper) == (0, 1):
            total = max(centre * (1 - centre) / width**2, 1 / min(centre, 1 - centre))
            prior = NewPrior(bounded.BETA, tuple(float(f"{total * share:.3g}") for share in (centre, 1 - centre)))
        elif constants and (places := _location_and_scale(self.parameter.prior)):
            by_place = dict(enumerate(constants[1])) | dict(zip(places, (centre, width), strict=True))
            prior = NewPrior(constants[0], tuple(by_place.values()))
        else:
            prior = NewPrior(real.NORMAL, (centre, width))
        support = prior.family.support
        if lower > support.lower and (abs(lower) <= 1 or centre - lower < IDLE_BOUND * width):
            prior = replace(prior, lower=lower)
        if upper < support.upper and (abs(upper) <= 1 or upper - centre < IDLE_BOUND * width):
            prior = replace(prior, upper=upper)
        return prior

    def on_its_scale(self, values: Array) -> Array:
        return np.log(values) if self.kind == "positive" else values


def variants_of(roles: ParameterRoles, parameter: ir.Parameter, draws: Array) -> Variants:
    """`draws` are from its prior."""
    kind, constants = _kind(roles, parameter), _constants(parameter.prior)
    values = np.log(draws.clip(1e-300, 1e300)) if kind == "positive" else draws
    low, centre, high = np.quantile(values, [0.16, 0.5, 0.84], method="inverted_cdf").tolist()
    own = Placing(centre, min((high - low) / 2, WIDEST))
    if kind == "precision":
        own = Placing(0, 1 / max(centre, WIDEST**-2))
    elif kind == "spread" and constants and _stretches(constants[0]):
        last, doubled = constants[1][-1], constants[0].rescaled(2, *constants[1])[-1]  # type: ignore[misc]
        own = Placing(0, last if doubled > last else 1 / last)
    elif kind == "spread":
        own = Placing(0, min(high, WIDEST) if high > 1 / WIDEST else 1.0)
    elif kind == "positive" and own.width > WIDEST_LOG:
        own = Placing(0, WIDEST_LOG)
    elif kind == "plain" and constants and (places := _location_and_scale(parameter.prior)):
        own = Placing(*(constants[1][place] for place in places))
    elif kind == "plain" and constants and constants[0].flat:
        own = replace(own, centre=sum(ir.bounds_of(parameter)) / 2)
    lower, upper = ir.bounds_of(parameter)
    if (
        kind == "plain" and not lower < own.centre < upper
    ):  # what is left of a prior that was cut off far from its centre
        own = Placing(centre, (high - low) / 2)
    return Variants(roles.model, parameter, kind, replace(own, width=max(own.width, ROUND_WIDTHS[0])))


def _written_name(model: ir.Model, name: str) -> tuple[str, str] | None:
    """The name whose line holds the prior, and that line's left side. None where the prior is only part of a line's."""
    parameter = model.variables[name]
    if not isinstance(parameter, ir.Parameter):
        return None
    line = next((line for line in model.lines if line.span.start <= parameter.span.start < line.span.end), None)
    if line is None or (parameter.hidden and not (line.link and len(line.targets) == 1)):
        return None
    name = shown_name(model, parameter)
    left, tilde, _ = model.text(line.span).partition("~")
    return name, left.strip() if tilde and len(line.targets) == 1 else name


def proposals(model: ir.Model, priors: Mapping[str, NewPrior]) -> str:
    """The new lines, for a sentence."""
    texts = []
    for name, prior in priors.items():
        written = _written_name(model, name)
        texts.append(
            f"`{written[1]} ~ {prior.text}`" if written else f"`{prior.text}` on line {model.variables[name].span.line}"
        )
    return listing(texts, MOST_NAMED)


def with_priors(edit: SpecEdit, priors: Mapping[str, NewPrior]) -> str | None:
    """The spec's text with these priors, which are by the parameters' names."""
    for name, prior in priors.items():
        if (written := _written_name(edit.model, name)) is None:
            return None
        edit.set_prior(written[0], prior.text)
    return edit.text()


def _constants(prior: ir.Distribution) -> tuple[Family, list[float]] | None:
    """The family and its arguments, if each is one number."""
    base = ir.untruncated(prior)
    if not isinstance(base, ir.Plain):
        return None
    values = [float(part.value) for part in base.arguments if isinstance(part, ir.Const) and not part.rank]
    return (base.record, values) if len(values) == len(base.arguments) else None


def _stretches(family: Family) -> bool:
    """A Uniform is left out, since its nearer end could cut the posterior off."""
    return family.rescaled is not None and family.upper is None


def _location_and_scale(prior: ir.Distribution) -> tuple[int, int] | None:
    base = ir.untruncated(prior)
    if isinstance(base, ir.Plain) and is_location_scale(base):
        return base.record.location or 0, base.record.scale or 0
    return None


def _kind(roles: ParameterRoles, parameter: ir.Parameter) -> Kind:
    lower, upper = ir.bounds_of(parameter)
    if lower == 0 and (direction := _effect_on_spread(roles.model, parameter)):
        return "spread" if direction > 0 else "precision"
    constants = _constants(parameter.prior)
    shrinks = lower == 0 and roles.is_slope(parameter.name) and constants and _stretches(constants[0])
    if roles.is_scale(parameter) or shrinks:
        return "spread"
    return "positive" if (lower, upper) == (0, math.inf) else "plain"


def _effect_on_spread(model: ir.Model, parameter: ir.Parameter) -> float:
    """1 where some distribution's scale reads it alone and rises with it, -1 where that falls, and otherwise 0."""
    stated = [other.prior for other in model.parameters]
    stated += [case.distribution for outcome in model.outcomes for case in outcome.cases]
    for plain in (plain for distribution in stated for plain in ir.families_of(distribution)):
        for position, (value, role) in enumerate(zip(plain.arguments, plain.record.arguments, strict=True)):
            is_scale = position == plain.record.scale or role.name in SCALE_ARGUMENTS
            if is_scale and model.variables_read(value) == {parameter.name}:
                tried = np.multiply.outer([0.25, 0.5], np.ones(model.shape(parameter.dims)))
                small, large = ir.Evaluator(model, {parameter.name: tried})(value)
                return float(np.sign(np.nansum(large - small)))
    return 0
