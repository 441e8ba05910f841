"""Parameters that the data can't tell apart, that they say nothing about, or that are too many for them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from modelspec import ir
from modelspec.checks.centring import centrings, is_uncentred
from modelspec.checks.posterior.prior_and_posterior import PriorAndPosterior
from modelspec.checks.posterior.prior_fixes import covering
from modelspec.checks.spec_edit import SpecEdit
from modelspec.checks.words import line_of
from modelspec.functions.operations import Array
from modelspec.ir import Pooled
from modelspec.ir.facts.parameter_roles import ParameterRoles
from modelspec.messages import Finding, Severity, names

INFLATED, VERY_INFLATED = 10, 50  # how many times a variance would shrink if the other parameters were known
PRIOR_BOUND = 0.1  # with this share of its variance left, it is the prior that holds a parameter in
UNCHANGED, UNMOVED = 0.85, 0.3  # the share of the prior's variance that is left, and the shift in prior sds
MOST_ELEMENTS, MOST_TERMS = 150, 10
FULL_TRADE = 0.95  # the correlation of two terms' levels: each has a tenth of its variance left, given the other
SOME_TRADE = 0.15  # well clear of Monte Carlo error, which is enough where one has learnt nothing
FEWEST_TO_OVERFIT = 5  # values: two points are rightly joined by a line
SATURATED, LEARNT = 0.8, 0.33  # parameters for each value: all of them, and those that the priors leave to the data
ROWS_FOR_A_SLOPE = 5
ENOUGH_VALUES = 30  # from this many, a slope or an intercept should have learnt something


@dataclass(frozen=True, eq=False)
class _Element:
    update: PriorAndPosterior
    position: int

    @property
    def name(self) -> str:
        return self.update.elements[self.position]

    @property
    def values(self) -> Array:
        return self.update.values[:, self.position]

    @property
    def held_by_prior(self) -> bool:
        return bool(self.update.remaining[self.position] > PRIOR_BOUND)


def confounded(
    updates: list[PriorAndPosterior], roles: ParameterRoles, pooled: Pooled
) -> Iterator[tuple[Finding, set[str]]]:
    """Each with the parameters that it is about. Logs turn a product that is all the data know into a sum."""
    small_first = sorted(updates, key=lambda update: update.values.shape[1])
    elements = [
        _Element(update, at) for update in small_first for at in np.flatnonzero(update.values.std(axis=0) > 0).tolist()
    ]
    elements = elements[: min(MOST_ELEMENTS, len(updates[0].values) // 10)] if updates else []
    if len(elements) < 2:
        return
    draws, told = np.column_stack([element.values for element in elements]), set[str]()
    for view in (draws, np.log(abs(draws) + 1e-300)):
        for members, inflation in _ridges(view):
            group = [elements[at] for at in members]
            involved = {element.update.name for element in group}
            if not involved & told and (finding := _verdict(group, inflation, roles, pooled)):
                told |= involved
                yield finding, involved
    for pair in _offsets(small_first, roles):
        if not (involved := {update.name for update in pair}) & told:
            told |= involved
            yield _offsetting(pair, roles), involved


def _ridges(draws: Array) -> Iterator[tuple[list[int], float]]:
    """The sets of columns that have a combination far better known than any one of them, and how far."""
    correlation = np.atleast_2d(np.nan_to_num(np.corrcoef(draws.T)))
    precision = np.linalg.inv(correlation + 1e-10 * np.eye(len(correlation)))
    inflation, seen = np.diagonal(precision), set[int]()
    for first in np.argsort(-inflation):
        if inflation[first] > INFLATED and first not in seen:
            weights = abs(precision[first]) / inflation[first]
            members = np.flatnonzero((weights > 0.15) & (inflation > INFLATED / 3)).tolist()
            seen.update(members)
            yield from [(members, float(inflation[first]))] if len(members) > 1 else []


def _verdict(group: list[_Element], inflation: float, roles: ParameterRoles, pooled: Pooled) -> Finding | None:
    updates = list(dict.fromkeys(element.update for element in group))
    if _swap_places(group, roles.model):
        reason = "the mixture's components swap places. Put them in order, as in `ordered[2]: m ~ Normal(0, 5)`."
        return _finding(group, "warning", reason)
    if not any(update.parameter.dims for update in updates):
        return _among_scalars(group, inflation, roles, pooled)
    if sum(element.held_by_prior for element in group) < 2 or len({update.shown for update in updates}) < 2:
        return None
    return _offsetting(updates, roles)


def _finding(group: list[_Element], severity: Severity, reason: str, *fixes: str | None) -> Finding:
    message = f"The data can't tell {names([element.name for element in group], 5)} apart: {reason}"
    return Finding("posterior-confounded", severity, message, group[0].update.parameter.span.line).with_fixes(*fixes)


def _offsetting(updates: list[PriorAndPosterior], roles: ParameterRoles) -> Finding:
    """Terms of a sum, some with an index, that can trade a constant."""
    message = (
        f"The data can't tell {names(dict.fromkeys(update.shown for update in updates))} apart: one can rise as "
        "another falls, held only by the priors. Predictions and differences within each are sound, but don't read "
        "their values one by one."
    )
    finding = Finding("posterior-confounded", "note", message, updates[0].parameter.span.line)
    last, edit = updates[-1].parameter, SpecEdit(roles.model)
    if not all(_is_plain_term(update, roles) for update in updates) or len(last.dims) != 1 or last.hidden:
        return finding
    arguments = edit.arguments(last.span) if ir.is_normal(last.prior) else {}
    if arguments.get("mean") != "0" or "sd" not in arguments:
        return finding
    prior = f"ZeroSumNormal({arguments['sd']})"
    finding = replace(finding, message=f"{message} To pin them down, give `{last.name}` the prior `{prior}`.")
    return finding.with_fixes(edit.set_prior(last.name, prior).text())


def _is_plain_term(update: PriorAndPosterior, roles: ParameterRoles) -> bool:
    return update.name in roles.summed - roles.scaled and not roles.is_slope(update.name)


def _offsets(updates: list[PriorAndPosterior], roles: ParameterRoles) -> Iterator[list[PriorAndPosterior]]:
    """Pairs of terms whose levels trade off, which shows with few rows or many labels too."""
    terms = [update for update in updates if _is_plain_term(update, roles)][:MOST_TERMS]
    for first, second in combinations(terms, 2):
        is_held = any((update.remaining > UNCHANGED).all() for update in (first, second))
        levels = [update.values.mean(axis=1) for update in (first, second)]
        if second.parameter.dims and abs(np.corrcoef(levels[0], levels[1])[0, 1]) > (
            SOME_TRADE if is_held else FULL_TRADE
        ):
            yield [first, second]


def _among_scalars(group: list[_Element], inflation: float, roles: ParameterRoles, pooled: Pooled) -> Finding | None:
    """An intercept and the slope of an uncentred predictor go together, and so do the slopes of x and x^2: no fault."""
    parameters, model = {element.update.name for element in group}, roles.model
    slopes = [element for element in group if roles.is_slope(element.update.name)]
    columns = [frozenset(roles.columns(element.update.name)) for element in slopes]
    held = sum(element.held_by_prior for element in group)

    def finding(severity: Severity, reason: str, *spare: _Element) -> Finding:
        fixes = (SpecEdit(model).drop_parameter(element.update.name).text() for element in spare[:-3:-1])
        return _finding(group, severity, f"they fix only a combination of them, {reason}", *fixes)

    unclear = any(abs(element.values.mean()) < 3 * element.values.std() for element in slopes)
    twins = _alike(slopes, INFLATED if held > 1 else VERY_INFLATED) if held > 1 or unclear else []
    twin_columns = [frozenset(roles.columns(element.update.name)) for element in twins]
    if any(not first & second for first, second in combinations(twin_columns, 2)):
        group, predictors = twins, names(sorted(frozenset.union(*twin_columns)))
        reason = f"because {predictors} carry nearly the same information. Drop one of them, or combine them."
        return finding("warning", reason, *twins)
    if not held:
        return None
    if not parameters <= roles.summed - roles.scaled:
        product = held > 1 and any(roles.partners[name] & parameters for name in parameters)
        advice = "and the priors do the rest. Fix one at a known value, or estimate the combination itself."
        return finding("warning", advice) if product or inflation > VERY_INFLATED else None
    intercepts = [element for element in group if element not in slopes]
    if repeated := intercepts if len(intercepts) > 1 else _same_predictor(slopes, roles):
        return finding("warning", "and the priors do the rest. Keep one of them, and drop the others.", *repeated)
    if not slopes or inflation <= VERY_INFLATED:
        return None
    if len(slopes) == 1 and all(np.ptp(model.data[column].values) == 0 for column in columns[0]):
        return finding(
            "warning", f"because {names(sorted(columns[0]))} is the same in every row. Drop its slope.", *slopes
        )
    uncentred = sorted(name for name in frozenset.union(*columns) if is_uncentred(model, ir.Data(name, rank=1)))
    if not uncentred:
        return None
    centred = [centring for centring in centrings(roles) if {centring.slope, centring.intercept} <= parameters]
    words, fix = (
        covering(roles, [intercepts[0].update], pooled, centred) if centred else (f"centre {names(uncentred)}", None)
    )
    return finding("note", f"so the prior on one also bears on the other. To part them, {words}.").with_fixes(fix)


def _same_predictor(slopes: list[_Element], roles: ParameterRoles) -> list[_Element]:
    """Two slopes whose predictors are one and the same, but for their units."""
    known = [slope for slope in slopes if roles.model.is_known(roles.multipliers[slope.update.name][0])]
    values = {slope: ir.known_value(roles.model, roles.multipliers[slope.update.name][0]).ravel() for slope in known}
    for (first, ours), (second, theirs) in combinations(values.items(), 2):
        if len(ours) == len(theirs) and abs(np.corrcoef(ours, theirs)[0, 1]) > 1 - 1e-9:
            return [first, second]
    return []


def _swap_places(group: list[_Element], model: ir.Model) -> bool:
    """Whether they belong to a mixture's components, and their draws leave a gap between two places."""
    cases = [case.distribution for outcome in model.outcomes for case in outcome.cases]
    parts = [part for one in cases if isinstance(one, ir.Mixture) for part in ir.expressions_of(one)]
    values = group[0].values
    middle = abs(values - (values.min() + values.max()) / 2) < np.ptp(values) / 10
    return group[0].update.name in model.ancestors(*parts) and bool(middle.mean() < 0.05)


