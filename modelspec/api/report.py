"""`ms.Report`."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from modelspec.display import terminal
from modelspec.display.subject import Subject
from modelspec.messages import Finding

if TYPE_CHECKING:
    import xarray as xr


class Report:
    """The verdicts of a check, and the draws behind them."""

    def __init__(self, findings: Iterable[Finding], make_idata: Callable[[], "xr.DataTree"], subject: Subject) -> None:
        self.findings = list(dict.fromkeys(findings))
        self._make_idata, self.subject = make_idata, subject

    @property
    def ok(self) -> bool:
        """Whether no finding is a failure."""
        return all(finding.severity != "fail" for finding in self.findings)

    @cached_property
    def idata(self) -> "xr.DataTree":
        return self._make_idata()

    def __repr__(self) -> str:
        return terminal.report_text(self.findings, self.subject)
