"""The least work that integrates out a row's random inputs, chosen from a trial on a few draws."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from modelspec.functions.operations import Array
from modelspec.inference.posterior import Posterior
from modelspec.predict import SomeDraws
from modelspec.predict.integration import Quadrature, RandomInput, Rule, Strata, TooManyTerms

TRIAL_DRAWS = 64  # they give the posterior's sd to a tenth
ORDERS = (1, 2, 3, 5, 8, 12, 20, 32, 48)
NEGLIGIBLE = 0.002  # of the posterior's sd: a tenth of the Monte Carlo error of its mean
TOLERABLE = 0.1  # noise of this much of the posterior's sd widens it by 0.5%
MOST_CELLS = 1e9  # rows by draws by runs: under a minute
FEWEST_RUNS, MOST_RUNS = 32, 1024  # that may be used, however many or few the rows are
FEWEST_UNITS = 256  # rows by strata, so that a trial doesn't miss an uncommon event
MOST_TERMS = 300  # of a count: past them, plain draws are quicker than a sum


@dataclass(frozen=True)
class Choice:
    """`error` is what the rule leaves in a draw, as a share of the posterior's sd."""

    rule: Rule
    error: float = 0.0


def trial_draws(posterior: Posterior) -> SomeDraws:
    total = math.prod(posterior.chains_and_draws)
    kept = np.arange(0, total, max(1, total // TRIAL_DRAWS))
    pooled = {name: values[kept] for name, values in posterior.pooled.items()}
    return SomeDraws(posterior.model, pooled, (1, len(kept)), posterior.seed)


def choose_rule(
    trial: Callable[[Rule], Array], inputs: Sequence[RandomInput], by_quadrature: bool, rows: int, cells: int
) -> Choice:
    """`trial` gives the answer as (draws, ...) on a few draws. One run of the model on all of them has `cells`."""
    most_runs = int(np.clip(MOST_CELLS / cells, FEWEST_RUNS, MOST_RUNS))
    dimensions = sum(entry.size for entry in inputs if not entry.is_whole)
    best = Choice(Quadrature(1), math.inf)
    if by_quadrature:
        orders = [order for order in ORDERS if order**dimensions <= most_runs]
        try:
            rules = [Quadrature(order, MOST_TERMS) for order in orders]
            position, error = _first_settled(map(trial, rules), NEGLIGIBLE)
            best = Choice(Quadrature(orders[position]), error)
        except TooManyTerms:
            pass
    if best.error <= TOLERABLE:
        return best
    counts = [2**power for power in range(2, most_runs.bit_length())]
    counts = [count for count in counts if count * rows >= FEWEST_UNITS or count >= counts[-2]]
    position, error = _first_settled((trial(Strata(count)) for count in counts), TOLERABLE)
    return min(Choice(Strata(counts[position]), error), best, key=lambda choice: choice.error)


def _first_settled(answers: Iterable[Array], tolerance: float) -> tuple[int, float]:
    """The position of the first answer that the next one confirms, or else of the last; and their gap in sds."""
    earlier, position, error = None, 0, math.inf
    for position, answer in enumerate(answers):
        if earlier is not None:
            with np.errstate(all="ignore"):
                rounding = 1e-9 * np.abs(answer).max() + np.finfo(float).tiny  # for an answer that doesn't vary
                gaps = np.sqrt(((answer - earlier) ** 2).mean(axis=0)) / (answer.std(axis=0) + rounding)
            error = float(gaps.max())
            if not error > tolerance:  # an answer with no value is refused later
                return position - 1, float(np.nan_to_num(error))
        earlier = answer
    return position, error
