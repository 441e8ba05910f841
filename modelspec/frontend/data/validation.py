"""Checking the data against the model, row by row."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from modelspec import distributions, ir
from modelspec.distributions.records import Family
from modelspec.frontend.data.missing import complete_expressions, find_gaps, unconditional_parts
from modelspec.frontend.data.times import times_before_start
from modelspec.functions.links import LINKS, in_numpy
from modelspec.ir.distributions import interval_of, point_masses
from modelspec.ir.facts.censoring import censored_sides, on_scale_of_lines, says_nothing, support_ends, true_range
from modelspec.ir.facts.generating import uncensored
from modelspec.ir.facts.lagged_rows import rows_wanted
from modelspec.ir.facts.outcome_rows import covered_rows
from modelspec.ir.facts.pinned_values import pinned_values
from modelspec.ir.facts.ties import leading_axis
from modelspec.messages import DataError, Finding, Problem, Span, counted, listing, rows_named

type Mask = NDArray[np.bool_]

_OTHER_FAMILY = "Correct the data, or choose a distribution that allows such values."
_GUARD_THE_DATA = "`ifelse` works out both its values. Keep parameters outside it: `b * ifelse(x > 0, log(x), 0)`."


@dataclass(frozen=True, eq=False)
class Place:
    """One line, and the elements that it `applies` to. An outcome's line has that outcome's first `axis`."""

    model: ir.Model
    evaluator: ir.Evaluator
    span: Span
    applies: Mask
    axis: str | None = None
    distribution: ir.Distribution | None = None

    @property
    def labels(self) -> NDArray | None:
        return _row_labels(self.model, self.axis)

    def seen_from(self, part: ir.Expr) -> "Place":
        """The place of a `part` of the line. One that doesn't lie along the outcome bears on all of its rows."""
        if not part.rank or not self.applies.ndim or self.distribution is None:
            return self
        axis = leading_axis(self.model, part)
        if axis == self.axis or (axis is None and part in _parts_by_element(self.model, self.distribution)):
            return self
        return Place(self.model, self.evaluator, self.span, np.asarray(self.applies.any()))

    def known(self, expression: ir.Expr | None) -> NDArray[np.float64] | None:
        return self.evaluator(expression)[0] if expression is not None and self.model.is_known(expression) else None

    def report(self, wrong: Mask, values: NDArray, code: str, subject: str, why: str, fix: str) -> Iterator[Problem]:
        """A problem that names the first wrong value and its row, if the line applies to any."""
        extra = np.ndim(wrong) - self.applies.ndim
        applies = self.applies.reshape(self.applies.shape + (1,) * max(extra, 0))
        lined_up = extra >= 0 and np.shape(wrong)[: self.applies.ndim] == self.applies.shape
        wrong = wrong & applies if lined_up else np.asarray(wrong)
        if not wrong.any():
            return
        where, others = "", ""
        if wrong.ndim:
            at = np.flatnonzero(wrong.any(axis=tuple(range(1, wrong.ndim))))
            rows = np.unique(self.labels[at] if self.labels is not None and lined_up else at + 1).tolist()
            where, others = f" in row {rows[0]}", f" The same goes for {rows_named(rows[1:])}." if rows[1:] else ""
        value = np.broadcast_to(values, wrong.shape)[wrong][0]
        shown = "not a number" if np.isnan(value) else f"{value:.10g}"
        yield Problem(code, f"{subject} is {shown}{where}, but {why}.{others}", self.span, fix)

    def named(self, expression: ir.Expr) -> str:
        """What to call an expression on data."""
        if isinstance(expression, ir.Data | ir.Ref):
            return f"`{expression.name}`"
        columns = sorted(name for name in self.model.ancestors(expression) if name in self.model.data)
        return f"a value worked out from {listing([f'`{name}`' for name in columns]) or 'constants'}"


