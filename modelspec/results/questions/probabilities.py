"""The probability and odds of a condition, after the data and before."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from modelspec.functions.operations import Array
from modelspec.inference.analytic.chances import chances
from modelspec.inference.posterior import Posterior
from modelspec.messages import Problem, SpecError
from modelspec.messages.numbers import rounded
from modelspec.predict import Groups
from modelspec.results.questions.before_data import prior_for
from modelspec.results.questions.prior_marginals import with_prior_marginals
from modelspec.results.questions.question import Figure, Question, ask
from modelspec.results.questions.wording import remarks, source
from modelspec.simulate import CannotSimulate
from modelspec.stats.diagnostics import monte_carlo_errors
from modelspec.stats.random_streams import generator
from modelspec.tables import Table

ENOUGH_PRIOR_DRAWS = 100  # on each side of a condition: its prior odds are then known to a tenth
FEWEST_PRIOR_DRAWS = 10  # with fewer, the odds could be out by a factor of two
MOST_PRIOR_BATCHES, MOST_PRIOR_NUMBERS = 50, 20_000_000  # about a second's search for a rare event


@dataclass(frozen=True, eq=False)
class _Chances:
    met: Array
    unmet: Array
    mcse: Array
    analytic: bool
    draws: float = math.inf  # how many it rests on

    @property
    def odds(self) -> Array:
        with np.errstate(divide="ignore"):
            return self.met / self.unmet

    def has_fewer(self, count: int) -> NDArray[np.bool_]:
        """Where fewer than `count` draws are on one side of the condition."""
        return np.minimum(self.met, self.unmet) < count / self.draws


class Probability:
    """Each figure is a number, or a Series if the condition has several values.

    A figure that is not `analytic` comes from draws, and `mcse` is its Monte Carlo error.
    `learnt` has the summaries of the fitted data that it uses, such as `mean(x)`. `notes` are printed under it.
    """

    def __init__(self, question: Question) -> None:
        self._question, self._after = question, _chances_of(question)
        self.text, self.analytic = question.text, self._after.analytic
        self.learnt, self.notes = dict(question.learnt), remarks(question)

    @property
    def value(self) -> Figure:
        return self._arrange(self._after.met)

    @property
    def odds(self) -> Figure:
        return self._arrange(self._after.odds)

    @property
    def mcse(self) -> Figure:
        return self._arrange(self._after.mcse)

    @property
    def prior(self) -> Figure | None:
        """The probability before the data. None where the prior gives none, and `why_no_prior` says why."""
        return None if isinstance(self._before, str) else self._arrange(self._before.met)

    @property
    def prior_mcse(self) -> Figure | None:
        """The Monte Carlo error of `prior`."""
        return None if isinstance(self._before, str) else self._arrange(self._before.mcse)

    @property
    def why_no_prior(self) -> str | None:
        return self._before if isinstance(self._before, str) else None

    @property
    def bayes_factor(self) -> Figure | None:
        """The posterior odds over the prior odds: the evidence for the condition, against its opposite.

        None, or NaN in a Series, where there is no prior probability or all the draws are on one side.
        """
        unseen = self._after.has_fewer(1) & (np.minimum(self._after.met, self._after.unmet) == 0)
        if isinstance(self._before, str) or unseen.all():
            return None
        with np.errstate(divide="ignore", invalid="ignore"):
            return self._arrange(np.where(unseen, np.nan, self._after.odds / self._before.odds))

    def __float__(self) -> float:
        return float(self.value)

    def __repr__(self) -> str:
        return "\n".join([self._answer(), *self.notes])

    def _answer(self) -> str:
        how = source(self._question, self.analytic)
        if len(self._after.met) > 1:
            table = pd.DataFrame({"probability": self.value, "odds": self.odds, "mcse": self.mcse})
            return f"P({self.text}) ({how})\n{table}"
        rarer = min(self._after.met[0], self._after.unmet[0])
        if rarer == 0 and self.mcse > 0:
            verdict = f"never met, so below {3 * self.mcse:.1g}" if self.value == 0 else "always met"
            return f"P({self.text}) = {self.value:g} ({how}: {verdict})"
        error = "" if self.analytic else f"; Monte Carlo error {self.mcse:.2g}"
        return f"P({self.text}) = {rounded(self.value, rarer)}, odds {self.odds:.4g} ({how}{error})"

    @cached_property
    def _before(self) -> _Chances | str:
        try:
            return _prior_chances(self._question)
        except CannotSimulate as error:
            return f"There is no prior probability, because {error.reason}."
        except SpecError as error:
            return f"There is no prior probability. Under the prior, {error.problems[0].message}"

    def _arrange(self, figures: Array) -> Figure:
        return self._question.elements.arrange(figures.tolist(), self.text)


def probability(
    posterior: Posterior, text: str, table: Table | None = None, new_groups: bool = False, groups: Groups = "fitted"
) -> Probability:
    question = ask(posterior, text, table, new_groups, groups)
    if not question.is_condition:
        message = f"`{question.text}` is a quantity, not a condition, so it has no one probability."
        fix = f"Compare it with something, as in `{question.text} > 0`, or ask `estimate` for its value."
        raise SpecError(Problem("not-a-condition", message, question.definition.span, fix), text)
    return Probability(question)


def _prior_chances(question: Question) -> _Chances | str:
    """Batches of prior draws are added while an event is rare. One that stays too rare gets no figure."""
    width = math.prod(question.model.shape(question.dims))
    prior = prior_for(question.posterior, question.name, width)
    batches = [found := _chances_of(replace(question, posterior=with_prior_marginals(prior)))]
    numbers = sum(value.size for value in prior.values.values()) + width * found.draws
    most = min(MOST_PRIOR_BATCHES, MOST_PRIOR_NUMBERS / numbers)
    while found.has_fewer(ENOUGH_PRIOR_DRAWS).any() and len(batches) < most:
        seed = int(generator(question.posterior.seed, f"prior batch {len(batches)}").integers(2**31))
        prior = prior_for(replace(question.posterior, seed=seed), question.name, width)
        batches.append(_chances_of(replace(question, posterior=prior)))
        found = _pooled(batches)
    rare = found.has_fewer(FEWEST_PRIOR_DRAWS)
    if rare.all():
        side = "meet the condition" if found.met[0] < 0.5 else "fail the condition"
        return (
            f"There is no prior probability, because fewer than {FEWEST_PRIOR_DRAWS} "
            f"of {found.draws:,.0f} draws from the prior {side}."
        )
    met, unmet, mcse = np.where(rare, np.nan, [found.met, found.unmet, found.mcse])
    return replace(found, met=met, unmet=unmet, mcse=mcse)


def _pooled(batches: list[_Chances]) -> _Chances:
    """Batches of one size as one."""
    met = np.mean([batch.met for batch in batches], axis=0)
    draws = sum(batch.draws for batch in batches)
    return _Chances(met, 1 - met, np.sqrt(met * (1 - met) / draws), analytic=False, draws=draws)


def _chances_of(question: Question) -> _Chances:
    if pairs := question.in_closed_form(chances):
        met, unmet = np.array(pairs).T
        return _Chances(met / (met + unmet), unmet / (met + unmet), np.zeros(len(met)), analytic=True)
    draws = question.draws()
    question.require_defined(draws)
    shares = draws.mean(axis=-1)
    met = shares.mean(axis=(1, 2))
    errors = monte_carlo_errors(shares, independent=not question.posterior.method.has_chains)[:, 0]
    if question.is_settled:
        return _Chances(met, 1 - met, errors, analytic=False)
    count = shares[0].size
    errors = np.where(met % 1 == 0, 1 / count, errors)  # what no draw shows may still happen once in that many
    return _Chances(met, 1 - met, errors, analytic=False, draws=count)
