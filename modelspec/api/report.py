"""`ms.Report`."""

import os
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from modelspec.display import terminal
from modelspec.display.subject import Subject
from modelspec.messages import Finding, none_fails

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure


class Report:
    """The verdicts of a check, and the draws behind them. `check`, `calibrate` and `Fit.check` make one.

    `.findings` has each verdict as a `Finding`.

    Example:
        >>> report = ms.check("height ~ Normal(m, 8); m ~ Normal(170, 15); expect height < 272", seed=1)
        >>> [finding for finding in report.findings if finding.severity == "fail"]
        []
    """

    def __init__(self, findings: Iterable[Finding], make_idata: Callable[[], "xr.DataTree"], subject: Subject) -> None:
        self.findings = list(dict.fromkeys(findings))
        self._make_idata, self.subject = make_idata, subject

    @property
    def ok(self) -> bool:
        """Whether no finding is a failure."""
        return none_fails(self.findings)

    @cached_property
    def idata(self) -> "xr.DataTree":
        return self._make_idata()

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
