"""What is said of the changes that were tried, whether on a terminal or on a page."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from modelspec.display.contents import wording
from modelspec.evaluate.revision import CLEAR_ERRORS, Revision
from modelspec.messages import Finding, counted, listing


@dataclass(frozen=True)
class Told:
    """One change: the fault that it is for, its lines of diff, and what came of it."""

    fault: str
    diff: list[str]
    result: str


def heading(kept: Sequence[Revision], dropped: Sequence[Revision]) -> str:
    if not (kept or dropped):
        return "No finding proposes a change to the spec."
    tried = f"Tried {counted(len({revision.spec for revision in (*kept, *dropped)}), 'change')} to the spec"
    if not kept:
        return f"{tried}, and none helps."
    if len(kept) == 1:
        return f"{tried}, and kept 1."
    return f"{tried}, and kept {len(kept)}. Each was tried alone, so take the first and check again."


def told(revision: Revision) -> Told:
    finding = revision.finding
    fault = wording(finding).partition(". ")[0].removesuffix(".")
    place = f"line {finding.line}: " if finding.line else ""
    return Told(f"{place}{fault}.", revision.diff.splitlines(), _result(revision))


def why_dropped(revision: Revision) -> str:
    added = [line[2:].strip() for line in revision.diff.splitlines() if line.startswith("+")]
    change = f"`{added[0].replace('`', '')}`" if added else "A line less"
    reason = " Another change did better." if revision.helps else ""
    return f"{change}, for {revision.finding.code}. {_result(revision, briefly=True)}{reason}"


def unanswered(findings: Sequence[Finding]) -> str:
    codes = list(dict.fromkeys(finding.code for finding in findings))
    return f"No change is proposed for {listing(codes)}." if codes else ""


def _result(revision: Revision, briefly: bool = False) -> str:
    if revision.trouble:
        return f"It could not be fitted: {revision.trouble}"
    noun = {"fail": "failure"}.get(revision.finding.severity, revision.finding.severity)
    words = f"It clears the {noun}" if revision.cleared else f"The {noun} stays"
    if math.isnan(revision.gain):
        words += f". It can't be scored: {revision.note}" if revision.note else "."
    else:
        words += f", and the elpd changes by {revision.gain:+z.1f} (standard error {revision.se:.1f})"
        is_small = abs(revision.gain) < max(1, CLEAR_ERRORS * revision.se)
        words += ", which is too little to tell." if is_small else "."
        words += _own_part(revision)
        words += f" {revision.note}" if revision.note and not briefly else ""
    if revision.new_findings and not briefly:
        words += f" New: {listing(list(dict.fromkeys(finding.code for finding in revision.new_findings)))}."
    return words


def _own_part(revision: Revision) -> str:
    if not revision.finding.builds_on:
        return ""
    if math.isnan(revision.own_gain):
        return " That includes the terms for other warnings."
    return f" That includes the terms for other warnings, beyond which it gives {revision.own_gain:+z.1f}."
