"""Parameters that the data can't tell apart, or say nothing about."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from modelspec import ir
from modelspec.checks.posterior.prior_and_posterior import PriorAndPosterior
from modelspec.checks.words import line_of
from modelspec.functions.operations import Array
from modelspec.ir.facts.parameter_roles import ParameterRoles
from modelspec.messages import Finding, Severity, names

INFLATED, VERY_INFLATED = 10, 50  # how many times a variance would shrink if the other parameters were known
PRIOR_BOUND = 0.1  # with this share of its variance left, it is the prior that holds a parameter in
UNCHANGED, UNMOVED = 0.85, 0.3  # the share of the prior's variance that is left, and the shift in prior sds
MOST_ELEMENTS = 150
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


def confounded(updates: list[PriorAndPosterior], roles: ParameterRoles) -> Iterator[tuple[Finding, set[str]]]:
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
            if not involved & told and (finding := _verdict(group, inflation, roles)):
                told |= involved
                yield finding, involved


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


def _verdict(group: list[_Element], inflation: float, roles: ParameterRoles) -> Finding | None:
    parameters = list(dict.fromkeys(element.update.shown for element in group))
    opening = f"The data can't tell {names([element.name for element in group], 5)} apart"
    severity: Severity = "warning"
    if _swap_places(group, roles.model):
        reason = "the mixture's components swap places. Put them in order, as in `ordered[2]: m ~ Normal(0, 5)`."
    elif any(element.update.parameter.dims for element in group):
        if sum(element.held_by_prior for element in group) < 2 or len(parameters) < 2:
            return None
        opening, severity = f"The data can't tell {names(parameters)} apart", "note"
        reason = (
            "one can rise as another falls, held only by the priors. Predictions and differences within each are "
            "sound, but don't read their values one by one."
        )
    elif found := _among_scalars(group, inflation, roles):
        severity, reason = found[0], f"they fix only a combination of them, {found[1]}"
    else:
        return None
    return Finding("posterior-confounded", severity, f"{opening}: {reason}", group[0].update.parameter.span.line)


def _among_scalars(group: list[_Element], inflation: float, roles: ParameterRoles) -> tuple[Severity, str] | None:
    """An intercept and the slope of an uncentred predictor go together, and so do the slopes of x and x^2: no fault."""
    parameters = {element.update.name for element in group}
    slopes = [element for element in group if roles.is_slope(element.update.name)]
    columns = [frozenset(roles.columns(element.update.name)) for element in slopes]
    held = sum(element.held_by_prior for element in group)
    unclear = any(abs(element.values.mean()) < 3 * element.values.std() for element in slopes)
    if any(not first & second for first in columns for second in columns) and (
        held > 1 or (unclear and _alike(slopes))
    ):
        predictors = names(sorted(frozenset.union(*columns)))
        return "warning", f"because {predictors} carry nearly the same information. Drop one of them, or combine them."
    if not held:
        return None
    if not parameters <= roles.summed - roles.scaled:
        product = held > 1 and any(roles.partners[name] & parameters for name in parameters)
        advice = "and the priors do the rest. Fix one at a known value, or estimate the combination itself."
        return ("warning", advice) if product or inflation > VERY_INFLATED else None
    if len(group) - len(slopes) > 1 or len(set(columns)) < len(columns):
        return "warning", "and the priors do the rest. Keep one of them, and drop the others."
    if len(slopes) != 1 or inflation <= VERY_INFLATED:
        return None
    if all(np.ptp(roles.model.data[column].values) == 0 for column in columns[0]):
        return "warning", f"because {names(sorted(columns[0]))} is the same in every row. Drop its slope."
    return "note", f"so the prior on one also bears on the other. Centre {names(sorted(columns[0]))}."


def _swap_places(group: list[_Element], model: ir.Model) -> bool:
    """Whether they belong to a mixture's components, and their draws leave a gap between two places."""
    cases = [case.distribution for outcome in model.outcomes for case in outcome.cases]
    parts = [part for one in cases if isinstance(one, ir.Mixture) for part in ir.expressions_of(one)]
    values = group[0].values
    middle = abs(values - (values.min() + values.max()) / 2) < np.ptp(values) / 10
    return group[0].update.name in model.ancestors(*parts) and bool(middle.mean() < 0.05)


def _alike(slopes: list[_Element]) -> bool:
    """Whether slopes trade off among themselves, and not just against the intercept."""
    return any(size > VERY_INFLATED for _, size in _ridges(np.column_stack([element.values for element in slopes])))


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
