"""`ms.Fit`."""

import math
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from modelspec import __version__, ir
from modelspec.api import options
from modelspec.api.model import Model
from modelspec.api.report import Report
from modelspec.display import contents, terminal
from modelspec.display.progress import Reporter
from modelspec.display.subject import Subject
from modelspec.frontend import add_spare_columns
from modelspec.inference.methods import AUTOMATIC, fit_posterior
from modelspec.inference.posterior import Posterior
from modelspec.inference.settings import Settings
from modelspec.messages import Finding
from modelspec.tables import as_table

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from matplotlib.figure import Figure

    from modelspec.api.estimate import Estimate
    from modelspec.api.revisions import Revisions
    from modelspec.evaluate.evidence.marginal_likelihood import Evidence
    from modelspec.evaluate.scoring.results import Backtest, KFold, Loo, Score, Waic
    from modelspec.predict import Prediction
    from modelspec.results.checked import Checked
    from modelspec.results.questions import Probability
    from modelspec.results.storage import Saved


class Fit:
    """A model's posterior, and what can be asked of it. `fit` and `load` make one.

    Printed, it shows its summary and findings. `.model` is the `Model` that was fitted.

    Example:
        >>> fit = ms.fit("heads ~ Binomial(10, p); p ~ Beta(1, 1)", {"heads": 7})
        >>> round(fit.prob("p > 0.5").value, 3)
        0.887
    """

    def __init__(self, model: Model, posterior: Posterior, prior: "Checked | None" = None) -> None:
        """`prior` is the prior check, if the fit is to come with its checks."""
        self.model, self.posterior = model, posterior
        self.has_checks = prior is not None
        if prior is not None:
            self.prior_check = prior

    @classmethod
    def checked(
        cls,
        model: Model,
        analysed: ir.Model,
        settings: Settings,
        reporter: Reporter,
        method: str = AUTOMATIC,
        optimize: bool = True,
    ) -> "Fit":
        """Check the prior, fit, and check that. Failures go to `reporter` as they are found."""
        from modelspec.checks.prior import PriorCheck

        analysed = add_spare_columns(analysed, model.table)
        prior = PriorCheck(analysed, seed=settings.seed)
        reporter.failures(prior.settled)
        posterior = fit_posterior(analysed, settings, method, optimize)
        fit = cls(model, posterior, prior.result(posterior.pooled))
        reporter.failures(fit.findings)
        return fit

    @classmethod
    def restored(cls, saved: "Saved") -> "Fit":
        """The checks are not run again: they may have read columns that the file leaves out."""
        fit = cls(Model.analysed(saved.posterior.model, saved.table), saved.posterior)
        fit.idata = saved.idata
        if saved.findings is not None:
            fit.has_checks, fit._report = True, fit._report_of(saved.findings)
        return fit

    @property
    def method(self) -> str:
        """`"nuts"`, `"quap"` or `"exact"`."""
        return self.posterior.method.name

    @property
    def seed(self) -> int:
        """The seed that gives these draws again."""
        return self.posterior.seed

    @cached_property
    def prior_check(self) -> "Checked":
        from modelspec.checks.prior import PriorCheck

        return PriorCheck(self.posterior.model, seed=self.seed).result(self.posterior.pooled)

    @cached_property
    def posterior_check(self) -> "Checked":
        from modelspec.checks.posterior import check_posterior

        return check_posterior(self.posterior)

    @cached_property
    def idata(self) -> "xr.DataTree":
        """The draws for ArviZ. For a large table, `fill_idata` adds the groups that have a value for each row."""
        from modelspec.results.data_tree import posterior_tree

        return posterior_tree(self.posterior, (self.prior_check, self.posterior_check) if self.has_checks else None)

    def fill_idata(self, *groups: str) -> "xr.DataTree":
        """Add to `.idata` the groups that it left out for their size, and return it.

        Args:
            groups: Names such as `"log_likelihood"` or `"posterior_predictive"`. By default, all of them.

        Example:
            >>> fit = ms.fit("heads ~ Binomial(10, p); p ~ Beta(1, 1)", {"heads": 7})
            >>> "log_likelihood" in fit.fill_idata("log_likelihood").children
            True
        """
        from modelspec.results.data_tree import add_large_groups

        return add_large_groups(self.idata, self.posterior, self.prior_check, groups)

    def summary(self, var_names: Any = None, ci_prob: float = 0.89, ci_kind: str = "eti") -> "pd.DataFrame":
        """ArviZ's table, unrounded, with a row for each element of each parameter.

        Args:
            var_names: A name or a list of names, of variables (`"a"`) or rows (`"a[oak]"`). `"~a"` leaves one out.
            ci_prob: The probability in each interval.
            ci_kind: `"eti"` for equal tails, or `"hdi"` for the shortest single interval.

        Example:
            >>> fit = ms.fit("heads ~ Binomial(10, p); p ~ Beta(1, 1)", {"heads": 7})
            >>> list(fit.summary(ci_prob=0.95).columns[:4])
            ['mean', 'sd', 'eti95_lb', 'eti95_ub']
        """
        from modelspec.results.summary import summarise

        return summarise(self.posterior, var_names, ci_prob, ci_kind)

    def check(self) -> Report:
        """The verdicts on the prior, the sampler and the posterior.

        Example:
            >>> fit = ms.fit("heads ~ Binomial(10, p); p ~ Beta(1, 1)", {"heads": 7})
            >>> fit.check().ok
            True
        """
        return self._report

    @property
    def findings(self) -> list[Finding]:
        """Those of `check()`. A fit made without checks has only its notes and the verdict on the sampler."""
        return self.check().findings if self.has_checks else self._run_findings

    @cached_property
    def _run_findings(self) -> list[Finding]:
        from modelspec.checks.sampler import check_sampler

        return [*self.posterior.model.notes, *self.posterior.notes, *check_sampler(self.posterior)]

    @cached_property
    def _report(self) -> Report:
        return self._report_of([*self.prior_check.findings, *self._run_findings, *self.posterior_check.findings])

    def _report_of(self, findings: Sequence[Finding]) -> Report:
        """No lambda, so that a fit can be pickled to and from other processes."""
        return Report(findings, partial(getattr, self, "idata"), self._subject, revise=self._revised)

    def revise(self, data: object = None) -> "Revisions":
        """Fit each change to the spec that a finding proposes, and keep those that help.

        Args:
            data: The same rows, for a loaded fit whose file lacks a column that a change brings in.

        Returns:
            The changes, best first. Each has its `.spec`, `.diff`, `.cleared`, `.gain`, `.se` and `.fit`.

        Example:
            >>> fit = ms.fit("y ~ Normal(m, 1); m ~ Normal(0, 0.1)", {"y": [4.1, 5.3, 4.6, 5.9]}, seed=1)
            >>> all(revision.gain > 0 for revision in fit.revise())
            True
        """
        return self.check().revise(data)

    def _revised(self, findings: Sequence[Finding], data: object) -> "Revisions":
        from modelspec.api.revisions import Revisions, refitting

        def refit(spec: str, settings: Settings) -> Fit:
            model = Model(spec, table, weights=self.model.weights, dropna=self.model.dropna)
            return Fit.checked(model, model.fittable(), settings, Reporter(False))

        table = self.model.table if data is None else as_table(data)
        return Revisions(self.posterior.model, findings, refitting(self.posterior, refit))

    @property
    def _subject(self) -> Subject:
        return Subject(self.posterior.model, self.seed, self.posterior)

    def plot(self, kind: str | None = None, **options: Any) -> "Figure":
        """A Matplotlib figure of the fit.

        Args:
            kind: `"prior_posterior"`, `"posterior"`, `"forest"`, `"pairs"`, `"trace"`, `"rank"`, `"curve"`,
                `"survival"`, `"posterior_predictive"`, `"residuals"`, `"forecast"`, `"autocorrelation"`, `"prior"`,
                `"prior_predictive"`, `"prior_lines"` or `"graph"`.
            options: Where they apply, `var_names`, `outcome`, `x`, `by`, `colour` (or `color`), `groups`, `panels`,
                `group_lines`, `steps`, `data` and `ci_prob`. Every kind takes `ax`.

        Example:
            >>> fit = ms.fit("heads ~ Binomial(10, p); p ~ Beta(1, 1)", {"heads": 7})
            >>> fit.plot("prior_posterior").savefig("coin.png")
        """
        from modelspec.display.plots import plot

        return plot(self._subject, kind, **options)

    def _repr_html_(self) -> str:
        from modelspec.display.pages import fit_view

        return fit_view(self.findings, self._subject)

    def __repr__(self) -> str:
        from modelspec.display.sections import as_one_grid, sections
        from modelspec.results.summary import summarise

        summary = summarise(self.posterior, for_display=True)
        grid = as_one_grid(sections(self.posterior, summary, contents.MOST_ROWS))
        return terminal.fit_text(self.posterior, grid, self.findings)

    def estimate(
        self,
        expr: str | Mapping[str, str],
        data: object = None,
        *,
        groups: str = "fitted",
        new_groups: bool = False,
    ) -> "Estimate":
        """Point estimates and intervals for an expression.

        Args:
            expr: An expression in the spec's language, or several by name. An outcome's name is a new observation.
            data: The rows to ask about, which may have columns that the model lacks. By default, the fitted rows.
            groups: Each row's own effects (`"fitted"`), those at the hierarchy's centre (`"typical"`), or `"new"` ones.
            new_groups: Draw a label that the fit has not seen from its hierarchy. Otherwise it is an error.

        Example:
            >>> spec = "calls ~ Poisson(hours * rate); rate ~ Gamma(2, 1)"
            >>> data = {"hours": [1, 2, 4, 8], "calls": [3, 5, 13, 23]}
            >>> fit = ms.fit(spec, data, seed=1)
            >>> round(fit.estimate("rate * hours", {"hours": 16}).mean, 1)
            46.0
        """
        from modelspec.api.estimate import Estimate
        from modelspec.results.questions import estimate, estimate_several

        table = options.optional_table(data)
        if isinstance(expr, Mapping):
            return Estimate(estimate_several(self.posterior, expr, table, new_groups, options.groups(groups)))
        return Estimate(estimate(self.posterior, expr, table, new_groups, options.groups(groups)))

    def average(
        self,
        of: str | None = None,
        data: object = None,
        *,
        at: Mapping[str, Any] | None = None,
        by: str | Sequence[str] | None = None,
        weights: str | None = None,
        groups: str = "fitted",
    ) -> "Estimate":
        """The mean of a quantity over the rows, in each draw.

        Args:
            of: An expression. By default the outcome's expected value, or each category's probability.
            data: The rows; by default the fitted ones.
            at: Columns to set in every row, as in `{"dose": [0, 10]}`, with a result for each combination.
            by: A column, or several, to split the rows by.
            weights: A column of the rows, such as census counts.
            groups: Each row's own effects (`"fitted"`), those at the hierarchy's centre (`"typical"`), or `"new"` ones.

        Example:
            >>> spec = "calls ~ Poisson(hours * rate); rate ~ Gamma(2, 1)"
            >>> fit = ms.fit(spec, {"hours": [1, 2, 4, 8], "calls": [3, 5, 13, 23]}, seed=1)
            >>> fit.average(at={"hours": [1, 2]}).mean.round().tolist()
            [3.0, 6.0]
        """
        from modelspec.api.estimate import Estimate
        from modelspec.results.averages import Request, average

        request = Request(
            self.posterior, self.model.table, of, options.optional_table(data), at, by, weights, options.groups(groups)
        )
        return Estimate(average(request))

    def contrast(
        self,
        column: str,
        values: Sequence[Any] | None = None,
        *,
        of: str | None = None,
        kind: str = "difference",
        data: object = None,
        at: Mapping[str, Any] | None = None,
        by: str | Sequence[str] | None = None,
        weights: str | None = None,
        groups: str = "fitted",
    ) -> "Estimate":
        """How an average changes when a column is set in every row. Modelled variables downstream of it respond.

        Args:
            column: The column to set.
            values: `(a, b)` is `b` against `a`. By default every pair of labels, or for a number the average slope.
            kind: The `"difference"`, `"ratio"` or `"odds_ratio"` of the averages.
            of: An expression. By default the outcome's expected value, or each category's probability.
            data: The rows; by default the fitted ones.
            at: Columns to set in every row, as in `{"dose": [0, 10]}`, with a result for each combination.
            by: A column, or several, to split the rows by.
            weights: A column of the rows, such as census counts.
            groups: Each row's own effects (`"fitted"`), those at the hierarchy's centre (`"typical"`), or `"new"` ones.

        Example:
            >>> spec = "calls ~ Poisson(hours * rate); rate ~ Gamma(2, 1)"
            >>> fit = ms.fit(spec, {"hours": [1, 2, 4, 8], "calls": [3, 5, 13, 23]}, seed=1)
            >>> round(fit.contrast("hours", (2, 5), kind="ratio").mean, 3)
            2.5
        """
        from modelspec.api.estimate import Estimate
        from modelspec.results.averages import Request, contrast

        request = Request(
            self.posterior, self.model.table, of, options.optional_table(data), at, by, weights, options.groups(groups)
        )
        return Estimate(contrast(request, column, values, kind))

    def r2(self) -> "Estimate":
        """Bayesian R²: the variance of the expected outcome over the rows, as a share of that plus the modelled noise.

        Example:
            >>> spec = "calls ~ Poisson(hours * rate); rate ~ Gamma(2, 1)"
            >>> fit = ms.fit(spec, {"hours": [1, 2, 4, 8], "calls": [3, 5, 13, 23]}, seed=1)
            >>> round(fit.r2().mean, 2)
            0.88
        """
        from modelspec.api.estimate import Estimate
        from modelspec.results.averages import r2

        return Estimate(r2(self.posterior))

    def prob(
        self, condition: str, data: object = None, *, groups: str = "fitted", new_groups: bool = False
    ) -> "Probability":
        """The probability and odds of a condition, after the data and before.

        Args:
            condition: A comparison in the spec's language. An outcome's name stands for a new observation.
            data: The rows to ask about, as in `estimate`.
            groups: Each row's own effects (`"fitted"`), those at the hierarchy's centre (`"typical"`), or `"new"` ones.
            new_groups: Draw a label that the fit has not seen from its hierarchy. Otherwise it is an error.

        Example:
            >>> fit = ms.fit("heads ~ Binomial(10, p); p ~ Beta(1, 1)", {"heads": 7})
            >>> fair = fit.prob("p > 0.5")
            >>> round(fair.prior, 3), round(fair.value, 3)
            (0.5, 0.887)
        """
        from modelspec.results.questions import probability

        return probability(self.posterior, condition, options.optional_table(data), new_groups, options.groups(groups))

    def chances(self, name: str | None = None) -> "pd.DataFrame":
        """A table of each element's posterior chance of each value of a discrete unknown, or of each part of a mixture.

        Args:
            name: A discrete unknown, or an outcome or parameter with a `Mixture`. By default, the only one.

        Example:
            >>> spec = "positive ~ Bernoulli(ifelse(ill, 0.9, 0.1)); ill ~ Bernoulli(0.25)"
            >>> print(round(ms.fit(spec, {"positive": 1}).chances("ill").loc["ill", 1], 6))
            0.75
        """
        from modelspec.results.chances import chances

        return chances(self.posterior, name)

    def shrinkage(self) -> "pd.DataFrame":
        """A table of how far each parameter's prior pulls its estimate from what the data alone say.

        Example:
            >>> fit = ms.fit("heads ~ Binomial(10, p); p ~ Beta(1, 1)", {"heads": 7})
            >>> print(round(fit.shrinkage().loc["p", "weight"], 3))
            0.167
        """
        from modelspec.results.shrinkage import shrinkage

        return shrinkage(self.posterior)

    def predict(
        self,
        data: object = None,
        *,
        prior: bool = False,
        groups: str = "fitted",
        new_groups: bool = False,
        seed: int | None = None,
    ) -> "Prediction":
        """Outcomes and per-row definitions for other rows, or for the fitted ones.

        Args:
            data: The rows, with the columns that the prediction reads. A single value stands for every row.
            prior: Draw the parameters from the prior. Labels and learnt constants stay as they were fitted.
            groups: Each row's own effects (`"fitted"`), those at the hierarchy's centre (`"typical"`), or `"new"` ones.
            new_groups: Draw a label that the fit has not seen from its hierarchy. Otherwise it is an error.
            seed: For new observations. By default it follows from the fit's seed and the rows.

        Example:
            >>> spec = "calls ~ Poisson(hours * rate); rate ~ Gamma(2, 1)"
            >>> data = {"hours": [1, 2, 4, 8], "calls": [3, 5, 13, 23]}
            >>> fit = ms.fit(spec, data, seed=1)
            >>> fit.predict({"hours": [10, 20]}).draws["calls"].shape
            (4, 1000, 2)
        """
        from modelspec.predict import predict

        seed = options.optional_seed(seed)
        index, prior = options.index_of(data), options.flag("prior", prior)
        return predict(
            self.posterior,
            options.optional_table(data),
            groups=options.groups(groups),
            new_groups=new_groups,
            seed=seed,
            index=index,
            prior=prior,
        )

    def forecast(self, steps: int, data: object = None, *, seed: int | None = None) -> "Prediction":
        """`predict` at the next times, for each unit of a model with lags or a latent series.

        Args:
            steps: How many times. With lags, each unit goes on from its own last row.
            data: The predictors at those times. Its rows are matched by the clock and the unit, as far as it has those
                columns, and otherwise go in order. A column that never changed within a panel's units can be left out.
            seed: For new observations. By default it is the fit's.

        Example:
            >>> spec = "y ~ Normal(rho * y[year - 1], 1); rho ~ Normal(0, 0.5)"
            >>> fit = ms.fit(spec, {"year": range(2001, 2007), "y": [2.1, 1.4, 1.6, 0.3, -0.4, 0.5]}, seed=1)
            >>> fit.forecast(3).summary()["year"].tolist()
            [2007, 2008, 2009]
        """
        from modelspec.predict.next_times import next_times

        table = next_times(self.posterior.model, options.whole("steps", steps), options.optional_table(data))
        return self.predict(table, seed=seed)

    def backtest(
        self,
        horizon: int = 1,
        start: object = None,
        executor: Executor | None = None,
        *,
        outcome: str | Sequence[str] | None = None,
    ) -> "Backtest":
        """The score of each of the last times, as forecast by a refit that sees only the past.

        Args:
            horizon: How many steps ahead each forecast is.
            start: The first time to forecast. By default the last 50 are scored, or 20 with a latent series, and at
                most half of all.
            executor: A `concurrent.futures` executor for the refits. By default, a thread for each core.
            outcome: The outcome to score, or several. By default, those that no other line uses.

        Returns:
            ArviZ's result, with `.elpd`, `.se` and `.elpd_i`; each row's `.times`; and the Monte Carlo error `.mcse`.

        Example:
            >>> spec = "y ~ Normal(rho * y[year - 1], 1); rho ~ Normal(0, 0.5)"
            >>> fit = ms.fit(spec, {"year": range(2001, 2007), "y": [2.1, 1.4, 1.6, 0.3, -0.4, 0.5]}, seed=1)
            >>> fit.backtest(start=2005).times.values.tolist()
            [2005, 2006]
        """
        from modelspec.evaluate.scoring.backtest import backtests

        results, _ = backtests({"": self.posterior}, outcome, options.whole("horizon", horizon), start, executor)
        return results[""]

    def loo(
        self, outcome: str | Sequence[str] | None = None, *, refit: bool = False, executor: Executor | None = None
    ) -> "Loo":
        """The score of each row as predicted from the others, by Pareto-smoothed importance sampling.

        Args:
            outcome: The outcome to score, or several. By default, those that no other line uses.
            refit: Fit the model again without each row whose Pareto k is too high.
            executor: A `concurrent.futures` executor for the refits. By default, a thread for each core.

        Returns:
            ArviZ's result, with `.elpd`, `.se`, `.elpd_i` and `.pareto_k`.

        Example:
            >>> spec = "calls ~ Poisson(hours * rate); rate ~ Gamma(2, 1)"
            >>> data = {"hours": [1, 2, 4, 8], "calls": [3, 5, 13, 23]}
            >>> fit = ms.fit(spec, data, seed=1)
            >>> fit.loo().elpd_i.size
            4
        """
        from modelspec.evaluate.scoring.loo import loo

        return loo(self.posterior, outcome, math.inf if refit else 0, executor)

    def waic(self, outcome: str | Sequence[str] | None = None) -> "Waic":
        """The score of each row as fitted, less a penalty for how much the draws disagree about it.

        Args:
            outcome: The outcome to score, or several. By default, those that no other line uses.

        Returns:
            ArviZ's result, with `.elpd`, `.se`, `.p` and `.elpd_i`; each row's `.penalty`; and `.deviance`, -2 elpd.

        Example:
            >>> spec = "calls ~ Poisson(hours * rate); rate ~ Gamma(2, 1)"
            >>> data = {"hours": [1, 2, 4, 8], "calls": [3, 5, 13, 23]}
            >>> fit = ms.fit(spec, data, seed=1)
            >>> fit.waic().penalty.size
            4
        """
        from modelspec.evaluate.scoring.waic import waic

        return waic(self.posterior, outcome)

    def evidence(self) -> "Evidence":
        """The log marginal likelihood of all the outcomes: exact where it can be, and otherwise by bridge sampling.

        That samples the model again, once, so it is as precise for every method. An improper prior is refused.

        Returns:
            A result with the log as `.value`, its Monte Carlo error `.mcse`, and whether it is `.exact`.

        Example:
            >>> fit = ms.fit("heads ~ Binomial(10, p); p ~ Beta(1, 1)", {"heads": 7})
            >>> fit.evidence()  # one chance in 11
            Log evidence for `heads`: -2.398 (exact)
        """
        return self._evidence

    @cached_property
    def _evidence(self) -> "Evidence":
        from modelspec.evaluate.evidence.marginal_likelihood import evidence

        return evidence(self.posterior)

    def score(
        self,
        test_data: object,
        *,
        outcome: str | Sequence[str] | None = None,
        new_groups: bool = False,
        seed: int | None = None,
    ) -> "Score":
        """The log predictive density of rows that the fit has not seen.

        Args:
            test_data: The rows, with their outcomes.
            outcome: The outcome to score, or several. By default, those that no other line uses.
            new_groups: Draw a label that the fit has not seen from its hierarchy. Otherwise it is an error.
            seed: For the effects of new groups.

        Returns:
            ArviZ's result, with `.elpd`, `.se`, `.elpd_i` and the Monte Carlo error `.mcse`.

        Example:
            >>> spec = "calls ~ Poisson(hours * rate); rate ~ Gamma(2, 1)"
            >>> data = {"hours": [1, 2, 4, 8], "calls": [3, 5, 13, 23]}
            >>> fit = ms.fit(spec, data, seed=1)
            >>> round(fit.score({"hours": [1], "calls": [3]}).elpd, 1)
            -1.5
        """
        from modelspec.evaluate.scoring.new_data import score

        seed = options.optional_seed(seed)
        return score(self.posterior, as_table(test_data), outcome, new_groups, seed)

    def kfold(
        self,
        k: int = 10,
        executor: Executor | None = None,
        *,
        by: object = None,
        outcome: str | Sequence[str] | None = None,
        seed: int = 0,
    ) -> "KFold":
        """The score of each row as predicted by a refit without its fold.

        Args:
            k: The number of folds.
            executor: A `concurrent.futures` executor for the refits. By default, a thread for each core.
            by: Leave out whole groups: a column's name, or a label for each row.
            outcome: The outcome to score, or several. By default, those that no other line uses.
            seed: For the folds.

        Example:
            >>> spec = "calls ~ Poisson(hours * rate); rate ~ Gamma(2, 1)"
            >>> data = {"hours": [1, 2, 4, 8], "calls": [3, 5, 13, 23]}
            >>> fit = ms.fit(spec, data, seed=1)
            >>> fit.kfold(2).elpd_i.size
            4
        """
        from modelspec.evaluate.scoring.kfold import groups_of, kfold
        from modelspec.evaluate.scoring.observations import observations_of

        k, seed = options.whole("k", k, least=2), options.seed_or_random(seed)
        groups = None if by is None else groups_of(observations_of(self.posterior.model, outcome), self.model.table, by)
        return kfold(self.posterior, outcome, k, groups, seed, executor)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one netCDF file with the spec, the columns that it uses, the draws and the findings.

        Args:
            path: The file, for `load` or for ArviZ. If the write fails, an earlier file stays whole.

        Example:
            >>> fit = ms.fit("heads ~ Binomial(10, p); p ~ Beta(1, 1)", {"heads": 7})
            >>> fit.save("coin.nc")
        """
        from modelspec.checks.missed_mass import check_missed_mass
        from modelspec.results import storage

        noted = replace(self.posterior, notes=(*self.posterior.notes, *check_missed_mass(self.posterior.missed)))
        storage.save(path, noted, self.idata, self.findings if self.has_checks else None, __version__)
