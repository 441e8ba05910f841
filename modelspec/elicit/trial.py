"""Trying out numbers for the holes, always on the same random numbers so that results can be compared."""

from collections.abc import Mapping
from functools import cache

import numpy as np

from modelspec import ir
from modelspec.elicit.holes import Numbers, OpenPrior
from modelspec.elicit.intervals import Interval, Matcher
from modelspec.functions.operations import Array
from modelspec.ir import Pooled
from modelspec.ir.editing import with_values
from modelspec.simulate import CannotSimulate, draw_prior, row_sample, share_met, simulate_outcomes
from modelspec.simulate.outcomes import outcome_mean
from modelspec.stats.random_streams import generator

type Choice = Mapping[OpenPrior, Interval]

AIM = 0.98
LEAST_SHARE = 0.95  # the prior check fails below it


class Trial:
    def __init__(self, model: ir.Model, priors: list[OpenPrior], seed: int, draws: int, rows: int) -> None:
        axis, index = row_sample(model, rows, generator(seed, "rows"))
        self.model = ir.take_rows(model, axis, index) if axis else model
        self.priors, self.seed = priors, seed
        self.draws = draws if any(one.kind == "rows" and one.size > 10 for one in model.axes.values()) else 4 * draws
        self.matchers = {prior: Matcher(self.model, prior) for prior in priors}
        self._numbers = cache(lambda prior, interval: self.matchers[prior].numbers(interval))
        self.read = [self.reach(one.condition) for one in model.expectations]
        columns = {column for outcome in model.outcomes for column in outcome.columns}
        self.on_outcomes = np.array([not columns.isdisjoint(read) for read in self.read], bool)

    def reach(self, expression: ir.Expr) -> set[str]:
        return self.model.ancestors(expression, through=(ir.Definition, ir.Parameter, ir.Outcome))

    def numbers(self, choice: Choice) -> Numbers:
        return {name: value for prior in self.priors for name, value in self._numbers(prior, choice[prior]).items()}

    def shares(self, choice: Choice) -> Array:
        """The share of draws that meet each expectation."""
        return self.shares_of(self.numbers(choice))

    def shares_of(self, numbers: Numbers) -> Array:
        model, pooled = self._parameters(numbers, self.draws)
        if self.on_outcomes.any():
            try:
                pooled |= simulate_outcomes(model, pooled, generator(self.seed, "prior predictive"))
            except CannotSimulate as error:
                raise error.as_mistake(model, "Put the expectations on parameters or definitions.") from None
        return np.array([share_met(model, one, pooled) for one in model.expectations])

    def typical(self, choice: Choice, quantity: ir.Expr) -> Array:
        """The median of each element of `quantity`, with outcomes at their means, or simulated where they have none."""
        model, pooled = self._parameters(self.numbers(choice), 101)
        evaluator, read = ir.Evaluator(model, pooled), self.reach(quantity)
        for outcome in [one for one in model.outcomes if not read.isdisjoint(one.columns)]:
            means = outcome_mean(outcome, evaluator)
            if all(np.isnan(value).all() for value in means.values()):
                means = simulate_outcomes(model, pooled, generator(self.seed, "prior predictive"))
            evaluator.values |= {column: means[column] for column in outcome.columns}
        return np.sort(evaluator(quantity), axis=0).take(50, axis=0, mode="clip").ravel()

    def _parameters(self, numbers: Numbers, draws: int) -> tuple[ir.Model, Pooled]:
        model = with_values(self.model, numbers)
        try:
            return model, draw_prior(model, draws, generator(self.seed, "prior"))
        except CannotSimulate as error:
            raise error.as_mistake(
                model, "Give every parameter a proper prior, with `?` where you are unsure."
            ) from None
