"""What a fit writes to standard error while it runs."""

import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from modelspec.display.characters import printable
from modelspec.messages import Finding

LONG_RUN = 1.0  # seconds
WIDEST_BAR = 30


class Reporter:
    """`wanted` is the user's `progress`. With `summary_follows`, failures are told early only in a long run."""

    def __init__(self, wanted: bool | None, summary_follows: bool = False) -> None:
        self._wanted, self._holding = wanted, summary_follows
        self._failures: dict[Finding, bool] = {}  # whether each has been told
        self._began: float | None = None
        self._bar = ""
        self._lock = threading.RLock()

    @property
    def progress(self) -> Callable[[int, int], None] | None:
        """None where no bar can appear, so that the sampler need not count."""
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        return self._advance if self._wanted or (self._wanted is None and watched) else None

    def announce(self, text: str) -> None:
        if self._wanted is not False:
            with self._lock:
                self.clear()
                _write(f"{printable(text)}\n")

    def failures(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            if finding.severity == "fail":
                self._failures.setdefault(finding, False)
        for finding in [] if self._holding else [one for one, told in self._failures.items() if not told]:
            self._failures[finding] = True
            self.announce(f"Failed check{f' (line {finding.line})' if finding.line else ''}: {finding.message}")

    def clear(self) -> None:
        with self._lock:
            if self._bar:
                _write("\n" if self._wanted else f"\r{' ' * len(self._bar)}\r")
                self._bar = ""

    def _advance(self, done: int, total: int) -> None:
        now = time.monotonic()
        self._began = self._began or now
        if not self._wanted and now - self._began < LONG_RUN:
            return
        with self._lock:
            self._holding = False
            self.failures(())
            if (bar := _bar(done, total)) != self._bar:
                self._bar = bar
                _write(f"\r{bar}")


def _bar(done: int, total: int) -> str:
    percent = 100 * min(done, total) // max(total, 1)
    width = max(0, min(WIDEST_BAR, shutil.get_terminal_size().columns - 18))
    return f"Sampling [{'#' * (width * percent // 100):<{width}}] {percent:3}%"


def _write(text: str) -> None:
    if sys.stderr is not None:
        print(text, end="", file=sys.stderr, flush=True)


@contextmanager
def reporting(wanted: bool | Reporter | None) -> Iterator[Reporter]:
    reporter = wanted if isinstance(wanted, Reporter) else Reporter(None if wanted is None else bool(wanted))
    try:
        yield reporter
    finally:
        reporter.clear()
