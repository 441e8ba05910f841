"""What can be wrong with an outcome that is simulated from the prior."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from modelspec import distributions, ir
from modelspec.checks.unsolved import ADVICE
from modelspec.functions.operations import Array
from modelspec.inference.solver_failure import solver_failure
from modelspec.ir.facts.outcome_rows import covered_rows, in_column_shape, true_ranges
from modelspec.messages import Severity
from modelspec.messages.numbers import interval, number, percent

LARGEST_COUNT = 2.0**63
HUGE_COUNT = 1e6
EXTREME_CHANCE = 0.01
FAR_FROM_ZERO = 3  # standard deviations
FAR_BEYOND = 0.25  # widths of the simulated 99% interval
MOST_SORTED_ROWS = 100
MOST_DRAWS = 1000  # for a figure that takes more than a pass
# The share that a remedy aims for, and the most that it may leave, which is short of the symptom's mildest finding.
GOALS = {
    "prior-invalid": (0.0, 0.0),
    "prior-overflow": (0.005, 0.04),
    "prior-huge-counts": (0.005, 0.04),
    "prior-impossible-values": (0.03, 0.08),
    "prior-far-from-data": (0.05, 0.05),
    "prior-piled-probabilities": (0.15, 0.28),
}
STILL_A_NOTE = (0.15, 0.44)  # strong effects do make many probabilities extreme, so it is enough to end the warning


@dataclass(frozen=True)
class Symptom:
    """`share` measures it in any simulation that has drawn the variables `reads`; a remedy aims for `tolerable`,
    and must reach `harmless`.

    The median of `quantity` belongs near `target`. A symptom that is `too_narrow` is mended by wider priors.
    One with its own `advice` needs no search for a culprit, and may have a `fix`.
    """

    code: str
    severity: Severity
    message: str
    line: int
    reads: tuple[str, ...]
    share: Callable[[ir.Evaluator], float]
    tolerable: float
    harmless: float
    quantity: ir.Expr | None = None
    target: float | None = None
    too_narrow: bool = False
    advice: str = ""
    fix: str | None = None

    @property
    def can_be_overruled(self) -> bool:
        """Whether it may come of priors that are only vague. An `expect` line is the user's word, whatever the data."""
        return not (self.too_narrow or self.advice or self.code == "prior-expect")


def outcome_symptoms(evaluator: ir.Evaluator, outcome: ir.Outcome, column: str) -> list[Symptom]:
    """Draws that are not numbers, and the worst of the rest: they would all have the same cause."""
    simulated = _SymptomFinder(evaluator, outcome, column)
    checks = (simulated.overflow, simulated.wrong_sign, simulated.far_from_data, simulated.piled, simulated.too_wide)
    found = [symptom for check in checks for symptom in check()]
    if not simulated.whole:  # a measurement that overflows is better mended by keeping it to the right sign
        found.sort(key=lambda symptom: symptom.code == "prior-overflow")
    order = ["fail", "warning", "note"]
    return [*simulated.invalid(), *sorted(found, key=lambda symptom: order.index(symptom.severity))[:1]]


def _graded(share: float, **floors: float) -> Severity | None:
    levels: tuple[Severity, ...] = ("fail", "warning", "note")
    return next((level for level in levels if share >= floors.get(level, np.inf)), None)


