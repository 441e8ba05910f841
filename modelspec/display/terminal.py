"""Models, reports and fits as plain text. Nothing here reads markup."""

import re
import shutil
import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import TYPE_CHECKING

from modelspec import ir
from modelspec.display import contents
from modelspec.display.characters import printable, shortened
from modelspec.display.contents import TextTable
from modelspec.display.subject import Subject
from modelspec.formulas.recognition import HEADING
from modelspec.inference.posterior import Posterior
from modelspec.messages import Finding, terminal_width
from modelspec.syntax import to_text, tree

if TYPE_CHECKING:
    from modelspec.display.revisions import Told

type Paint = Callable[[str, str], str]  # a tag and its severity, to the tag in colour

TAGS = {"fail": "FAIL", "warning": "warn", "note": "note", "pass": "ok  "}
NARROWEST, WIDEST_PROSE = 30, 100
LONGEST_NAME = 40


@dataclass(frozen=True)
class Hints:
    """How the reader gets every row of a summary, every finding, and the tried changes."""

    rows: str
    unfold: str
    revise: str


IN_PYTHON = Hints("`.summary()` has every row.", "`print(report.in_full())`", "`.revise()`")
ON_A_FIT = replace(IN_PYTHON, unfold="`print(fit.check().in_full())`")


def unpainted(tag: str, severity: str) -> str:
    return tag


def model_text(spec: tree.Spec, model: ir.Model | None) -> str:
    """The statements under their line numbers. `model` is None where the data are still to come."""
    digits = len(str(max((statement.span.line for statement in spec.statements), default=1)))
    lines = [_wrapped(to_text(one), f"{one.span.line:>{digits}}  ", hang=4) for one in spec.statements]
    if model is None:
        return paragraphs(lines)
    roles = [_wrapped(names, f"{role + ':':<12}") for role, names in contents.roles(model).items()]
    return paragraphs(lines, roles, _verdicts(model.notes, unpainted))


def report_text(
    findings: Sequence[Finding], subject: Subject, paint: Paint = unpainted, fold: bool = True, hints: Hints = IN_PYTHON
) -> str:
    title = "Checks of the fit" if subject.posterior else subject.title
    spec = [] if subject.posterior else _formula_lines(subject.model)
    shown, folded = contents.shown_and_folded(findings) if fold else (list(findings), [])
    heading = [_wrapped(f"{title}: {contents.overall(findings)}.")]
    return paragraphs(spec, heading, _verdicts(shown, paint), _what_else(findings, folded, hints))


def _what_else(findings: Sequence[Finding], folded: Sequence[Finding], hints: Hints) -> list[str]:
    """What was folded away, and how to try the changes that faults propose."""
    lines = [f"Folded: {contents.digest(folded)}. {hints.unfold} shows them."] if folded else []
    if hints.revise and any(finding.fix and finding.severity in ("fail", "warning") for finding in findings):
        lines.append(f"{hints.revise} tries the proposed changes, and keeps those that help.")
    return sentences(lines)


def revisions_text(heading: str, kept: Sequence["Told"], dropped: Sequence[str], unanswered: str) -> str:
    changes = [
        [
            _wrapped(change.fault, f"{number}. "),
            *(f"     {printable(line.expandtabs(4))}" for line in change.diff),
            _wrapped(change.result, "   "),
        ]
        for number, change in enumerate(kept, 1)
    ]
    reasons = ["Dropped:", *(_wrapped(reason, "- ") for reason in dropped)] if dropped else []
    return paragraphs([_wrapped(heading)], *changes, reasons, sentences([unanswered] if unanswered else []))


def _formula_lines(model: ir.Model) -> list[str]:
    """The spec that a formula became, which the user has not seen, under the numbers that findings cite."""
    lines = model.spec.source.splitlines() if model.spec.source.startswith(HEADING) else []
    digits = len(str(len(lines)))
    return [f"{number:>{digits}}  {printable(line)}" for number, line in enumerate(lines, 1) if line]


