"""`ms.Report`."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from modelspec.api import options
from modelspec.display import terminal
from modelspec.display.subject import Subject
from modelspec.messages import Finding, Problem, SpecError, none_fails

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure

    from modelspec.api.revisions import Revisions
    from modelspec.predict import Prediction


class Report:
    """The verdicts of a check, and the draws behind them. `check`, `calibrate` and `Fit.check` make one.

    `.findings` has each verdict as a `Finding`.

    Example:
        >>> report = ms.check("height ~ Normal(m, 8); m ~ Normal(170, 15); expect height < 272", seed=1)
        >>> [finding for finding in report.findings if finding.severity == "fail"]
        []
    """

    def __init__(
        self,
        findings: Iterable[Finding],
        make_idata: Callable[[], "xr.DataTree"],
        subject: Subject,
        draws: int = 1000,
        revise: Callable[[Sequence[Finding], object], "Revisions"] | None = None,
    ) -> None:
        """`draws` is how many a prediction has. `revise` tries the findings' changes, on other data if it has any."""
        self._revise = revise
        self.findings = list(dict.fromkeys(findings))
        self._make_idata, self.subject, self._draws = make_idata, subject, draws

    @property
    def ok(self) -> bool:
        """Whether no finding is a failure."""
        return none_fails(self.findings)

    @cached_property
    def idata(self) -> "xr.DataTree":
        return self._make_idata()

    def in_full(self) -> str:
        """The report as text, with no finding folded away.

        Example:
            >>> report = ms.check("height ~ Normal(m, 8); m ~ Normal(170, 15); expect height < 272", seed=1)
            >>> report.in_full().splitlines()[0]
            'Prior check: no failures or warnings.'
        """
        return terminal.report_text(self.findings, self.subject, fold=False)

    def revise(self, data: object = None) -> "Revisions":
        """Try each change to the spec that a finding proposes, and keep those that help.

        On a fit, each is fitted, checked and scored against it. Before a fit, each has its prior checked.

        Args:
            data: The same rows, for a loaded fit whose file lacks a column that a change brings in.

        Returns:
            The changes, best first. Each has its `.spec`, `.diff`, `.cleared`, `.gain`, `.se` and `.fit`.

        Example:
            >>> report = ms.check("height ~ Normal(m, 8); m ~ Normal(170, 500); expect 0 < height < 272", seed=1)
            >>> all(ms.check(revision.spec, seed=1).ok for revision in report.revise())
            True
        """
        if self._revise is None:
            message = "A calibration proposes no change to the spec, so there is nothing to `revise`."
            raise SpecError(Problem("bad-option", message, fix="Use it on a fit, or on the report of `check`."))
        return self._revise(self.findings, data)

    def predict(
        self, data: object = None, *, groups: str = "fitted", new_groups: bool = False, seed: int | None = None
    ) -> "Prediction":
        """What the prior predicts for other rows, or for those that were checked: `Fit.predict` before a fit.

        Args:
            data: The rows, with the columns that the prediction reads. A single value stands for every row.
            groups: `"fitted"` gives each row its own effects, `"typical"` their centre, and `"new"` a new group's.
            new_groups: Draw a label that the check has not seen from its hierarchy. Otherwise it is an error.
            seed: For new observations. By default it follows from the check's seed and the rows.

        Example:
            >>> report = ms.check("y ~ Normal(mu, 1); mu = b * x; b ~ Normal(0, 1)", {"x": [1, 2, 3]}, seed=1)
            >>> report.predict({"x": [0, 10]}).draws["mu"].shape
            (1, 1000, 2)
        """
        if self.subject.posterior is not None:
            message = "This report is on a fit, which can predict from its posterior or from its prior."
            raise SpecError(Problem("bad-option", message, fix="Use `fit.predict(data)`, or add `prior=True`."))
        from modelspec.predict import SomeDraws, predict

        undrawn = SomeDraws(self.subject.model, {}, (1, self._draws), self.subject.seed)
        table, index, seed = options.optional_table(data), options.index_of(data), options.optional_seed(seed)
        groups = options.groups(groups)
        return predict(undrawn, table, groups=groups, new_groups=new_groups, seed=seed, index=index, prior=True)

    def plot(self, kind: str | None = None, **options: Any) -> "Figure":
        """A Matplotlib figure of what was checked.

        Args:
            kind: As in `Fit.plot`. A prior check has `"prior_predictive"`, `"prior_lines"`, `"prior"` and `"graph"`.
            options: As in `Fit.plot`.

        Example:
            >>> report = ms.check("height ~ Normal(m, 8); m ~ Normal(170, 15); expect height < 272", seed=1)
            >>> report.plot("prior_predictive").savefig("prior.png")
        """
        from modelspec.display.plots import plot

        return plot(self.subject, kind, **options)

    def to_html(self, path: str | os.PathLike[str], *, ci_prob: float = 0.89, ci_kind: str = "eti") -> None:
        """Write one page that works offline: the verdicts, the model, any summary, and plots.

        Args:
            path: The file.
            ci_prob: The probability in each interval.
            ci_kind: `"eti"` for equal tails, or `"hdi"` for the shortest single interval.

        Example:
            >>> report = ms.check("height ~ Normal(m, 8); m ~ Normal(170, 15); expect height < 272", seed=1)
            >>> report.to_html("report.html")
        """
        from modelspec.display.pages import write_page

        write_page(path, self.findings, self.subject, ci_prob, ci_kind)

    def _repr_html_(self) -> str:
        from modelspec.display.pages import report_view

        return report_view(self.findings, self.subject)

    def __repr__(self) -> str:
        return terminal.report_text(self.findings, self.subject)