def check_data(model: ir.Model) -> list[Finding]:
    """Raise a `DataError` with every fault, or return notes on the rows that add nothing."""
    problems = [gap.problem(model) for gap in find_gaps(model)]
    has_gaps, evaluator = bool(problems), ir.Evaluator(model)
    notes: list[Finding] = []
    for outcome in model.outcomes:
        count = np.zeros((), int)
        for case in outcome.cases:
            covered = covered_rows(model, outcome, case)
            place = Place(model, evaluator, case.span, covered, next(iter(outcome.dims), None), case.distribution)
            problems += _overlaps(outcome, place, (count > 0) & place.applies)
            count = count + place.applies
            problems += _guarded(place, _outcome_faults(place, outcome, case, has_gaps))
        notes += _idle_rows(model, outcome, count > 0) if outcome.observed else []
    if not has_gaps and (parts := unconditional_parts(model)):
        place = Place(model, evaluator, parts[0].span, np.array(True))
        problems += _computed_faults(place, [root for part in parts for root in part.expressions], ())
    priors = [(one.span, one.prior) for one in model.parameters]
    for span, distribution in [] if problems else priors + [(one.span, one.distribution) for one in model.factors]:
        problems += _argument_faults(Place(model, evaluator, span, np.array(True)), distribution)
    problems += [*_single_categories(model), *times_before_start(model)]
    if problems:
        raise DataError(problems, model.spec.source)
    return notes


def _single_categories(model: ir.Model) -> Iterator[Problem]:
    for parameter in model.parameters:
        families = [plain.record for plain in ir.families_of(parameter.prior)]
        if any(family.support.structure == "simplex" for family in families) and model.shape(parameter.dims)[-1] == 1:
            message = (
                f"`{parameter.name}` has only one category, whose probability must be 1: there is nothing to learn."
            )
            fix = "If there are categories that no row has, make the column a categorical that lists them all."
            yield Problem("category-count", message, parameter.span, fix)


def _guarded(place: Place, faults: Iterator[Problem]) -> list[Problem]:
    """An unknown label is found by looking it up."""
    try:
        return list(faults)
    except DataError as error:
        return [replace(problem, span=place.span) for problem in error.problems]


def _row_labels(model: ir.Model, axis: str | None) -> NDArray | None:
    return model.axes[axis].labels if axis and model.row_axis([axis]) else None


def _parts_by_element(model: ir.Model, distribution: ir.Distribution) -> set[ir.Expr]:
    """The parts of a distribution whose elements go one to one with the outcome's rows."""
    pending = ir.expressions_of(distribution)
    for plain in ir.families_of(distribution):
        for argument, expression in zip(plain.record.arguments, plain.arguments, strict=True):
            if expression.rank <= argument.rank:  # all rows share it
                pending.remove(expression)
    found = set()
    while pending:
        if (part := pending.pop()) not in found:
            found.add(part)
            node = model.resolved(part)
            if isinstance(node, ir.Apply) and (node.is_elementwise or node.operation in ("stack", "column")):
                pending += [
                    operand for operand in node.operands if operand.rank == node.rank or not node.is_elementwise
                ]
    return found


def _rows(labels: NDArray | None, mask: Mask) -> str:
    at = np.flatnonzero(np.atleast_1d(mask.any(axis=tuple(range(1, mask.ndim)))))
    return rows_named(np.unique(at + 1 if labels is None else labels[at]).tolist())


def _overlaps(outcome: ir.Outcome, place: Place, twice: Mask) -> Iterator[Problem]:
    if twice.any():
        message = (
            f"`{outcome.name}` has two distributions in {_rows(place.labels, twice)}: this line and an earlier one."
        )
        yield Problem("overlap", message, place.span, "Keep one line, or give them conditions that exclude each other.")


