"""Ranking fits by their evidence."""

import math
from collections.abc import Mapping

import numpy as np
from scipy.special import softmax

from modelspec.evaluate.evidence.marginal_likelihood import Evidence, observed_outcomes
from modelspec.evaluate.scoring.comparability import require_alike
from modelspec.evaluate.scoring.comparison import CLEAR, Comparison
from modelspec.evaluate.scoring.observations import Observations, observations_of, quoted
from modelspec.inference.posterior import Posterior
from modelspec.messages import DataError, Finding, Problem

LARGEST_WRITTEN_OUT = 1e6  # a Bayes factor


def require_same_data(fits: Mapping[str, Posterior]) -> list[Finding]:
    """The evidence is of every outcome, so the fits must model the same ones. The notes say what wasn't checked."""
    columns = {
        name: sorted(column for outcome in observed_outcomes(fit.model) for column in outcome.columns)
        for name, fit in fits.items()
    }
    (first, ours), *others = columns.items()
    for second, theirs in others:
        if ours != theirs:
            message = (
                f"`{first}` gives the evidence for {quoted(ours)} and `{second}` for {quoted(theirs)}, "
                "so they can't be compared."
            )
            raise DataError(Problem("different-outcomes", message, fix="Give the same columns a `~` line in both."))
    model, by_rows = fits[first].model, dict[tuple[str, ...], list[str]]()
    for outcome in observed_outcomes(model):
        by_rows.setdefault(Observations(model, (outcome,), split_joint=True).dims, []).extend(outcome.columns)
    notes = []
    for together in by_rows.values():
        notes += require_alike({name: observations_of(fit.model, together) for name, fit in fits.items()})
    return list(dict.fromkeys(notes))


def ranked_by_evidence(found: Mapping[str, Evidence], notes: list[Finding]) -> Comparison:
    names = sorted(found, key=lambda name: -found[name].value)
    values, errors = np.array([(found[name].value, found[name].mcse) for name in names]).T
    columns = {
        "rank": np.arange(len(names)),
        "log_evidence": values,
        "mcse": errors,
        "log_bayes_factor": values - values[0],
        "bayes_factor": np.exp(values - values[0]),
        "probability": softmax(values),
    }
    frame = Comparison(columns, index=names)
    verdict = _verdict(names[0], names[1], values[0] - values[1], math.hypot(*errors[:2]))
    frame.attrs = {"outcome": found[names[0]].outcome, "notes": [*notes, verdict], "score": "evidence"}
    return frame


def _verdict(best: str, second: str, gap: float, error: float) -> Finding:
    factor = f"10^{gap / math.log(10):.0f}"
    if gap < math.log(LARGEST_WRITTEN_OUT):
        factor = f"{float(f'{math.exp(gap):.3g}'):,g}"
    message = f"The data are {factor} times as likely under `{best}` as under `{second}`"
    if gap < CLEAR * error:
        message += ", which is within the Monte Carlo error of 1"
    return Finding("compare-verdict", "note", f"{message}. A Bayes factor depends on how wide the priors are.")
