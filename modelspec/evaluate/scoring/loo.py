"""Leave-one-out cross-validation, by Pareto-smoothed importance sampling."""

import math
from concurrent.futures import Executor

import numpy as np

from modelspec.evaluate.scoring.averages import Average, joined, log_mean
from modelspec.evaluate.scoring.observations import Choice, Index, Observations, observations_of, require_several
from modelspec.evaluate.scoring.refits import refit_without, unsound
from modelspec.evaluate.scoring.results import FEWEST_TO_SCORE, Loo, doubts, require_draws, shared_fields
from modelspec.evaluate.scoring.support_edges import at_edges
from modelspec.evaluate.scoring.terms import by_block
from modelspec.functions.operations import Array
from modelspec.inference.labelled_draws import shown_draws
from modelspec.inference.posterior import Posterior
from modelspec.messages import Finding, counted
from modelspec.stats import psis
from modelspec.stats.diagnostics import mean_ess

FEW = 10  # refits that are made without being asked for: as many as ten folds would take


def loo(posterior: Posterior, choice: Choice = None, most_refits: float = 0, executor: Executor | None = None) -> Loo:
    """Where importance sampling is unreliable for at most `most_refits` observations, each is fitted without.

    A few that set an end of the support are fitted without in any case, since their weights mean nothing.
    """
    observations = observations_of(posterior.model, choice)
    require_several(observations)
    draws = require_draws(posterior, "loo")
    (elpd_i, fitted_i, k), weights = _smoothed(posterior, observations)
    edges = at_edges(observations, posterior.pooled)
    k[edges] = np.inf
    good_k, notes = psis.reliable_k(draws), observations.notes()
    refitted, refits = np.flatnonzero(k > good_k), []
    if len(refitted) > most_refits:
        refitted = edges if len(edges) <= FEW else edges[:0]
    if len(refitted):
        refits = refit_without(posterior, observations, list(refitted[:, None]), posterior.seed, executor)
        density = joined([refit.density for refit in refits])
        elpd_i[refitted], k[refitted] = density.log, 0  # as ArviZ's `reloo` has it
        notes += [_refitted(observations, refitted, density), *unsound([refit.sound for refit in refits])]
        notes += doubts(observations, refitted, density)
    if len(doubtful := np.flatnonzero(k > good_k)):
        notes.append(_unreliable(observations, doubtful, good_k))
    by_chain = None if weights is None or refits else weights.reshape(*posterior.chains_and_draws, -1)
    return Loo(
        **shared_fields(observations, elpd_i, draws),
        p=float((fitted_i - elpd_i).sum()),
        warning=any(note.severity == "warning" for note in notes),
        good_k=good_k,
        pareto_k=observations.labelled(k, "pareto_k"),
        log_weights=None if by_chain is None else observations.labelled(by_chain, "log_weights"),
        notes=tuple(notes),
    )


def _smoothed(posterior: Posterior, observations: Observations) -> tuple[Array, Array | None]:
    """Each observation's score left out, its score left in and its Pareto k; and the log weights, if they are few."""
    r_eff = _relative_efficiency(posterior)

    def smooth(terms: Array) -> tuple[Array, Array | None]:
        possible = np.isfinite(terms).all(axis=1)  # a quadratic approximation can step outside the support
        terms = terms if possible.all() or not possible.any() else terms[possible]
        weights, k = psis.smooth(terms, r_eff)
        untold = np.flatnonzero(np.isnan(k))  # no tail can be fitted to weights that tie
        k[untold[np.exp(2 * weights[:, untold]).sum(axis=0) > 1 / min(FEWEST_TO_SCORE, len(possible) / 2)]] = np.inf
        figures = np.array([log_mean(weights + terms) + math.log(len(terms)), log_mean(terms), k])
        return figures, weights if len(terms) == len(possible) else None

    def score(terms: Array) -> tuple[Array, Array | None]:
        if terms.shape[1] == len(observations):
            return smooth(terms)
        figures = psis.scores(terms, r_eff)
        if (hard := np.isnan(figures).any(axis=0)).any():
            figures[:, hard] = smooth(terms[:, hard])[0]
        return figures, None

    blocks = by_block(observations, posterior.pooled, np.arange(len(observations)), score)
    return np.concatenate([figures for figures, _ in blocks], axis=1), blocks[0][1]


def _relative_efficiency(posterior: Posterior) -> float:
    chains, draws = posterior.chains_and_draws
    if chains == 1:
        return 1.0
    shown = [np.moveaxis(one.reshape(chains, draws, -1), -1, 0) for one in shown_draws(posterior).values()]
    sizes = mean_ess(np.concatenate(shown))
    return 1.0 if np.isnan(sizes).all() else float(np.nanmean(sizes)) / (chains * draws)


def _unreliable(observations: Observations, doubtful: Index, good_k: float) -> Finding:
    advice = "Use `.loo(refit=True)`, which fits the model again without each."
    if len(doubtful) > FEW:
        advice = "Use `.kfold()`, which does not rely on it."
    message = (
        f"The score is unreliable, and probably too high: importance sampling fails (Pareto k above {good_k:.2f}) for "
        f"{len(doubtful):,} of {counted(len(observations), 'observation')}, in {observations.rows_named(doubtful)}."
    )
    return Finding("score-unreliable", "warning", f"{message} {advice}")


def _refitted(observations: Observations, refitted: Index, density: Average) -> Finding:
    message = (
        f"Importance sampling was unreliable for {observations.rows_named(refitted)}: scored by refitting, "
        f"with a Monte Carlo error of {density.mcse:.2f}."
    )
    return Finding("score-refitted", "note", message)
