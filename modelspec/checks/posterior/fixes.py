"""Revisions of a spec that take up a fault in an outcome, with new priors on the scale of its data."""

import string
from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np

from modelspec import ir
from modelspec.checks.posterior.predictors import Grouping, NumericColumn
from modelspec.checks.posterior.residuals import Residuals
from modelspec.checks.posterior.serial import Order
from modelspec.checks.spec_edit import MEAN_ARGUMENTS, SpecEdit, written
from modelspec.distributions.alternatives import Swap
from modelspec.functions.operations import Array
from modelspec.ir.facts.censoring import on_scale_of_lines
from modelspec.ir.facts.parameter_roles import ParameterRoles
from modelspec.messages import listing
from modelspec.messages.numbers import number

FEW_LABELS = 4  # up to which a spread between groups can't be learnt, so their effects just sum to zero
CALENDAR_STEPS = (7, 30, 31, 91, 92, 365)  # in days
LOGISTIC_SD = np.pi / np.sqrt(3)


def standardised(column: NumericColumn) -> str:
    return f"standardize({column.text})"


def _figure(value: float, digits: int = 2) -> str:
    return number(float(value), digits, commas=False)


class Fix:
    """One revision, made in steps. Terms go to the outcome's mean, or after `on_spread` to its spread."""

    def __init__(self, residuals: Residuals) -> None:
        self.residuals, self.series = residuals, residuals.series
        self.outcome = self.series.outcome
        start = residuals.edit() if residuals.edit else None
        self.edit = start.copy() if start else SpecEdit(self.series.model)
        self._argument: str | None = None
        self._split_by: set[str] = set()

    def text(self) -> str | None:
        return self.edit.text()

    @cached_property
    def _values(self) -> Array:
        """The outcome on the scale of its mean's argument."""
        values = on_scale_of_lines(self.outcome, self.series.observed)
        return np.log(values) if self.series.family.is_normal_on == "log" else values

    @cached_property
    def _has_units(self) -> bool:
        return not (self.edit.has_link(self.outcome) or self.series.is_categorical)

    @property
    def unit(self) -> float:
        """A large effect, on the scale to which terms are added: the outcome's sd, or 1 on a link's scale."""
        if self._argument or not self._has_units:
            return 1.0
        return float(np.std(self._values)) or 1.0

    @property
    def mean(self) -> str | None:
        """The mean's argument, as the first line has it."""
        arguments = self.edit.arguments(self.outcome.span)
        return next((arguments[name] for name in MEAN_ARGUMENTS if name in arguments), None)

    def on_spread(self) -> Self:
        """A family whose mean fixes its spread is first swapped for one where it doesn't."""
        alternatives = self.series.family.alternatives
        names = alternatives.spread
        if not names and alternatives.wider:
            swap = self._first_that_applies(alternatives.wider)
            self.swap(swap)
            names = tuple(swap.priors)
        arguments = self.edit.arguments(self.outcome.span)
        self._argument = next((name for name in names if name in arguments), "sd")
        return self

    def free_spread(self) -> Self:
        """Put a new parameter in place of the spread's argument, with a prior about the residuals' own."""
        family = self.series.family
        argument = self.on_spread()._argument
        assert argument is not None
        name, prior = self.edit.fresh(argument), "LogNormal(1, 2)"
        if family.scale is not None or family.is_normal_on:
            power = {"var": 2, "varlog": 2, "precision": -2}.get(argument, 1)
            size = self._spread if family.is_normal_on != "log" else float(np.std(self._values))
            prior = f"LogNormal({_figure(power * np.log(size))}, {abs(power)})"
        for case in self.outcome.cases:
            self.edit.set_argument(case.span, argument, name)
        self.edit.add_lines(f"{name} ~ {prior}")
        return self._drop_unused()

    def _drop_unused(self) -> Self:
        model = self.series.model
        read = model.ancestors(*self.outcome.expressions, through=(ir.Definition, ir.Parameter))
        self.edit.drop_unused(*(name for name in reversed([*model.variables]) if name in read))
        return self

    def _add(self, term: str, *lines: str) -> Self:
        self.edit.add_term(self.outcome, term, self._argument).add_lines(*lines)
        return self

    def _fresh(self, stem: str, *words: str) -> str:
        return self.edit.fresh(f"{stem}_spread" if self._argument else stem, *words)

    def add_intercept(self, predictors: Sequence[NumericColumn]) -> Self:
        """Its prior allows for slopes that are carried from the data to 0."""
        reach = max((abs(column.values.mean()) / column.values.std() for column in predictors), default=0)
        level = abs(np.mean(self._values)) if self._has_units else 2.0
        name = self.edit.fresh("intercept")
        return self._add(name, f"{name} ~ Normal(0, {_figure(level + 2 * self.unit * (1 + reach), 1)})")

    def add_slope(self, standard: str, *words: str) -> Self:
        """On an expression whose sd is about 1."""
        name = self._fresh("b", *words)
        return self._add(f"{name} * {standard}", f"{name} ~ Normal(0, {_figure(self.unit)})")

    def add_slope_on_mean(self) -> Self:
        mean, values = self.mean, self._values
        if mean is None:
            self.edit.spoilt = True
            return self
        if self.series.family.trials is not None:
            return self.add_slope(f"logit({mean})", "mean")
        if self._has_units:
            return self.add_slope(f"(({mean}) - ({_figure(values.mean(), 3)})) / {_figure(values.std())}", "mean")
        return self.add_slope(f"log(({mean}) / {_figure(abs(values.mean()))})", "mean")

    def move_slope_to_log(self, column: NumericColumn) -> Self:
        """Put a slope on the column's log in place of the one that it has."""
        assert column.slope is not None and column.logged is not None
        self.add_slope(standardised(column.logged), "log", column.name)
        self.edit.drop_parameter(column.slope.name)
        return self

    def widen_slope(self, slope: ir.Parameter) -> Self:
        model = self.series.model
        multiplier = ir.known_value(model, ParameterRoles(model).multipliers[slope.name][0])
        self.edit.set_prior(slope.name, f"Normal(0, {_figure(2.5 * self.unit / (np.nanstd(multiplier) or 1))})")
        return self

    def add_effects(self, groupings: Sequence[Grouping], slope_on: NumericColumn | None = None) -> Self:
        """A level for each label or pair of labels, or a slope for each."""
        for grouping in groupings:
            if grouping.has_gaps and not grouping.used and grouping.name not in self._split_by:
                self.edit.split_at_gaps(self.outcome.span, grouping.name)
                self._split_by.add(grouping.name)
        words = [grouping.name for grouping in groupings] + ([slope_on.name] if slope_on else [])
        index = ", ".join(written(grouping.name) for grouping in groupings)
        effect = f"{self._fresh('b' if slope_on else 'a', *words)}[{index}]"
        term = f"{effect} * {standardised(slope_on)}" if slope_on else effect
        if max(len(grouping.labels) for grouping in groupings) <= FEW_LABELS:
            prior = "Normal(0, {})" if self._split_by else "ZeroSumNormal({})"  # rows with no label are the reference
            return self._add(term, f"{effect} ~ {prior.format(_figure(self.unit))}")
        spread = self._fresh("sd", *words)
        return self._add(term, f"{effect} ~ Normal(0, {spread})", f"{spread} ~ HalfNormal({_figure(self.unit)})")

    def add_smooth(self, column: NumericColumn) -> Self:
        if column.is_bunched:
            column = column.logged or column
        curve, spread = f"{self._fresh('f', column.name)}({column.text})", self._fresh("sd", "f", column.name)
        return self._add(curve, f"{curve} ~ Smooth({spread})", f"{spread} ~ HalfNormal({_figure(2 * self.unit)})")

    def add_lags(self, order: Order, lags: int) -> Self:
        """Move the mean by a share of each of the last residuals: differences, or for a positive mean, log ratios."""
        mean, family, edit = self.mean, self.series.family, self.edit
        argument = next((name for name in MEAN_ARGUMENTS if name in edit.arguments(self.outcome.span)), None)
        if argument is None or len(self.outcome.cases) > 1 or any(side.any() for side in self.series.censored):
            edit.spoilt = True
            return self
        value, gap, subscript = written(self.series.column), edit.fresh("gap"), self._subscript(order)
        if scale := "log" if family.is_normal_on == "log" else self.outcome.transform:
            value = f"{scale}({value})"
        shares = [edit.fresh("rho" if lags == 1 else f"rho{lag}") for lag in range(1, lags + 1)]
        carried = " + ".join(f"{share} * {gap}[{subscript} - {lag}]" for lag, share in enumerate(shares, start=1))
        if family.location is not None or family.is_normal_on:
            residual, moved = f"{value} - ({mean})", f"{mean} + {carried}"
        elif argument == "mean" or (argument == "rate" and self.series.is_whole):
            residual, moved = f"log({value} / ({mean}))", f"({mean}) * exp({carried})"
            if self.series.is_whole:  # a count can be 0
                residual = f"log(({value} + 1) / ({mean} + 1))"
        else:
            edit.spoilt = True
            return self
        edit.set_argument(self.outcome.span, argument, moved)
        edit.add_lines(f"{gap} = {residual}")
        edit.add_lines(*self._lag_priors(shares))
        return self

    def _lag_priors(self, shares: Sequence[str]) -> list[str]:
        """Priors on the partial autocorrelations: the series is stable wherever each is between -1 and 1.

        The shares follow by the Durbin-Levinson recursion. Priors on them that allow a cycle also allow explosions.
        """
        partials = [self.edit.fresh(f"partial{lag}") for lag in range(1, len(shares))] + [shares[-1]]
        formulas: list[str] = []
        for partial in partials:
            pairs = zip(formulas, reversed(formulas), strict=True)
            formulas = [*(f"{own} - {partial} * ({mirrored})" for own, mirrored in pairs), partial]
        lines = [f"{share} = {formula}" for share, formula in zip(shares[:-1], formulas, strict=False)]
        return [*lines, f"{', '.join(partials)} ~ Normal(0, 0.5)"]

    def add_latent_series(self, order: Order) -> Self:
        subscript = self._subscript(order)
        level, share, spread = (self.edit.fresh(stem) for stem in ("drift", "rho", "sd_drift"))
        start = ", ".join([*subscript.split(", ")[:-1], "first"])
        return self._add(
            f"{level}[{subscript}]",
            f"{level}[{subscript}] ~ Normal({share} * {level}[{subscript} - 1], {spread})",
            f"{level}[{start}] ~ Normal(0, {spread} / sqrt(1 - {share}^2))",
            f"{share} ~ Uniform(-1, 1)",
            f"{spread} ~ HalfNormal({_figure(self.unit)})",
        )

    def _subscript(self, order: Order) -> str:
        """`year` or `id, year`. The rows' position stands in for a time that a lag can't step along."""
        model, time = self.series.model, order.time
        if model.clock:
            return ", ".join(map(written, (*model.clock.unit_names, model.clock.name)))
        is_whole = time is not None and bool(np.all(time.values == np.round(time.values)))
        is_sorted = bool(np.all(order.earlier < order.later))
        if time and is_whole and (order.step == 1 or (order.step in CALENDAR_STEPS and not is_sorted)):
            clock = time.text
        else:
            clock = self.edit.fresh("t")
            self.edit.spoilt |= not is_sorted
        return f"{written(order.unit.name)}, {clock}" if order.unit else clock

    def swap(self, swap: Swap) -> Self:
        """Put another family in each of the outcome's lines."""
        names = {field: self.edit.fresh(field) for field in swap.priors}
        for case in self.outcome.cases:
            arguments = {name: f"({text})" for name, text in self.edit.own_arguments(case.span).items()}
            if (call := self._filled(swap.call, arguments | names)) is None:
                self.edit.spoilt = True
                return self
            self.edit.set_distribution(case.span, call)
            if swap.is_of_log:
                self.edit.take_log(case.span)
        self.edit.add_lines(*(f"{names[field]} ~ {self._filled(prior, {})}" for field, prior in swap.priors.items()))
        return self._drop_unused()

    def _first_that_applies(self, swaps: Sequence[Swap]) -> Swap:
        return next((swap for swap in swaps if Fix(self.residuals).swap(swap).text()), swaps[0])

    def _filled(self, template: str, known: dict[str, str]) -> str | None:
        fields = {field for _, field, _, _ in string.Formatter().parse(template) if field}
        values = {field: known.get(field) or self._from_the_fit(field, known.get("mean")) for field in fields}
        return None if None in values.values() else template.format(**values)

    def _from_the_fit(self, field: str, mean: str | None) -> str | None:
        """The fields that `Swap` lists. The mean is rescaled, so that the old parameters keep their size and priors."""
        values = self._values
        if field == "twice_spread":
            return _figure(2 * self._spread)
        if field == "ceiling":
            lost = max(1 - self._spread**2 / values.mean(), 0.05)  # a Binomial's variance is less by its chance
            return f"{max(values.max(), np.ceil(values.mean() / lost)):.0f}"
        if field == "latent" and mean:
            return f"({mean} - {_figure(values.mean())}) / {_figure(self._spread / LOGISTIC_SD)}"
        if field == "log_mean" and mean and not self._has_units:
            return f"log({mean})"
        if field == "log_mean" and mean:
            typical = float(_figure(values.mean()))
            return f"log({_figure(typical)}) + ({mean} - {_figure(typical)}) / {_figure(typical)}"
        return None

    @cached_property
    def _spread(self) -> float:
        means = np.nanmedian(self.series.means(self.residuals.evaluator), axis=0)
        gaps = on_scale_of_lines(self.outcome, self.series.observed) - means
        return float(np.std(gaps if np.isfinite(gaps).all() else self._values)) or 1.0


def offered(residuals: Residuals, swaps: Sequence[Swap], otherwise: str) -> tuple[str, list[str | None]]:
    """The sentence that offers the first two families among the `swaps`, and the specs that have them."""
    texts: dict[str, str | None] = {}
    for swap in swaps:
        name = f"`{swap.family}` for its log" if swap.is_of_log else f"`{swap.family}`"
        if texts.get(name) is None and len(texts) < 2 + (name in texts):
            texts[name] = Fix(residuals).swap(swap).text()
    own = f"`{residuals.series.family.name}`"
    if [*texts] in ([], [own]):
        return otherwise, [*texts.values()]
    return f"Try {listing([*texts], last='or')} in place of {own}.", [*texts.values()]