class _SymptomFinder:
    def __init__(self, evaluator: ir.Evaluator, outcome: ir.Outcome, column: str) -> None:
        self.evaluator, self.outcome, self.column = evaluator, outcome, column
        model = evaluator.model
        self.families = [plain for case in outcome.cases for plain in ir.families_of(case.distribution)]
        self.whole = all(_family_of(plain).support.whole for plain in self.families)
        self.categories = any(_family_of(plain).categories is not None for plain in self.families)
        data = model.data[column].values if outcome.observed else np.empty(0)
        self.observed = data[np.isfinite(data) & self._counted(model)[0]] if data.size else data
        self.typical = float(np.median(self.observed)) if self.observed.size else None

    def _counted(self, model: ir.Model) -> NDArray[np.bool_]:
        """The rows that a line covers, with a leading axis of draws."""
        return in_column_shape(model, self.column, covered_rows(model, self.outcome))[None]

    def _share_of(self, test: Callable[[Array], NDArray[np.bool_]]) -> Callable[[ir.Evaluator], float]:
        def share(evaluator: ir.Evaluator) -> float:
            met, counted = test(evaluator.variable(self.column)), self._counted(evaluator.model)
            return int(np.count_nonzero(met & counted)) / max(1, len(met) * int(counted.sum()))

        return share

    def _symptom(self, code: str, severity: Severity, message: str, share: Callable, **details: object) -> Symptom:
        quantity = ir.Ref(self.column, rank=len(self.evaluator.model.dims_of(self.column)))
        given: dict = {"quantity": quantity, "target": self.typical, **details}
        goals = STILL_A_NOTE if (code, severity) == ("prior-piled-probabilities", "warning") else GOALS[code]
        return Symptom(code, severity, message, self.outcome.span.line, (self.column,), share, *goals, **given)

    @property
    def _data_range(self) -> str:
        low, high = self.observed.min(), self.observed.max()
        return f"the data run from {interval(low, high)}" if low < high else f"the observed value is {number(low, 6)}"

    def invalid(self) -> Iterator[Symptom]:
        """Rows that are NaN in every draw have a gap in their data, which is no fault of the prior."""
        share = self._share_of(lambda values: (gaps := np.isnan(values)) & ~gaps.all(axis=0))
        values = self.evaluator.variable(self.column)
        if not np.isnan(values.sum()):
            return
        found = 1.0 if np.isnan(values).all() else share(self.evaluator)
        if severity := _graded(found, fail=0.99, warning=0.1, note=1e-9):
            message = (
                f"{percent(found)} of the values of `{self.column}` can't be simulated, because the priors give its "
                "distribution an impossible argument, such as a negative scale or rate."
            )
            advice = (
                "Keep that argument in range with a link, as in `log(rate) = ...`, or with a prior that is positive."
            )
            if failure := solver_failure(self.evaluator):
                message = (
                    f"The differential equations can't be solved for {percent(failure.share)} of the prior's draws, "
                    f"{failure.where}, so {percent(found)} of the values of `{self.column}` can't be simulated."
                )
                advice = ADVICE
            yield self._symptom("prior-invalid", severity, message, share, advice=advice)

    def overflow(self) -> Iterator[Symptom]:
        limit = LARGEST_COUNT if self.whole else np.finfo(float).max
        share = self._share_of(lambda values: abs(values) >= limit)
        if severity := _graded(found := share(self.evaluator), fail=0.2, warning=0.05, note=0.005):
            what = "counts overflow: they pass 9e18, the largest 64-bit integer" if self.whole else "values overflow"
            message = f"{percent(found)} of the simulated `{self.column}` {what}."
            yield self._symptom("prior-overflow", severity, message, self._huge(), target=self.typical or 10.0)

    def _huge(self) -> Callable[[ir.Evaluator], float]:
        return self._share_of(lambda values: abs(values) > self._huge_limit)

    @property
    def _huge_limit(self) -> float:
        if self.observed.size and not self.whole:
            return 100 * abs(self.observed).max()
        return max(HUGE_COUNT, 1000 * abs(self.observed).max(initial=0))

    def too_wide(self) -> Iterator[Symptom]:
        """Without data, millions may be what is meant, unless there are also plenty of zeros."""
        share = self._huge()
        if not self.whole or (found := share(self.evaluator)) < 0.06:
            return
        if self.observed.size or self._share_of(lambda values: values == 0)(self.evaluator) > 0.1:
            message = (
                f"{percent(found)} of the simulated `{self.column}` counts are above {number(self._huge_limit, 2)}"
            )
            message += f", while {self._data_range}." if self.observed.size else ", while many others are 0."
            yield self._symptom("prior-huge-counts", "warning", message, share, target=self.typical or 10.0)

    def wrong_sign(self) -> Iterator[Symptom]:
        """Data that keep well clear of zero are taken to be a quantity that can't cross it."""
        observed, typical = self.observed, self.typical
        if observed.size < 5 or typical is None or not (observed.min() > 0 or observed.max() < 0):
            return
        found = self._share_of(lambda values: values * typical < 0)(self.evaluator)
        if abs(observed.mean()) > FAR_FROM_ZERO * observed.std():
            severity = _graded(found, fail=0.2, note=0.1) if observed.size >= 10 else _graded(found, note=0.2)
        else:
            severity = _graded(found, note=0.25) if observed.size >= 30 else None
        if severity:
            sign = "negative" if typical > 0 else "positive"
            message = f"{percent(found)} of the simulated values of `{self.column}` are {sign}, but {self._data_range}."
            share = self._share_of(lambda values: values * typical < 0)
            yield self._symptom("prior-impossible-values", severity, message, share)

    def far_from_data(self) -> Iterator[Symptom]:
        if not self.observed.size or self.categories:
            return
        found = self._share_far_outside(self.evaluator, FAR_BEYOND)
        if severity := _graded(found, fail=0.25, warning=max(0.1, 3 / self.observed.size)):
            values = self.evaluator.variable(self.column)[:MOST_DRAWS]
            low, high = np.nanquantile(values, [0.005, 0.995], method="inverted_cdf")
            part = "The data lie" if found == 1 else f"{percent(found)} of the rows lie"
            message = (
                f"{part} far outside what the priors allow: 99% of the simulated values of `{self.column}` are from "
                f"{interval(low, high)}, and {self._data_range}."
            )
            yield self._symptom(
                "prior-far-from-data",
                severity,
                message,
                lambda one: self._share_far_outside(one, 0),
                too_narrow=True,
            )

    def _share_far_outside(self, evaluator: ir.Evaluator, margin: float) -> float:
        """Of the observed values, beyond their own row's 99% interval by `margin` of its width."""
        model, simulated = evaluator.model, evaluator.variable(self.column)
        data = model.data[self.column].values.ravel()
        usable = np.flatnonzero(np.isfinite(data) & self._counted(model).ravel())
        rows = usable[:: 1 + len(usable) // MOST_SORTED_ROWS]
        ascending = np.sort(simulated.reshape(len(simulated), -1)[:, rows].T, axis=1)
        every = np.arange(len(rows))
        last = np.maximum((~np.isnan(ascending)).sum(axis=1) - 1, 0)
        low, high = (ascending[every, np.round(last * level).astype(int)] for level in (0.005, 0.995))
        room = margin * (high - low) + (8 * margin if self.whole else 0)
        floor = np.where((low > 0) & (not self.whole), low * (low / high) ** margin, -np.inf)
        bounded = all(_family_of(plain).support.lower >= 0 for plain in self.families) or self.outcome.transform
        least, most = (end.ravel()[rows] for end in true_ranges(model, self.outcome, self.column))
        below, above = most < np.maximum(low - room, floor if bounded else -np.inf), least > high + room
        if margin:  # a very skewed prior can reach the data in a few draws
            below, above = below & (most < ascending[:, 0]), above & (least > ascending[every, last])
        return float((below | above).mean()) if rows.size else 0.0

    def piled(self) -> Iterator[Symptom]:
        """A pile at one end alone can be a fair prior for a rare event."""
        chance = next(filter(None, map(_chance_of, self.families)), None)
        if chance is None:
            return

        def ends(evaluator: ir.Evaluator) -> tuple[float, float]:
            values = evaluator(chance)[:MOST_DRAWS]
            return float((values < EXTREME_CHANCE).mean()), float((values > 1 - EXTREME_CHANCE).mean())

        low, high = ends(self.evaluator)
        if min(low, high) >= 0.08 and (severity := _graded(low + high, warning=0.5, note=0.33)):
            message = (
                f"The priors pile the probabilities for `{self.column}` at 0 and 1: {percent(low + high)} are below "
                f"{EXTREME_CHANCE} or above {1 - EXTREME_CHANCE}, which claims near certainty before seeing any data."
            )
            yield self._symptom(
                "prior-piled-probabilities",
                severity,
                message,
                lambda one: sum(ends(one)),
                quantity=chance,
                target=0.5,
            )


def _family_of(plain: ir.Plain) -> distributions.Family:
    return distributions.FAMILIES[plain.family]


def _chance_of(plain: ir.Plain) -> ir.Expr | None:
    """The probability of success, of each category, or of the upper half of ordered ones."""
    chance = distributions.FAMILIES[plain.family].chance
    return None if chance is None else chance(ir.apply, *plain.arguments)