def _idle_rows(model: ir.Model, outcome: ir.Outcome, covered: Mask) -> Iterator[Finding]:
    labels, line = _row_labels(model, next(iter(outcome.dims), None)), outcome.span.line
    if not covered.all() and not (model.clock and all(isinstance(case.where, ir.Const) for case in outcome.cases)):
        count = counted(int((~covered).sum()), "value")
        message = (
            f"No line for `{outcome.name}` covers {count} ({_rows(labels, ~covered)}): they add nothing to the fit."
        )
        yield Finding("uncovered-rows", "note", message, line)
    missing = np.isnan(model.observed(outcome))
    if missing.any() and not outcome.imputed:
        count = counted(int(missing.sum()), "missing value")
        message = f"`{outcome.name}` has {count} ({_rows(labels, missing)}), left out of the fit and predicted."
        yield Finding("missing-outcome", "note", message, line)


def _outcome_faults(place: Place, outcome: ir.Outcome, case: ir.Case, has_gaps: bool) -> Iterator[Problem]:
    if outcome.observed and (faults := list(_value_faults(place, outcome, case.distribution))):
        yield faults[0]
        return
    if has_gaps or (not outcome.observed and isinstance(case.distribution, ir.Custom)):
        return
    if outcome.observed and place.model.ancestors(*ir.expressions_of(case.distribution)) & set(outcome.columns):
        missing = np.isnan(place.model.observed(outcome))
        place = replace(
            place, applies=place.applies & ~missing.any(axis=tuple(range(place.applies.ndim, missing.ndim)))
        )
    inner = uncensored(case.distribution)
    bounds = (inner.lower, inner.upper) if isinstance(inner, ir.Truncated) else ()
    faults = list(_computed_faults(place, complete_expressions(case.distribution), bounds))
    faults = faults or list(_argument_faults(place, case.distribution))
    yield from faults or _pinned_faults(place, outcome, case.distribution)


def _pinned_faults(place: Place, outcome: ir.Outcome, distribution: ir.Distribution) -> Iterator[Problem]:
    """Rows that no parameter values can explain, since the data hold an argument at an end of its range."""
    left, right = censored_sides(place.model, distribution)
    while isinstance(distribution, ir.Censored | ir.Truncated):
        distribution = distribution.base
    if not (outcome.observed and isinstance(distribution, ir.Plain)):
        return
    family = distribution.record
    if family.lower is not None or any(argument.rank for argument in family.arguments):
        return
    pinned = [pinned_values(place.model, argument) for argument in distribution.arguments]
    for argument, held in zip(family.arguments, pinned, strict=True):
        at_an_end = (held <= argument.range.lower) | (held >= argument.range.upper)
        if argument.range.whole or not at_an_end.any():
            continue
        value = on_scale_of_lines(outcome, place.model.observed(outcome))
        density = distributions.log_density(
            family, "lpdf", value, *(np.where(np.isnan(one), 0.5, one) for one in pinned)
        )
        wrong = at_an_end & ~np.isfinite(density) & ~np.isnan(value) & ~left & ~right
        subject = f"Whatever the parameters are, the {argument.name} of {family.name}"
        fix = "Look for a predictor that is 0 in those rows. Correct the data, or add a term that isn't 0 there."
        if wrong.any():
            yield from place.report(
                wrong, held, "impossible-argument", subject, f"then `{outcome.name}` can't have its value", fix
            )
            return


def _computed_faults(place: Place, roots: list[ir.Expr], may_be_infinite: tuple) -> Iterator[Problem]:
    """Look at each largest part that the data alone settle."""
    model, line = place.model, place
    is_timed = model.clock is not None and place.axis == model.clock.rows and place.applies.ndim == 1
    wanted = rows_wanted(model, roots, place.applies if is_timed else None) if model.clock else {}
    for part in ir.known_parts(model, roots):
        if model.clock and (isinstance(part, ir.Const) or part not in wanted):  # times before the start are NaN
            continue
        place = line
        if model.clock and part.rank and (rows := wanted[part]) is not None:  # a lag reads other rows than its own
            place = Place(model, line.evaluator, line.span, rows, model.clock.rows)
        for problem in _guarded(place, _not_finite(place, part, part in may_be_infinite or isinstance(part, ir.Const))):
            if problem.code == "not-finite" and _is_in_a_choice(place.model, roots, part):
                problem = replace(problem, fix=_GUARD_THE_DATA)
            yield replace(problem, span=_line_holding(place.model, part) or problem.span)


