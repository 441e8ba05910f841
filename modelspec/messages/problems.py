"""Source spans, coded findings and the error types."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

type Severity = Literal["pass", "note", "warning", "fail"]

EXCERPT_WIDTH = 100
MOST_PROBLEMS_SHOWN = 25


@dataclass(frozen=True, slots=True)
class Span:
    """Characters `start:end` of the text as the user wrote it. `line` is that of `start`, from 1."""

    start: int
    end: int
    line: int


NOWHERE = Span(0, 0, 1)


@dataclass(frozen=True)
class Problem:
    """One mistake in a spec or in the data, and what to do about it."""

    code: str
    message: str
    span: Span | None = None
    fix: str = ""

    def render(self, source: str) -> str:
        lines = [self.message]
        if self.span is not None:
            lines = [f"line {self.span.line}: {self.message}", *_excerpt(source, self.span)]
        return "\n".join([*lines, f"  fix: {self.fix}"] if self.fix else lines)


@dataclass(frozen=True)
class Finding:
    """One verdict of a check, or one note on what was done, in a plain sentence.

    Args:
        code: Its kind, such as `"prior-expect"`. The manual lists them.
        severity: `"pass"`, `"note"`, `"warning"` or `"fail"`.
        message: The sentence, with what to try.
        line: The line of the spec that it is about, from 1.
        fix: The whole spec with the advice taken, if that is a change to the spec. `Report.revise` refits it.
        other_fixes: Other such specs, which are less likely to help.
        builds_on: The spec that those start from, where they also have the terms for other findings.

    Example:
        >>> findings = ms.check("x ~ Normal(0, 1); expect x > 0", seed=1).findings
        >>> [finding.code for finding in findings if finding.severity == "fail"]
        ['prior-expect']
    """

    code: str
    severity: Severity
    message: str
    line: int | None = None
    fix: str | None = field(default=None, repr=False)
    other_fixes: tuple[str, ...] = field(default=(), repr=False)
    builds_on: str | None = field(default=None, repr=False)

    def with_fixes(self, *specs: str | None) -> "Finding":
        """The same finding with these revised specs, the likeliest first. Any that is None is left out.

        Args:
            specs: The whole text of each.

        Example:
            >>> ms.Finding("prior-expect", "fail", "Too wide.").with_fixes(None, "x ~ Normal(0, 1)").fix
            'x ~ Normal(0, 1)'
        """
        texts = [spec for spec in dict.fromkeys(specs) if spec]
        return replace(self, fix=next(iter(texts), None), other_fixes=tuple(texts[1:]))


def none_fails(findings: Iterable[Finding]) -> bool:
    return all(finding.severity != "fail" for finding in findings)


class ModelspecError(Exception):
    """A user's mistake. Its text has every problem that was found, each with its place and a fix.

    Args:
        problems: The mistakes, each with a `code`, `message`, `span` and `fix`. They are kept as `.problems`.
        source: The text that their spans point into.

    Example:
        >>> try:
        ...     ms.Model("x ~ Normal(0, -1)")
        ... except ms.ModelspecError as error:
        ...     print(error.problems[0].span.line)
        1
    """

    def __init__(self, problems: Problem | Iterable[Problem], source: str = "") -> None:
        found = [problems] if isinstance(problems, Problem) else dict.fromkeys(problems)
        self.problems = tuple(sorted(found, key=lambda problem: problem.span.start if problem.span else -1))
        self.source = source
        super().__init__(self.problems, source)

    def __str__(self) -> str:
        shown = [problem.render(self.source) for problem in self.problems[:MOST_PROBLEMS_SHOWN]]
        hidden = len(self.problems) - len(shown)
        return "\n\n".join([*shown, f"... and {hidden} more."] if hidden else shown)


class SpecError(ModelspecError):
    """A mistake in the model's text, or in what was asked of it.

    Example:
        >>> try:
        ...     ms.Model("x ~ Nromal(0, 1)")
        ... except ms.SpecError as error:
        ...     print("`Normal`" in error.problems[0].fix)
        True
    """


class DataError(ModelspecError):
    """A mistake in the data, or in a file.

    Example:
        >>> try:
        ...     ms.fit("y ~ Poisson(r); r ~ Exp(1)", {"y": [2, -1]})
        ... except ms.DataError as error:
        ...     print("row 2" in str(error))
        True
    """


def _excerpt(source: str, span: Span) -> list[str]:
    """The span's first line with carets under it; a long line is cut to the part round the span."""
    if not source:
        return []
    before = (source[: span.start] + ".").splitlines()[-1][:-1]
    after = next(iter(source[span.start :].splitlines()), "")
    if len(before) > EXCERPT_WIDTH // 2 and len(before) + len(after) > EXCERPT_WIDTH:
        before = "... " + before[-EXCERPT_WIDTH // 2 :]
    room = EXCERPT_WIDTH - len(before)
    marked = after[: min(span.end - span.start, room)]
    line = before + (after if len(after) <= room else after[:room] + " ...")
    printable = "".join(" " if unicodedata.category(char) == "Cc" else char for char in line)
    return [f"    {printable}", f"    {' ' * terminal_width(before)}{'^' * max(1, terminal_width(marked))}"]


def terminal_width(text: str) -> int:
    """The width of `text` in a terminal."""
    visible = (char for char in text if unicodedata.category(char) not in ("Mn", "Cf"))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in visible)
