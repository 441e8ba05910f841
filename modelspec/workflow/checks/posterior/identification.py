"""Parameters that the data can't tell apart, or say nothing about."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from modelspec.library.operations import Array
from modelspec.messages import Finding
from modelspec.workflow.checks.posterior.beliefs import Belief
from modelspec.workflow.checks.roles import Roles, bounds_of
from modelspec.workflow.checks.words import line_of, names

INFLATION = 50  # how many times its variance would shrink if the others were known
PRIOR_BOUND = 0.1  # with this share of its variance left, it is the prior that holds a parameter in
UNCHANGED, UNMOVED = 0.85, 0.3  # the share of the prior's variance that is left, and the shift in prior sds
MOST_ELEMENTS = 150
ENOUGH_VALUES = 30  # from this many, a slope or an intercept should have learnt something


@dataclass(frozen=True, eq=False)
class _Element:
    belief: Belief
    position: int

    @property
    def name(self) -> str:
        return self.belief.elements[self.position]

    @property
    def values(self) -> Array:
        return self.belief.values[:, self.position]

    @property
    def held_by_prior(self) -> bool:
        return bool(self.belief.remaining[self.position] > PRIOR_BOUND)


def confounded(beliefs: list[Belief], roles: Roles) -> Iterator[tuple[Finding, set[str]]]:
    """Each with the parameters that it is about. Logs turn a product that is all the data know into a sum."""
    small_first = sorted(beliefs, key=lambda belief: belief.values.shape[1])
    elements = [_Element(belief, at) for belief in small_first for at in np.flatnonzero(belief.values.std(axis=0) > 0)]
    elements = elements[: min(MOST_ELEMENTS, len(beliefs[0].values) // 10)] if beliefs else []
    if len(elements) < 2:
        return
    draws, told = np.column_stack([element.values for element in elements]), set[str]()
    for view in (draws, np.log(abs(draws) + 1e-300)):
        for members in _ridges(view):
            group = [elements[at] for at in members]
            involved = {element.belief.name for element in group}
            if not involved & told and (finding := _verdict(group, roles)):
                told |= involved
                yield finding, involved


def _ridges(draws: Array) -> Iterator[list[int]]:
    """The sets of columns that have a combination far better known than any one of them."""
    correlation = np.nan_to_num(np.corrcoef(draws.T))
    precision = np.linalg.inv(correlation + 1e-10 * np.eye(len(correlation)))
    inflation, seen = np.diagonal(precision), set[int]()
    for first in np.argsort(-inflation):
        if inflation[first] > INFLATION and first not in seen:
            weights = abs(precision[first]) / inflation[first]
            members = np.flatnonzero((weights > 0.15) & (inflation > INFLATION / 10)).tolist()
            seen.update(members)
            yield from [members] if len(members) > 1 else []


def _verdict(group: list[_Element], roles: Roles) -> Finding | None:
    """An intercept and the slope of an uncentred predictor go together, and so do the slopes of x and x^2: no fault."""
    slopes = [element for element in group if roles.is_slope(element.belief.name)]
    others = [element for element in group if element not in slopes]
    columns = [frozenset(roles.columns(element.belief.name)) for element in slopes]
    held = sum(element.held_by_prior for element in group)
    listed, line = names([element.name for element in group], 5), group[0].belief.parameter.span.line
    opening = f"The data can't tell {listed} apart: they fix only a combination of them"
    if any(element.belief.parameter.dims for element in group):
        indexed = list(dict.fromkeys(element.belief.name for element in group))
        if held < 2 or len(indexed) < 2:
            return None
        message = (
            f"The data can't tell {names(indexed)} apart: one can rise as another falls, and only the priors stop them. "
            "Predictions and differences within each are sound, but don't read their values one by one."
        )
        return Finding("posterior-confounded", "note", message, line)
    unclear = [element for element in slopes if abs(element.values.mean()) < 3 * element.values.std()]
    separate = any(not first & second for first in columns for second in columns)
    if separate and (held > 1 or (unclear and _alike(slopes))):
        predictors = names(sorted(frozenset.union(*columns)))
        message = (
            f"{opening}, because {predictors} carry nearly the same information. Drop one of them, or combine them."
        )
        return Finding("posterior-confounded", "warning", message, line)
    if held and (
        len(others) > 1 or len(set(columns)) < len(columns) or any(roles.partners.get(one.belief.name) for one in group)
    ):
        return Finding(
            "posterior-confounded",
            "warning",
            f"{opening}, and the priors do the rest. Keep one, or fix the others at known values.",
            line,
        )
    if held and len(slopes) == 1:
        message = f"{opening}, so the prior on one also bears on the other. Centre {names(sorted(columns[0]))}."
        return Finding("posterior-confounded", "note", message, line)
    return None


def _alike(slopes: list[_Element]) -> bool:
    """Whether slopes trade off among themselves, and not just against the intercept."""
    return any(True for _ in _ridges(np.column_stack([element.values for element in slopes])))


def uninformed(belief: Belief, roles: Roles, observations: int) -> Iterator[Finding]:
    """A warning for a slope or an intercept that a fair amount of data left as it was."""
    same = (belief.remaining > UNCHANGED) & (abs(belief.scores.mean(axis=0)) < UNMOVED)
    if not same.any():
        return
    prior, columns = line_of(belief.model, belief.parameter.span), roles.columns(belief.name)
    elements = names([belief.name] if same.all() else [belief.elements[at] for at in np.flatnonzero(same)])
    serious = same.all() and observations >= ENOUGH_VALUES and bounds_of(belief.parameter)[0] == -np.inf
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
    yield Finding("posterior-uninformed", "warning" if serious else "note", message, belief.parameter.span.line)
