"""A group whose data put it far outside the distribution that it shares with the others."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri, stdtr

from modelspec import ir
from modelspec.checks.posterior.significance import LEVEL
from modelspec.checks.spec_edit import SpecEdit
from modelspec.checks.subsets import thinned
from modelspec.checks.words import line_of
from modelspec.inference.labelled_draws import element_names
from modelspec.ir import Pooled
from modelspec.ir.facts.group_effects import group_effects
from modelspec.messages import Finding, names
from modelspec.simulate.freezing import distribution_cdf

FEWEST_GROUPS = 5  # with fewer, the others say too little about their spread
DRAWS, MOST_CELLS = 200, 200_000
MOST_OUTLYING = 3  # sought together, since one can hide another
HEAVY_TAILS = 3  # degrees of freedom: the fewest with a variance


def outlying_groups(model: ir.Model, pooled: Pooled) -> Iterator[Finding]:
    """Under a sound model, a draw's effects have independent standard normal scores in that draw's hierarchy.

    An outlier widens the hierarchy, so each score is measured against the spread of the others.
    """
    for effects in group_effects(model):
        prior = effects.prior
        if effects.hidden or len(effects.dims) != 1 or not isinstance(prior, ir.Plain):
            continue
        (count,) = model.shape(effects.dims)
        if count < FEWEST_GROUPS or prior.record.rank or not prior.record.is_continuous:
            continue
        some = thinned(pooled, min(DRAWS, max(20, MOST_CELLS // count)))
        scores = ndtri(distribution_cdf(prior, ir.Evaluator(model, some), some[effects.name]).clip(1e-300, 1 - 1e-16))
        if outlying := _outlying(scores):
            yield _finding(model, effects, outlying)


def _outlying(scores: np.ndarray) -> list[int]:
    """Rosner's (1983) way: the farthest are set aside in turn, and one that stands out counts with those before."""
    count = scores.shape[1]
    order = np.argsort(-abs(scores.mean(axis=0) - np.median(scores)))
    most = int(np.clip(count // 8, 1, MOST_OUTLYING))
    for taken in range(most, 0, -1):
        others = scores[:, order[taken:]]
        size = others.shape[1]
        distance = (scores[:, order[taken - 1]] - others.mean(axis=1)) / others.std(axis=1, ddof=1)
        chance = 2 * stdtr(size - 1, -abs(np.median(distance)) / np.sqrt(1 + 1 / size))
        if chance * (size + 1) * most < LEVEL:
            return order[:taken].tolist()
    return []


def _finding(model: ir.Model, effects: ir.Parameter, outlying: list[int]) -> Finding:
    elements = element_names(model, effects.name)
    subject = "it" if len(outlying) == 1 else "them"
    message = (
        f"The data put {names([elements[at] for at in outlying])} far outside the spread of the other groups, which "
        f"{line_of(model, effects.span)} can allow only by widening for all. Check what is special about {subject}"
    )
    edit = SpecEdit(model)
    arguments = edit.arguments(effects.span) if ir.is_normal(effects.prior) else {}
    if arguments.keys() != {"mean", "sd"}:
        return Finding("posterior-group-conflict", "warning", f"{message}.", effects.span.line)
    heavier = f"StudentT({HEAVY_TAILS}, {arguments['mean']}, {arguments['sd']})"
    finding = Finding("posterior-group-conflict", "warning", f"{message}, or try `{heavier}`.", effects.span.line)
    return finding.with_fixes(edit.set_distribution(effects.span, heavier).text())