def _is_in_a_choice(model: ir.Model, roots: list[ir.Expr], part: ir.Expr) -> bool:
    nodes = ir.nodes(*roots, *(one.value for one in model.definitions))
    choices = (node for node in nodes if isinstance(node, ir.Apply) and node.operation == "where")
    return part in ir.nodes(*(value for choice in choices if choice is not part for value in choice.operands[1:]))


def _not_finite(place: Place, part: ir.Expr, may_be_infinite: bool) -> Iterator[Problem]:
    value = place.evaluator(part)[0]
    if (wrong := np.isnan(value) if may_be_infinite else ~np.isfinite(value)).any():
        name = place.named(part)
        fix = "Look for a log or square root of 0 or less, a division by 0, or a gap in the data."
        yield from place.seen_from(part).report(
            wrong, value, "not-finite", name[0].upper() + name[1:], "it must be finite", fix
        )


def _line_holding(model: ir.Model, part: ir.Expr) -> Span | None:
    """The definition that `part` is, or a line other than an outcome's that it stands in."""
    if isinstance(part, ir.Ref) and isinstance(owner := model.owners[part.name], ir.Definition):
        return owner.span
    lines = [*model.definitions, *unconditional_parts(model)]
    return next((line.span for line in lines if part in ir.nodes(*line.expressions)), None)


def _argument_faults(place: Place, distribution: ir.Distribution) -> Iterator[Problem]:
    for plain in ir.families_of(distribution):
        family = plain.record
        for argument, expression in zip(family.arguments, plain.arguments, strict=True):
            if (value := place.known(expression)) is not None:
                subject = f"The {argument.name} of {family.name}, {place.named(expression)},"
                wrong = ~argument.range.holds(value) | ~argument.range.has_structure(value)
                why = f"it must be {argument.range.words}"
                if wrong.any():
                    own = place.seen_from(expression)
                    yield from own.report(wrong, value, "impossible-argument", subject, why, "Correct the data.")


def _value_faults(place: Place, outcome: ir.Outcome, distribution: ir.Distribution) -> Iterator[Problem]:
    given = place.model.observed(outcome)
    subject, value = f"`{outcome.name}`", on_scale_of_lines(outcome, given)
    present = ~np.isnan(given) & ~says_nothing(place.model, distribution, value)
    yield from _unnamed_categories(place, outcome, distribution)
    yield from _exits_before_entry(place, outcome, distribution)
    if interval_of(distribution):
        yield from _interval_faults(place, outcome, distribution)
        present = present & ~censored_sides(place.model, distribution)[0]
    if outcome.transform:
        link = LINKS[outcome.transform]
        why = f"`{outcome.transform}` needs it to be {link.domain.words}"
        yield from place.report(
            present & ~link.domain.holds(given), given, "outside-support", subject, why, _OTHER_FAMILY
        )
        yield from _infinite_densities(place, outcome, distribution, given)
    for allowed, why in _limits(place, distribution, value, outcome.first_category):
        yield from place.report(present & ~allowed, given, "outside-support", subject, why, _OTHER_FAMILY)


def _exits_before_entry(place: Place, outcome: ir.Outcome, distribution: ir.Distribution) -> Iterator[Problem]:
    """Rows of a censored and truncated line that were last seen before they were first seen."""
    if not (isinstance(distribution, ir.Censored) and isinstance(truncated := distribution.base, ir.Truncated)):
        return
    if truncated.lower is None or (entry := place.known(truncated.lower)) is None:
        return
    lower, upper = true_range(place.model, distribution, place.model.observed(outcome))
    last_seen = np.where(np.isfinite(upper), upper, lower)
    is_early = np.isfinite(last_seen) & (on_scale_of_lines(outcome, last_seen) < entry)
    if isinstance(truncated.lower, ir.Const):  # the family's own end, and no row's entry
        is_early = is_early & np.isfinite(upper)
    subject = f"The last finite end of `{outcome.name}`" if distribution.interval else f"`{outcome.name}`"
    why = f"it can't be before its entry, {place.named(truncated.lower) if entry.ndim else f'{entry:g}'}"
    fix = "Measure the entry and the exit from the same origin, and correct the data."
    yield from place.report(is_early, last_seen, "outside-support", subject, why, fix)


