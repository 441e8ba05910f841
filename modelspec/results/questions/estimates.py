"""Point estimates, their error, and credible regions."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from modelspec.inference.analytic.chances import chances
from modelspec.inference.analytic.marginals import Listed, Marginal, marginal_of
from modelspec.inference.analytic.reduction import Reduced
from modelspec.inference.posterior import Posterior
from modelspec.messages.numbers import rounded
from modelspec.results.questions.question import Figure, Question, ask
from modelspec.results.questions.sampled import Sampled, SampledAngle
from modelspec.results.questions.wording import remarks, source
from modelspec.stats import intervals
from modelspec.stats.diagnostics import monte_carlo_errors
from modelspec.tables import Table


class Estimate:
    """The posterior of an expression. Each figure is a number, or a Series if the expression has several values.

    Figures that are not `analytic` come from draws, and `mcse` is then the Monte Carlo error of the mean.
    `learnt` has the summaries of the fitted data that it uses, such as `mean(x)`. `notes` are printed under it.
    """

    def __init__(self, question: Question, marginals: Sequence[Marginal], analytic: bool) -> None:
        self._question, self._marginals = question, marginals
        self.text, self.analytic = question.text, analytic
        self.learnt, self.notes = dict(question.learnt), remarks(question)

    @property
    def mean(self) -> Figure:
        """The estimate with the least squared error."""
        return self._each(lambda marginal: marginal.mean)

    @property
    def median(self) -> Figure:
        """The estimate with the least absolute error."""
        return self._each(lambda marginal: marginal.quantile(0.5))

    @property
    def mode(self) -> Figure:
        """The most probable value. From draws it is the top of a smoothed density, and the least precise figure."""
        return self._each(lambda marginal: marginal.mode)

    @property
    def sd(self) -> Figure:
        return self._each(lambda marginal: marginal.sd)

    @property
    def precision(self) -> Figure:
        """1 / variance."""
        return self._each(lambda marginal: marginal.sd**-2 if marginal.sd else np.inf)

    @property
    def mcse(self) -> Figure:
        return self._each(lambda marginal: marginal.mcse)

    def mse(self, at: Figure | None = None) -> Figure:
        """The mean squared error of the estimate `at`, which is by default the mean."""
        if at is None:
            return self.sd**2
        error: Any = self.mean - at
        if circle := self._question.circle:
            error = circle.nearest(error, 0)
        return self.sd**2 + error**2

    def eti(self, prob: float = 0.89) -> tuple[Figure, Figure]:
        """The equal-tailed interval, as (lower, upper)."""
        intervals.require_probability(prob, "prob")
        lower, upper = zip(*(marginal.eti(prob) for marginal in self._marginals), strict=True)
        return self._question.arrange(lower), self._question.arrange(upper)

    def hpd(self, prob: float = 0.89) -> intervals.Region | pd.Series:
        """The region of highest posterior density, as a list of (lower, upper): several, for several modes."""
        intervals.require_probability(prob, "prob")
        return self._each(lambda marginal: marginal.hpd(prob))

    def __repr__(self) -> str:
        return "\n".join([self._answer(), *self.notes])

    def _answer(self) -> str:
        how = source(self._question, self.analytic)
        lower, upper = self.eti()
        if len(self._marginals) > 1:
            table = pd.DataFrame({"mean": self.mean, "sd": self.sd, "eti89_lb": lower, "eti89_ub": upper})
            return f"{self.text} ({how})\n{table}"
        mean, low, high = (rounded(figure, self.sd) for figure in (self.mean, lower, upper))
        error = "" if self.analytic else f"; Monte Carlo error of the mean {self.mcse:.2g}"
        return f"{self.text}: mean {mean}, sd {self.sd:.4g}, 89% equal-tailed interval {low} to {high} ({how}{error})"

    def _each(self, figure: Callable[[Marginal], Any]) -> Any:
        return self._question.arrange([figure(marginal) for marginal in self._marginals])


def estimate(posterior: Posterior, text: str, table: Table | None = None, new_groups: bool = False) -> Estimate:
    question = ask(posterior, text, table, new_groups)
    if marginals := question.in_closed_form(_zero_or_one if question.is_condition else marginal_of):
        return Estimate(question, marginals, analytic=True)
    draws = question.draws()
    question.require_defined(draws)
    circle = question.circle
    with np.errstate(all="ignore"):
        if circle:
            draws = circle.unwrapped(draws.reshape(len(draws), -1)).reshape(draws.shape)
        errors = monte_carlo_errors(draws.mean(axis=-1), independent=not posterior.method.has_chains)[:, 0]
    sampled = partial(SampledAngle, circle=circle) if circle else Sampled
    return Estimate(question, [sampled(*pair) for pair in zip(draws, errors.tolist(), strict=True)], analytic=False)


def _zero_or_one(reduced: Reduced) -> Marginal | None:
    found = chances(reduced)
    return Listed(np.array([1.0, 0.0]), np.array(found)) if found else None
