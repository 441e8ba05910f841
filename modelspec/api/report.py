"""`ms.Report`."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from modelspec.messages import Finding

if TYPE_CHECKING:
    import xarray as xr


class Report:
    """The verdicts of a check, and the draws behind them."""

    def __init__(self, findings: Iterable[Finding], make_idata: Callable[[], "xr.DataTree"]) -> None:
        self.findings = list(dict.fromkeys(findings))
        self._make_idata = make_idata

    @property
    def ok(self) -> bool:
        """Whether no finding is a failure."""
        return all(finding.severity != "fail" for finding in self.findings)

    @cached_property
    def idata(self) -> "xr.DataTree":
        return self._make_idata()