def _interval_faults(place: Place, outcome: ir.Outcome, censored: ir.Distribution) -> Iterator[Problem]:
    """Intervals that are backwards or hold no possible value, and recorded values that disagree with theirs."""
    model, name, given = place.model, outcome.name, place.model.observed(outcome)
    start, end = interval_of(censored)
    lower, upper = (np.broadcast_to(ir.known_value(model, bound), given.shape) for bound in (start, end))
    first, last = f"The interval's lower end, {place.named(start)},", f"The interval's upper end, {place.named(end)},"

    def report(wrong: Mask, values: NDArray, subject: str, why: str, fix: str) -> Iterator[Problem]:
        return place.report(wrong, values, "outside-support", subject, why, fix)

    fix = "Correct the data. For an open end, leave the cell empty."
    yield from report(lower > upper, lower, first, f"it can't be above the upper end, {place.named(end)}", fix)
    yield from report(lower == np.inf, lower, first, "no value is that high", fix)
    yield from report(upper == -np.inf, upper, last, "no value is that low", fix)
    for subject, bound, values in ((first, start, lower), (last, end, upper)):
        read = [model.data[column].values for column in model.ancestors(bound) if column in model.data]
        is_empty = np.any([np.isnan(column) for column in read if column.shape == given.shape], axis=0)
        yield from report(np.isnan(values) & ~is_empty, values, subject, "its data aren't empty", fix)
    fix = f"Give the outcome a name that is no column of the data, or correct `{name}`."
    has_end = np.isfinite(lower) | np.isfinite(upper)
    yield from report(
        (np.isnan(given) & has_end) | (given < lower) | (given > upper),
        given,
        f"`{name}`",
        "it must be within its interval",
        fix,
    )

    least, most = support_ends(model, censored)
    low, high = np.fmax(on_scale_of_lines(outcome, lower), least), np.fmin(on_scale_of_lines(outcome, upper), most)
    is_possible = (low < high) | ((low == high) & np.isin(low, point_masses(censored)))
    if all(plain.record.support.whole for plain in ir.families_of(censored)):
        is_possible = np.ceil(low) <= np.floor(high)
    is_impossible, why = ~is_possible & (lower != upper), f"`{name}` can take no value in that interval"
    yield from report(is_impossible & ~np.isfinite(upper), lower, first, why, _OTHER_FAMILY)
    yield from report(is_impossible, upper, last, why, _OTHER_FAMILY)


def _infinite_densities(
    place: Place, outcome: ir.Outcome, distribution: ir.Distribution, given: NDArray
) -> Iterator[Problem]:
    """Values at which the transform is infinitely steep, as a square root is at 0."""
    name, link = outcome.name, LINKS[outcome.transform or ""]
    left, right = censored_sides(place.model, distribution)
    with np.errstate(all="ignore"):
        wrong = np.isinf(link.log_slope(in_numpy, given) if link.log_slope else 0.0) & ~left & ~right
    wrong = wrong & ~np.isin(on_scale_of_lines(outcome, given), point_masses(distribution))
    why = f"`{outcome.transform}` is infinitely steep there, so `{name}` would have an infinite density"
    fix = (
        f"To model the transformed values as they are, write `z = {outcome.transform}({name})` and `z ~ ...`. "
        f"If 0 is a floor, use `Censored(..., left = {name} == 0)`."
    )
    yield from place.report(wrong, given, "outside-support", f"`{name}`", why, fix)


