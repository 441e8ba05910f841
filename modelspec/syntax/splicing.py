"""A changed tree, written back into the text that it came from. What did not change keeps its spelling and comments."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from itertools import groupby

from modelspec.messages import NOWHERE, SpecError
from modelspec.syntax import tree
from modelspec.syntax.latex.printer import latex_of, to_latex
from modelspec.syntax.lexer import Lexer
from modelspec.syntax.parser import parse
from modelspec.syntax.precedence import ATOM, PRODUCT, SUM, level
from modelspec.syntax.r_paste.call import unwrap
from modelspec.syntax.text import to_text

_SEPARATOR = r"[ \t]*(?P<separator>[,;]|\\\\)?"
_REST_OF_LINE = re.compile(_SEPARATOR + r"[ \t]*(?:[#%][^\r\n]*)?(?=[\r\n]|\Z)")
_FOLLOWING_SEPARATOR = re.compile(_SEPARATOR + r"[ \t]*")


@dataclass(frozen=True)
class _Splice:
    start: int
    end: int
    text: str


def rewritten(spec: tree.Spec, statements: Sequence[tree.Statement]) -> str:
    """The text of `spec` with `statements` in place of its own. A changed one keeps its span, and a new one has none.

    The smallest change that parses to those statements is made. LaTeX's braces can straddle a node's span, and
    then whole lines are printed afresh, or the whole spec.
    """
    # Whether `f(x)` is a call or a function with a prior depends on the other lines, so the whole is read again.
    wanted, writer = parse(to_text(replace(spec, statements=tuple(statements)))), _Writer(spec)
    for whole_lines in (False, True):
        text = spec.source
        splices = sorted(writer.splices(statements, whole_lines), key=lambda splice: splice.start)
        for splice in reversed(splices):
            text = text[: splice.start] + splice.text + text[splice.end :]
        try:
            if to_text(parse(text)) == to_text(wanted):  # a new `f(x)` is a plain call until it is read in its spec
                return text
        except SpecError:
            continue
    return to_latex(wanted) if writer.is_latex else to_text(wanted)


class _Writer:
    """Writes nodes in the spelling of one spec."""

    def __init__(self, spec: tree.Spec) -> None:
        lexer = Lexer(spec.source)
        self.source, self.is_latex = spec.source, lexer.latex
        self.old = {line.span: line for line in spec.statements}
        self.newline = "\r\n" if "\r\n" in spec.source else "\n"
        self.separator = "," if unwrap(lexer.tokens).body is not lexer.tokens else ""
        if self.is_latex:
            self.separator = r" \\" if r"\\" in spec.source or "$" in spec.source else ""

    def splices(self, statements: Sequence[tree.Statement], whole_lines: bool) -> Iterator[_Splice]:
        previous = None
        for is_new, run in groupby(statements, lambda line: line.span == NOWHERE):
            if is_new:
                yield from self._inserted([self._written(line) for line in run], previous)
                continue
            for line in run:
                previous = self.old[line.span]
                if whole_lines and line != previous:
                    yield _Splice(line.span.start, line.span.end, self._written(line))
                else:
                    yield from self._changes(previous, line, 0)
        kept = {line.span for line in statements}
        yield from (self._removed(line) for span, line in self.old.items() if span not in kept)

    def _written(self, node: tree.Node) -> str:
        if not self.is_latex:
            return to_text(node)  # type: ignore[arg-type]
        text = latex_of(node)  # type: ignore[arg-type]
        return text if "&" in self.source else re.sub(r"(?<!\\)&", "", text)

    def _changes(self, old: tree.Node, new: tree.Node, least: int) -> Iterator[_Splice]:
        """`least` is the precedence below which `new` needs brackets."""
        if old == new:
            return
        terms = _terms(old)
        if isinstance(new, tree.Operation) and SUM == level(new) >= least and len(new.operands) > len(terms):
            for term, changed in zip(terms, new.operands, strict=False):
                yield from self._changes(term, changed, PRODUCT)
            for operator, added in zip(new.operators[len(terms) - 1 :], new.operands[len(terms) :], strict=True):
                yield _Splice(old.span.end, old.span.end, f" {operator} {self._bracketed(added, PRODUCT)}")
        elif pairs := _paired_parts(old, new):
            within = level(new) + 1 if isinstance(new, tree.Operation) else 0
            within = ATOM if isinstance(new, tree.Unary) else within
            for part, new_part in pairs:
                yield from self._changes(part, new_part, within)
        else:
            yield _Splice(old.span.start, old.span.end, self._bracketed(new, least))

    def _bracketed(self, node: tree.Node, least: int) -> str:
        is_loose = isinstance(node, tree.Operation | tree.Unary) and level(node) < least
        return f"({self._written(node)})" if is_loose else self._written(node)

    def _inserted(self, lines: list[str], after: tree.Statement | None) -> Iterator[_Splice]:
        """New lines go below the comment that ends the line before them."""
        anchor = (after or next(iter(self.old.values()))).span
        before = self.source[self.source.rfind("\n", 0, anchor.start) + 1 : anchor.start]
        gap = self.newline + before[: len(before) - len(before.lstrip())]
        joined = (self.separator + gap).join(lines)
        if after is None:
            yield _Splice(anchor.start, anchor.start, joined + self.separator + gap)
            return
        rest = _REST_OF_LINE.match(self.source, anchor.end)
        if rest and rest["separator"]:
            yield _Splice(rest.end(), rest.end(), gap + joined + self.separator)
            return
        end = rest.end() if rest else anchor.end
        yield _Splice(anchor.end, anchor.end, self.separator)
        yield _Splice(end, end, gap + joined)

    def _removed(self, line: tree.Statement) -> _Splice:
        start, line_start = line.span.start, self.source.rfind("\n", 0, line.span.start)
        rest = _REST_OF_LINE.match(self.source, line.span.end)
        if rest and line_start >= 0 and not self.source[line_start:start].strip():
            return _Splice(line_start + 1 - len(self.newline), rest.end(), "")
        following = _FOLLOWING_SEPARATOR.match(self.source, line.span.end)
        return _Splice(start, following.end() if following else line.span.end, "")


def _terms(node: tree.Node) -> tuple[tree.Node, ...]:
    return node.operands if isinstance(node, tree.Operation) and level(node) == SUM else (node,)


def _paired_parts(old: tree.Node, new: tree.Node) -> list[tuple[tree.Node, tree.Node]]:
    """The nodes below two nodes, side by side. Empty unless the two differ in those alone."""
    if type(old) is not type(new):
        return []
    pairs: list[tuple[tree.Node, tree.Node]] = []
    for field in fields(old):
        first, second = getattr(old, field.name), getattr(new, field.name)
        if field.name == "span" or first == second:
            continue
        first, second = (part if isinstance(part, tuple) else (part,) for part in (first, second))
        are_nodes = all(isinstance(part, tree.Node) for part in (*first, *second))
        if field.name in ("function", "wrapper") or len(first) != len(second) or not are_nodes:
            return []
        pairs += zip(first, second, strict=True)
    return pairs