def _alike(slopes: list[_Element], inflated: float) -> list[_Element]:
    """The slopes that trade off among themselves, and not just against the intercept."""
    ridges = _ridges(np.column_stack([element.values for element in slopes])) if len(slopes) > 1 else ()
    return next(([slopes[at] for at in members] for members, size in ridges if size > inflated), [])


def overfitted(updates: list[PriorAndPosterior], roles: ParameterRoles, observations: int) -> Finding | None:
    """A curve with about as many free parameters as there are measurements.

    A mean for each label is not counted where the spread is known, and counts are left alone: such tables are sound.
    """
    model = roles.model
    cases = [case.distribution for outcome in model.outcomes for case in outcome.cases]
    is_continuous = all(plain.record.is_continuous for case in cases for plain in ir.families_of(case))
    if observations < FEWEST_TO_OVERFIT or not is_continuous or len(model.outcomes) != 1:
        return None
    if sum(update.values.shape[1] for update in updates) < SATURATED * observations:
        return None
    means = [update for update in updates if not roles.is_scale(update.parameter) and update.name in roles.used]
    if len(means) == len(updates):
        means = [
            update for update in means if all(model.axes[dim].kind == "positions" for dim in update.parameter.dims)
        ]
    count = sum(update.values.shape[1] for update in means)
    learnt = sum(float((1 - np.nan_to_num(update.remaining)).sum()) for update in means)
    if count < SATURATED * observations or learnt < LEARNT * observations:
        return None
    outcome, edit = model.outcomes[0], SpecEdit(model)
    slopes = [update.name for update in means if roles.is_slope(update.name) and not update.parameter.dims]
    for slope in slopes[max(1, observations // ROWS_FOR_A_SLOPE) :]:
        edit.drop_parameter(slope)
    message = (
        f"The model is overfitted: `{outcome.name}` has {observations:,} values, and its mean has {count:,} free "
        "parameters. It can pass through the noise, and will predict new rows badly. Drop terms, or narrow the priors."
    )
    return Finding("posterior-overfitted", "warning", message, outcome.span.line).with_fixes(edit.text())


def uninformed(update: PriorAndPosterior, roles: ParameterRoles, observations: int) -> Iterator[Finding]:
    """A warning for a slope or an intercept that a fair amount of data left as it was."""
    same = (update.remaining > UNCHANGED) & (abs(update.scores.mean(axis=0)) < UNMOVED)
    same &= (abs(update.scores) < 0.5).mean(axis=0) > 0.1  # two modes can have the prior's mean and variance
    if not same.any() or update.name not in roles.used:
        return
    prior, columns = line_of(update.model, update.parameter.span), roles.columns(update.name)
    is_all_of_it = same.all() and not update.parameter.hidden
    elements = names([update.name] if is_all_of_it else [update.elements[at] for at in np.flatnonzero(same)])
    serious = same.all() and observations >= ENOUGH_VALUES and ir.bounds_of(update.parameter)[0] == -np.inf
    advice = "Don't report it as a finding of the data."
    if serious:
        advice = (
            f"Check that {names(columns)} varies enough for a prior that narrow."
            if columns
            else "Check that it affects the outcome, and that its prior isn't too narrow."
        )
    message = (
        f"The data say next to nothing about {elements}: the posterior is much the same as the prior {prior}. {advice}"
    )
    yield Finding("posterior-uninformed", "warning" if serious else "note", message, update.parameter.span.line)
