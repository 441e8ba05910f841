"""`ms.Fit`."""

import math
import os
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from modelspec import __version__
from modelspec.api import options
from modelspec.api.model import Model
from modelspec.api.report import Report
from modelspec.display import contents, terminal
from modelspec.display.subject import Subject
from modelspec.inference.posterior import Posterior
from modelspec.messages import Finding
from modelspec.tables import Table, as_table

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from matplotlib.figure import Figure

    from modelspec.evaluate.scoring.results import KFold, Loo, Score
    from modelspec.predict import Prediction
    from modelspec.results.checked import Checked
    from modelspec.results.questions import Estimate, Probability
    from modelspec.results.storage import Saved


class Fit:
    """A model's posterior, and what can be asked of it."""

    def __init__(self, model: Model, posterior: Posterior, prior: "Checked | None" = None) -> None:
        """`prior` is the prior check, if the fit is to come with its checks."""
        self.model, self.posterior = model, posterior
        self.has_checks = prior is not None
        if prior is not None:
            self.prior_check = prior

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
        from modelspec.checks.prior import check_prior

        return check_prior(self.posterior.model, seed=self.seed)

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
        """Add groups that `.idata` left out, such as `log_likelihood` or `posterior_predictive`; by default all."""
        from modelspec.results.data_tree import add_large_groups

        return add_large_groups(self.idata, self.posterior, self.prior_check, groups)

    def summary(self, var_names: Any = None, ci_prob: float = 0.89, ci_kind: str = "eti") -> "pd.DataFrame":
        """A row for each parameter, with an equal-tailed (`"eti"`) or highest-density (`"hdi"`) interval."""
        from modelspec.results.summary import summarise

        return summarise(self.posterior, var_names, ci_prob, ci_kind)

    def check(self) -> Report:
        """The verdicts on the prior, the sampler and the posterior."""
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
        return Report(findings, partial(getattr, self, "idata"), self._subject)

    @property
    def _subject(self) -> Subject:
        return Subject(self.posterior.model, self.seed, self.posterior)

    def plot(self, kind: str | None = None, **options: Any) -> "Figure":
        """`"prior_posterior"`, `"posterior"`, `"forest"`, `"pairs"`, `"trace"`, `"rank"`, `"posterior_predictive"`,
        `"curve"`, `"residuals"`, `"prior"`, `"prior_predictive"`, `"prior_lines"` or `"graph"`.

        The options, where they apply, are `var_names`, `outcome`, `x`, `by` and `ci_prob`.
        """
        from modelspec.display.plots import plot

        return plot(self._subject, kind, **options)

    def _repr_html_(self) -> str:
        from modelspec.display.pages import fit_view

        return fit_view(self.findings, self._subject)

    def __repr__(self) -> str:
        from modelspec.results.summary import summarise

        summary = summarise(self.posterior, for_display=True)
        grid = contents.summary_grid(summary, self.posterior.method)
        return terminal.fit_text(self.posterior, grid, self.findings)

    def estimate(self, expr: str, data: object = None, *, new_groups: bool = False) -> "Estimate":
        """Point estimates and intervals for an expression in the spec's language."""
        from modelspec.results.questions import estimate

        return estimate(self.posterior, expr, _optional_table(data), new_groups)

    def prob(self, condition: str, data: object = None, *, new_groups: bool = False) -> "Probability":
        """The posterior probability of a condition. An outcome in it stands for a new observation."""
        from modelspec.results.questions import probability

        return probability(self.posterior, condition, _optional_table(data), new_groups)

    def shrinkage(self) -> "pd.DataFrame":
        """How far each parameter's prior pulls its estimate from what the data alone say."""
        from modelspec.results.shrinkage import shrinkage

        return shrinkage(self.posterior)

    def predict(self, data: object = None, *, new_groups: bool = False, seed: int | None = None) -> "Prediction":
        """Outcomes and per-row definitions for the rows of `data`, or for the fitted rows."""
        from modelspec.predict import predict

        seed = None if seed is None else options.seed_or_random(seed)
        index = getattr(data, "index", None) if hasattr(data, "iloc") else None  # a pandas frame's
        return predict(self.posterior, _optional_table(data), new_groups=new_groups, seed=seed, index=index)

    def loo(
        self, outcome: str | Sequence[str] | None = None, *, refit: bool = False, executor: Executor | None = None
    ) -> "Loo":
        """PSIS-LOO, as ArviZ's result. With `refit`, the model is fitted again without each row that it fails for."""
        from modelspec.evaluate.scoring.loo import loo

        return loo(self.posterior, outcome, math.inf if refit else 0, executor)

    def score(
        self,
        test_data: object,
        *,
        outcome: str | Sequence[str] | None = None,
        new_groups: bool = False,
        seed: int | None = None,
    ) -> "Score":
        """The log predictive density of new data: `.elpd` in all, and `.elpd_i` by row."""
        from modelspec.evaluate.scoring.new_data import score

        seed = None if seed is None else options.seed_or_random(seed)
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
        """Cross-validation by `k` refits. With `by`, a column or a label for each row, groups are left out whole."""
        from modelspec.evaluate.scoring.kfold import groups_of, kfold
        from modelspec.evaluate.scoring.observations import observations_of

        k, seed = options.whole("k", k, least=2), options.seed_or_random(seed)
        groups = None if by is None else groups_of(observations_of(self.posterior.model, outcome), self.model.table, by)
        return kfold(self.posterior, outcome, k, groups, seed, executor)

    def save(self, path: str | os.PathLike[str]) -> None:
        """One netCDF file with the spec, the columns that it uses, the draws and the findings, for `ms.load`."""
        from modelspec.checks.missed_mass import check_missed_mass
        from modelspec.results import storage

        noted = replace(self.posterior, notes=(*self.posterior.notes, *check_missed_mass(self.posterior.missed)))
        storage.save(path, noted, self.idata, self.findings if self.has_checks else None, __version__)


def _optional_table(data: object) -> Table | None:
    return None if data is None else as_table(data)