def _unnamed_categories(place: Place, outcome: ir.Outcome, distribution: ir.Distribution) -> Iterator[Problem]:
    levels = place.model.data[outcome.columns[0]].levels
    if levels and isinstance(distribution, ir.Plain) and distribution.record.categories is not None:
        count = _categories(place, distribution.record, distribution.arguments)
        if count != len(levels):
            message = f"`{outcome.name}` has {counted(len(levels), 'label')} ({listing(levels)}), but this has {count}."
            fix = "Give one category for each label. For labels that no row has, make the column a categorical."
            yield Problem("category-count", message, place.span, fix)


def _categories(place: Place, family: Family, arguments: tuple[ir.Expr, ...]) -> int:
    return ir.last_size(place.model, arguments[-1]) - (family.categories or 0)


def _limits(place: Place, distribution: ir.Distribution, value: NDArray, first: int) -> Iterator[tuple[Mask, str]]:
    """Which values each of a distribution's limits allows, with the limit in words."""
    match distribution:
        case ir.Plain(name, arguments):
            yield from _family_limits(place, distributions.FAMILIES[name], arguments, value, first)
        case ir.Truncated(base, lower, upper):
            yield from _limits(place, base, value, first)
            yield from _between(value, place.known(lower), place.known(upper), "the truncation's bound")
        case ir.Censored(base):
            yield from _limits(place, base, value, first)
            yield from _censoring_limits(place, distribution, value)
        case ir.Mixture(_, components):
            each = [
                [np.broadcast_to(ok, value.shape) for ok, _ in _limits(place, one, value, first)] for one in components
            ]
            yield np.any([np.all(limits, axis=0) for limits in each], axis=0), "no part of the mixture allows that"
        case _:
            yield np.isfinite(value), "it must be finite"


def _censoring_limits(place: Place, censored: ir.Censored, value: NDArray) -> Iterator[tuple[Mask, str]]:
    (left, right), (lower, upper) = censored_sides(place.model, censored), support_ends(place.model, censored)
    yield ~(left & right), "it can't be censored on both sides"
    families = [plain.record for plain in ir.families_of(censored)]
    if not any(family.support.whole for family in families):
        has_mass = np.isin(value, point_masses(censored))
        yield ~(left & (value <= lower)) | has_mass, "it is censored on the left, and no value can be lower"
        yield ~(right & (value >= upper)) | has_mass, "it is censored on the right, and no value can be higher"


def _family_limits(
    place: Place, family: Family, arguments: tuple[ir.Expr, ...], value: NDArray, first: int
) -> Iterator[tuple[Mask, str]]:
    if family.categories is not None:
        count = _categories(place, family, arguments)
        yield (
            np.isin(value, np.arange(count)),
            f"its categories are the whole numbers from {first} to {count - 1 + first}",
        )
        return
    words = family.support.words.replace("a whole number,", "whole numbers,")
    yield (
        family.support.holds(value),
        f"{family.name} needs {'' if words != family.support.words else 'it to be '}{words}",
    )
    yield family.support.has_structure(value), f"{family.name} needs each row to be {words}"
    lower, upper = (None if at is None else place.known(arguments[at]) for at in (family.lower, family.upper))
    if family.total is not None:
        if (total := place.known(arguments[family.total])) is not None:
            yield (value.sum(axis=-1) == total)[..., None], "the counts must add up to the number of trials"
    else:
        has_trials = family.support.whole and family.lower is None
        yield from _between(value, lower, upper, "its number of trials" if has_trials else f"{family.name}'s bound")


def _between(value: NDArray, lower: NDArray | None, upper: NDArray | None, limit: str) -> Iterator[tuple[Mask, str]]:
    for bound, beyond, side in ((lower, np.less, "below"), (upper, np.greater, "above")):
        if bound is not None:
            yield ~beyond(value, bound), f"it can't be {side} {limit}" + ("" if bound.ndim else f", {bound:g}")
