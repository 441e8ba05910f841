"""The probability and odds of a condition, after the data and before."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from modelspec import ir
from modelspec.library.operations import COMPARISONS, Array
from modelspec.messages import Problem, SpecError
from modelspec.tables import Table
from modelspec.workflow.analytic.chances import chances
from modelspec.workflow.posterior import Posterior
from modelspec.workflow.queries.before_data import prior_for
from modelspec.workflow.queries.question import Figure, Question, ask
from modelspec.workflow.queries.wording import rounded, source
from modelspec.workflow.simulation import CannotSimulate
from modelspec.workflow.summary.diagnostics import monte_carlo_errors


@dataclass(frozen=True, eq=False)
class _Chances:
    met: Array
    unmet: Array
    mcse: Array
    analytic: bool

    @property
    def odds(self) -> Array:
        with np.errstate(divide="ignore"):
            return self.met / self.unmet


class Probability:
    """Each figure is a number, or a Series if the condition has several values.

    A figure that is not `analytic` comes from draws, and `mcse` is its Monte Carlo error.
    """

    def __init__(self, question: Question) -> None:
        self._question, self._after = question, _chances_of(question)
        self.text, self.analytic = question.text, self._after.analytic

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
    def why_no_prior(self) -> str | None:
        return self._before if isinstance(self._before, str) else None

    @property
    def bayes_factor(self) -> Figure | None:
        """The posterior odds over the prior odds: the evidence for the condition, against its opposite."""
        if isinstance(self._before, str):
            return None
        with np.errstate(divide="ignore", invalid="ignore"):
            return self._arrange(self._after.odds / self._before.odds)

    def __float__(self) -> float:
        return float(self.value)

    def __repr__(self) -> str:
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
        question = self._question
        try:
            prior = prior_for(question.posterior, question.name, math.prod(question.model.shape(question.dims)))
            return _chances_of(replace(question, posterior=prior))
        except CannotSimulate as error:
            return f"There is no prior probability, because {error.reason}."
        except SpecError as error:
            return f"There is no prior probability. Under the prior, {error.problems[0].message}"

    def _arrange(self, figures: Array) -> Figure:
        return self._question.arrange(figures.tolist())


def probability(posterior: Posterior, text: str, table: Table | None = None, new_groups: bool = False) -> Probability:
    question = ask(posterior, text, table, new_groups)
    if not question.is_condition:
        message = f"`{question.text}` is a quantity, not a condition, so it has no one probability."
        fix = f"Compare it with something, as in `{question.text} > 0`, or ask `estimate` for its value."
        raise SpecError(Problem("not-a-condition", message, question.definition.span, fix), text)
    return Probability(question.with_value(ir.fold(question.definition.value, _keeping_gaps)))


def _keeping_gaps(node: ir.Expr, operands: list[ir.Expr]) -> ir.Expr:
    """A comparison with something that has no value has none, where NumPy would call it false."""
    if isinstance(node, ir.Apply) and node.operation in COMPARISONS:
        gap = node.operands[0] - node.operands[1]
        return ir.apply("where", ir.apply("is_missing", gap), gap, node)
    joins = isinstance(node, ir.Apply) and node.operation in ("minimum", "maximum")
    return node.with_operands(tuple(operands)) if joins else node


def _chances_of(question: Question) -> _Chances:
    if pairs := question.in_closed_form(chances):
        met, unmet = np.array(pairs).T
        return _Chances(met / (met + unmet), unmet / (met + unmet), np.zeros(len(met)), analytic=True)
    draws = question.draws()
    question.require_defined(draws)
    shares = draws.mean(axis=-1)
    met = shares.mean(axis=(1, 2))
    errors = monte_carlo_errors(shares, independent=question.posterior.method != "nuts")[:, 0]
    # What no draw shows may still happen about once in that many.
    return _Chances(
        met, 1 - met, np.where((met % 1 == 0) & (not question.is_settled), 1 / shares[0].size, errors), analytic=False
    )
