"""Trying the changes that findings propose, and keeping those that help."""

import difflib
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from operator import attrgetter
from typing import Any

from modelspec import ir
from modelspec.messages import Finding, ModelspecError

LEAST_GAIN = -1.0  # a change that clears its warning may cost what one idle parameter does, and no more
CLEAR_GAIN, CLEAR_ERRORS = 4.0, 2.0  # a gain that stands by itself: below 4 its standard error can't be trusted
FAULTS = ("fail", "warning")


@dataclass(frozen=True)
class Attempt:
    """The findings on a revised spec, and its gain in elpd over the first. `fit` is None before the data."""

    findings: Sequence[Finding]
    fit: Any = None
    gain: float = math.nan
    se: float = math.nan
    note: str = ""


@dataclass(frozen=True)
class Revision:
    """One change that a finding proposed, and what came of it.

    `gain` and `se` are NaN where there is no score, and `note` says why. `trouble` is why it could not be fitted.
    Where the change also has the terms for other findings, `borrowed_gain` is what those gain without it.
    """

    finding: Finding
    spec: str
    diff: str
    cleared: bool = False
    gain: float = math.nan
    se: float = math.nan
    note: str = ""
    trouble: str = ""
    new_findings: tuple[Finding, ...] = ()
    fit: Any = field(default=None, repr=False)
    borrowed_gain: float = 0.0

    @property
    def own_gain(self) -> float:
        return self.gain - self.borrowed_gain

    @property
    def helps(self) -> bool:
        if self.trouble:
            return False
        if self.cleared:
            return not self.own_gain < LEAST_GAIN
        return self.own_gain > max(CLEAR_GAIN, CLEAR_ERRORS * self.se)

    @property
    def merit(self) -> float:
        """Clearing the warning counts for as much as a gain that is just clear."""
        return (0.0 if math.isnan(self.gain) else self.gain) + CLEAR_GAIN * self.cleared


def revise(
    model: ir.Model, findings: Sequence[Finding], attempt: Callable[[str], Attempt]
) -> tuple[list[Revision], list[Revision]]:
    """The best change for each finding, if it helps, with the best of them first; and all the others."""

    @cache
    def outcome_of(spec: str) -> Attempt | ModelspecError:
        try:
            return attempt(spec)
        except ModelspecError as error:
            return error

    kept, dropped = [], []
    for finding in findings:
        specs = filter(None, (finding.fix, *finding.other_fixes))
        tried = [_judged(model, finding, findings, spec, outcome_of(spec)) for spec in specs]
        if tried and finding.builds_on:
            start = outcome_of(finding.builds_on)
            borrowed = start.gain if isinstance(start, Attempt) else math.nan
            tried = [replace(revision, borrowed_gain=borrowed) for revision in tried]
        if best := max((revision for revision in tried if revision.helps), key=attrgetter("merit"), default=None):
            kept.append(best)
        dropped += [revision for revision in tried if revision is not best]
    return sorted(kept, key=lambda revision: -revision.merit), dropped


def _judged(
    model: ir.Model, finding: Finding, before: Sequence[Finding], spec: str, attempt: Attempt | ModelspecError
) -> Revision:
    diff = _diff(model.spec.source, spec)
    if isinstance(attempt, ModelspecError):
        return Revision(finding, spec, diff, trouble=attempt.problems[0].message)
    levels = FAULTS if finding.severity in FAULTS else (*FAULTS, finding.severity)
    cleared = not any(other.severity in levels and _is_same(model, finding, other) for other in attempt.findings)
    faults = [other for other in attempt.findings if other.severity in FAULTS]
    old = [other for other in before if other.severity in FAULTS]
    new = tuple(fault for fault in faults if not any(_is_same(model, fault, other) for other in old))
    trouble = why_unsound(attempt.findings)
    return Revision(finding, spec, diff, cleared, attempt.gain, attempt.se, attempt.note, trouble, new, attempt.fit)


def why_unsound(findings: Sequence[Finding]) -> str:
    """The first failure of a fit's draws, or nothing."""
    failures = (finding for finding in findings if finding.severity == "fail")
    return next((failure.message for failure in failures if not failure.code.startswith("prior-")), "")


def _is_same(model: ir.Model, first: Finding, second: Finding) -> bool:
    """Whether they have one code, and are about the same columns and parameters."""
    ours, theirs = _subjects(model, first), _subjects(model, second)
    return first.code == second.code and (ours <= theirs or theirs <= ours)


def _subjects(model: ir.Model, finding: Finding) -> set[str]:
    """The names that its first sentence quotes. An `expect` line is quoted whole."""
    sentence = re.split(r"\. (?=[A-Z])", finding.message, maxsplit=1)[0]
    quoted = {text.partition("[")[0] for text in re.findall("`([^`]+)`", sentence)}
    known = {*model.owners, *model.data, *model.inputs.headers}
    return {text for text in quoted if text in known or text.startswith("expect")}


def _diff(before: str, after: str) -> str:
    """The lines that go, marked `-`, and those that come, marked `+`."""
    old, new = before.splitlines(), after.splitlines()
    lines = []
    for change, start, end, new_start, new_end in difflib.SequenceMatcher(None, old, new, False).get_opcodes():
        if change != "equal":
            lines += [f"- {line}" for line in old[start:end]] + [f"+ {line}" for line in new[new_start:new_end]]
    return "\n".join(lines)
