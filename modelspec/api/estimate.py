"""What `estimate`, `average`, `contrast` and `r2` return."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from modelspec.inference.analytic.marginals import Marginal
from modelspec.messages.numbers import rounded
from modelspec.results.questions import Estimated
from modelspec.results.questions.question import Figure
from modelspec.stats import intervals

if TYPE_CHECKING:
    import matplotlib.figure
    import xarray as xr


class Estimate:
    """The posterior of a quantity. Each figure is a number, or a Series if the quantity has several values.

    Figures that are not `analytic` come from draws, and `mcse` is then the Monte Carlo error of the mean.
    `learnt` has the summaries of the fitted data that it uses, such as `mean(x)`. `notes` are printed under it.
    """

    def __init__(self, found: Estimated) -> None:
        self._found, self.text, self.analytic = found, found.text, found.analytic
        self.learnt, self.notes = dict(found.learnt), list(found.notes)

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
        if any(self._found.circles):
            pairs = zip(np.ravel(error), self._found.circles, strict=True)
            error = self._arrange([float(circle.nearest(gap, 0) if circle else gap) for gap, circle in pairs])
        return self.sd**2 + error**2

    def eti(self, prob: float = 0.89) -> tuple[Figure, Figure]:
        """The equal-tailed interval, as (lower, upper)."""
        intervals.require_probability(prob, "prob")
        lower, upper = zip(*(marginal.eti(prob) for marginal in self._found.marginals), strict=True)
        return self._arrange(lower), self._arrange(upper)

    def hpd(self, prob: float = 0.89) -> intervals.Region | pd.Series:
        """The region of highest posterior density, as a list of (lower, upper): several, for several modes."""
        intervals.require_probability(prob, "prob")
        return self._each(lambda marginal: marginal.hpd(prob))

    @cached_property
    def draws(self) -> "xr.DataArray":
        """By chain and draw, in step with the fit's own, and by label if there are several values."""
        return self._found.elements.labelled(self._found.draws(), self.text)

    def summary(self, ci_prob: float = 0.89) -> pd.DataFrame:
        """A row for each value: its labels, `mean`, `sd`, the equal-tailed interval, and `p_positive`.

        Args:
            ci_prob: The probability in each interval.

        Example:
            >>> fit = ms.fit("heads ~ Binomial(10, p); p ~ Beta(1, 1)", {"heads": 7})
            >>> list(fit.estimate("p - 0.5").summary(0.95).columns)
            ['quantity', 'mean', 'sd', 'eti95_lb', 'eti95_ub', 'p_positive']
        """
        intervals.require_probability(ci_prob, "ci_prob")
        lower, upper = self.eti(ci_prob)
        interval = f"eti{100 * ci_prob:g}"
        figures = {"mean": self.mean, "sd": self.sd, f"{interval}_lb": lower, f"{interval}_ub": upper}
        columns: dict[str, Any] = {name: np.ravel(values) for name, values in figures.items()}
        columns["p_positive"] = self._found.positive()
        elements = self._found.elements
        labels = dict(zip(elements.apart_from(list(columns)), zip(*elements.labels, strict=True), strict=True))
        return pd.DataFrame((labels or {"quantity": (self.text,)}) | columns)

    def plot(self, ci_prob: float = 0.89, *, ax: Any = None) -> "matplotlib.figure.Figure":
        """A Matplotlib figure of each value's mean and intervals.

        Args:
            ci_prob: The probability in each interval.
            ax: A Matplotlib `Axes` to draw on.

        Example:
            >>> fit = ms.fit("heads ~ Binomial(10, p); p ~ Beta(1, 1)", {"heads": 7})
            >>> fit.estimate("p / (1 - p)").plot().savefig("odds.png")
        """
        from modelspec.display.plots.estimates import plot_estimate

        intervals.require_probability(ci_prob, "ci_prob")
        return plot_estimate(self._found, ci_prob, ax)

    def __repr__(self) -> str:
        return "\n".join([self._answer(), *self.notes])

    def _answer(self) -> str:
        how = self._found.source
        lower, upper = self.eti()
        if len(self._found.marginals) > 1:
            table = pd.DataFrame({"mean": self.mean, "sd": self.sd, "eti89_lb": lower, "eti89_ub": upper})
            return f"{self.text} ({how})\n{table}"
        mean, low, high = (rounded(figure, self.sd) for figure in (self.mean, lower, upper))
        error = "" if self.analytic else f"; Monte Carlo error of the mean {self.mcse:.2g}"
        return f"{self.text}: mean {mean}, sd {self.sd:.4g}, 89% equal-tailed interval {low} to {high} ({how}{error})"

    def _each(self, figure: Callable[[Marginal], Any]) -> Any:
        return self._arrange([figure(marginal) for marginal in self._found.marginals])

    def _arrange(self, figures: Sequence[Any]) -> Any:
        return self._found.elements.arrange(figures, self.text)