def fit_text(
    posterior: Posterior,
    summary: TextTable,
    findings: Sequence[Finding],
    answers: Iterable[str] = (),
    paint: Paint = unpainted,
    fold: bool = True,
    hints: Hints = ON_A_FIT,
) -> str:
    """A failed prior check comes first, since all that follows rests on the prior."""
    done, verdicts = contents.what_was_done(posterior, findings)
    verdicts = [one for one in verdicts if one.code != "sampler-independent"]
    verdicts, folded = contents.shown_and_folded(verdicts) if fold else (verdicts, [])
    first = [one for one in verdicts if one.severity == "fail" and one.code.startswith("prior-")]
    rest = [one for one in verdicts if one not in first]
    done, footnotes = contents.footnotes_apart(done)
    return paragraphs(
        _formula_lines(posterior.model),
        _verdicts(first, paint),
        [_wrapped(contents.method_line(posterior)), *(_wrapped(_located(note), "- ") for note in done)],
        [*grid_lines(contents.with_intervals_lined_up(summary)), *([_wrapped(hints.rows)] if summary.is_cut else [])],
        [printable(answer, lines=True) if "\n" in answer else _wrapped(answer, hang=2) for answer in answers],
        _verdicts(rest, paint),
        _what_else(findings, folded, hints),
        [_wrapped(_located(note), "* ") for note in footnotes],
    )


def paragraphs(*groups: Sequence[str]) -> str:
    return "\n\n".join("\n".join(lines) for lines in groups if lines)


def sentences(texts: Iterable[str]) -> list[str]:
    return [_wrapped(text) for text in texts]


def grid_lines(grid: TextTable) -> list[str]:
    """Columns that don't fit the terminal go on in a further table below."""
    longest = min(LONGEST_NAME, _width() // 2)
    rows = [[printable(cell) for cell in row] for row in (grid.header, *grid.rows)]
    if len({shortened(row[0], longest) for row in rows}) == len({row[0] for row in rows}):
        rows = [[shortened(row[0], longest), *row[1:]] if len(row) > 1 else row for row in rows]
    widths = [max(terminal_width(row[at]) for row in rows if len(row) > 1) for at in range(len(grid.header))]
    lines, start = [], 1
    while start < len(widths):
        fitting = sum(widths[0] + used <= _width() for used in accumulate(width + 2 for width in widths[start:]))
        shown = range(start, start + max(fitting, 1))
        lines += ["", *(_grid_line(row, widths, shown) for row in rows)]
        start = shown.stop
    return lines[1:]


def _grid_line(row: list[str], widths: list[int], shown: range) -> str:
    if len(row) == 1:
        return _wrapped(row[0], hang=4)
    padding = [" " * (width - terminal_width(cell)) for cell, width in zip(row, widths, strict=True)]
    return "  ".join([row[0] + padding[0], *(padding[at] + row[at] for at in shown)])


def _verdicts(findings: Iterable[Finding], paint: Paint) -> list[str]:
    lines = []
    for finding in contents.worst_first(findings):
        tag = TAGS[finding.severity]
        lines.append(paint(tag, finding.severity) + _wrapped(_located(finding), f"{tag}  ")[len(tag) :])
    return lines


def _located(finding: Finding) -> str:
    return f"line {finding.line}: {contents.wording(finding)}" if finding.line else finding.message


def _wrapped(text: str, lead: str = "", hang: int = 0) -> str:
    width, indent = min(_width(), WIDEST_PROSE), " " * (len(lead) + hang)
    # Code in back-quotes is there to be copied, so it stays on one line where it can.
    bound = re.sub(
        "`[^`]*`", lambda code: code[0].replace(" ", "\0" if len(code[0]) < width / 2 else " "), printable(text)
    )
    lines = textwrap.fill(bound, width, initial_indent=lead, subsequent_indent=indent, break_on_hyphens=False)
    return lines.replace("\0", " ")


def _width() -> int:
    return max(NARROWEST, shutil.get_terminal_size((WIDEST_PROSE, 24)).columns)
