"""What a fit writes to standard error while it runs."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from modelspec.messages import Finding


class Reporter:
    def __init__(self, wanted: bool | None) -> None:
        self.quiet = wanted is False
        self.progress: Callable[[int, int], None] | None = None
        self._shown: set[Finding] = set()

    def announce(self, text: str) -> None:
        if not self.quiet:
            print(text, file=sys.stderr)

    def failures(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            if finding.severity == "fail" and finding not in self._shown:
                self._shown.add(finding)
                self.announce(f"Failed check: {finding.message}")


@contextmanager
def reporting(wanted: bool | None) -> Iterator[Reporter]:
    yield Reporter(wanted)
