"""The widely applicable information criterion (Watanabe, 2010), in the form of Vehtari, Gelman and Gabry (2017)."""

import math

import numpy as np

from modelspec.evaluate.scoring.averages import log_mean
from modelspec.evaluate.scoring.observations import Choice, Index, Observations, observations_of, require_several
from modelspec.evaluate.scoring.results import Waic, require_draws, shared_fields
from modelspec.evaluate.scoring.support_edges import at_edges
from modelspec.evaluate.scoring.terms import by_block
from modelspec.functions.operations import Array
from modelspec.inference.posterior import Posterior
from modelspec.messages import Finding, counted

LARGEST_PENALTY = 0.4  # above which Vehtari, Gelman and Gabry found WAIC unreliable


def waic(posterior: Posterior, choice: Choice = None) -> Waic:
    """Each observation's log mean density, less a penalty: the variance of its log density over the draws."""
    observations = observations_of(posterior.model, choice)
    require_several(observations)
    draws = require_draws(posterior, "waic")
    blocks = by_block(observations, posterior.pooled, np.arange(len(observations)), _fitted_and_penalty)
    fitted, penalty = np.concatenate(blocks, axis=1)
    notes = observations.notes()
    if len(influential := np.flatnonzero(penalty > LARGEST_PENALTY)):
        notes.append(_unreliable(observations, influential, f"the penalty is above {LARGEST_PENALTY}"))
    if len(edges := at_edges(observations, posterior.pooled)):
        notes.append(_unreliable(observations, edges, "the value sets an end of the posterior's support"))
    return Waic(
        **shared_fields(observations, fitted - penalty, draws),
        p=float(penalty.sum()),
        penalty=observations.labelled(penalty, "penalty"),
        warning=any(note.severity == "warning" for note in notes),
        good_k=None,
        notes=tuple(notes),
    )


def _fitted_and_penalty(terms: Array) -> Array:
    """A quadratic approximation can step outside the support. Such draws are left out, as they are by `loo`."""
    possible = np.isfinite(terms)
    if possible.all():
        return np.array([log_mean(terms), terms.var(axis=0, ddof=1)])
    counts = possible.sum(axis=0)
    fitted = log_mean(terms) + np.log(len(terms) / np.maximum(counts, 1))
    return np.array([fitted, np.ma.masked_invalid(terms).var(axis=0, ddof=1).filled(math.inf)])


def _unreliable(observations: Observations, doubtful: Index, reason: str) -> Finding:
    message = (
        f"WAIC is unreliable, and its elpd probably too high: {reason} for {len(doubtful):,} of "
        f"{counted(len(observations), 'observation')}, in {observations.rows_named(doubtful)}. Use `.loo()`."
    )
    return Finding("score-unreliable", "warning", message)
