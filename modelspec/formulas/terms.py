"""The right side of a formula as a list of terms. formulaic parses it, and nothing evaluates it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from formulaic.errors import FormulaParsingError
from formulaic.parser import DefaultOperatorResolver
from formulaic.parser.algos import tokenize, tokens_to_ast
from formulaic.parser.types import ASTNode, Operator, Token

from modelspec.formulas.recognition import span_of, without_comments
from modelspec.frontend.mistakes import Mistake, quoted
from modelspec.messages import Span, SpecError
from modelspec.syntax import canonical_name, parse_expression, tree

MOST_TERMS = 2000

type Term = tuple[tree.Expr, ...]  # the parts of an interaction; a main effect has one


@dataclass(frozen=True)
class Terms:
    """`intercept` is None where the text says nothing of it, and then there is one."""

    terms: tuple[Term, ...] = ()
    intercept: bool | None = None
    groups: tuple["Group", ...] = ()


@dataclass(frozen=True)
class Group:
    """`(effects | by)`, for one grouping. With `||` the effects are not `correlated`."""

    effects: Terms
    by: Term
    correlated: bool
    span: Span = field(compare=False)


class _Operators(DefaultOperatorResolver):
    """formulaic's operators on terms, with lme4's bars in place of its own."""

    @property
    def operators(self) -> list[Operator]:
        kept = [operator for operator in super().operators if operator.symbol not in ("~", "|", ".")]
        return kept + [Operator(bar, arity=2, precedence=-50, associativity="left") for bar in ("|", "||")]


def read_expression(text: str, span: Span) -> tree.Expr:
    """The part of `text` at `span`, in the spec's own language, with spans that point into `text`."""
    try:
        return parse_expression(_alone(text, span))
    except SpecError as error:
        raise Mistake.of(error.problems[0]) from None


def read_terms(text: str, side: Span, columns: Sequence[str], others: Sequence[str]) -> Terms:
    """The terms at `side`, main effects first. `others` are those of the `columns` that a `.` stands for."""
    try:
        tokens = list(tokenize(_alone(text, side)))
        _check_operators(tokens, side)
        root = tokens_to_ast(tokens, _Operators())
        if root is None:
            raise Mistake("bad-formula", "There is nothing after `~`.", side, "For an intercept alone, write `~ 1`.")
        found = _Expander(text, side, columns, others).expand(root)
    except FormulaParsingError as error:
        message = f"This can't be read as a formula. {str(error).partition('\n')[0]}"
        raise Mistake("bad-formula", message, side, "Join terms with `+`, as in `y ~ x + (1 | g)`.") from None
    except RecursionError:
        raise Mistake("too-deep", "This is nested too deeply.", side, "Use fewer brackets.") from None
    return _in_order(found)


def term_text(term: Term) -> str:
    """A term as a message shows it."""
    return f"`{':'.join(quoted(part)[1:-1] for part in term)}`"


def _check_operators(tokens: Sequence[Token], side: Span) -> None:
    depth = 0
    for token in tokens:
        if token.kind is Token.Kind.CONTEXT:
            depth += 1 if token.token in "([" else -1
        elif token.kind is Token.Kind.OPERATOR and "|" in token.token and not depth:
            fix = "Write it as in `y ~ x + (1 | g)`."
            raise Mistake("bad-formula", "A term with a bar needs brackets round it.", side, fix)
        elif token.kind is Token.Kind.OPERATOR and re.search("[<>=]", token.token):
            fix = "Put the comparison inside `I(...)`, as in `I(x > 3)`."
            raise Mistake("bad-formula", f"`{token.token}` is not an operator of formulas.", side, fix)
        elif token.kind is Token.Kind.OPERATOR and token.token != "in" and _is_named_operator(token):
            message = f"`%{token.token}%` is not an operator of formulas."
            raise Mistake("unsupported-term", message, side, "For arithmetic, use `I(...)`.")


def _is_named_operator(token: Any) -> bool:
    """formulaic drops the signs of `%*%`, which would leave a `*`."""
    return token.source[token.source_start] == "%"


def _alone(text: str, span: Span) -> str:
    return re.sub(r"[^\n]", " ", text[: span.start]) + without_comments(text[span.start : span.end])


def _in_order(found: Terms) -> Terms:
    return replace(found, terms=tuple(sorted(found.terms, key=len)))


@dataclass(frozen=True)
class _Expander:
    """Multiplies the operators out, by R's rules."""

    text: str
    side: Span
    columns: Sequence[str]
    others: Sequence[str]

    def expand(self, node: Any) -> Terms:
        if isinstance(node, Token):
            return self._leaf(node)
        symbol = node.operator.symbol
        if symbol in ("+", "-"):
            return self._sum(node)
        if symbol in ("|", "||"):
            return self._groups(node)
        if symbol in ("^", "**"):
            return Terms(self._power(node))
        left, right = (self._plain(operand, symbol) for operand in node.args)
        if symbol == "in":
            return Terms(self._crossed(left, [_joined(*right)]))
        if symbol == "/":
            return Terms(self._distinct([*left, *self._crossed([_joined(*left)], right)]))
        mains = [*left, *right] if symbol == "*" else []
        return Terms(self._distinct([*mains, *self._crossed(left, right)]))

    def _sum(self, node: Any) -> Terms:
        signed = []
        while isinstance(node, ASTNode) and node.operator.symbol in ("+", "-"):  # a loop, since a sum can be long
            *before, last = node.args
            signed.append((node.operator.symbol, last))
            node = before[0] if before else None
        if node is not None:
            signed.append(("+", node))
        terms: dict[frozenset[tree.Expr], Term] = {}
        groups: dict[Group, None] = {}
        intercept = None
        for sign, operand in reversed(signed):
            found = self.expand(operand)
            if found.intercept is not None:
                intercept = found.intercept == (sign == "+")
            for term in found.terms:
                if sign == "+":
                    terms.setdefault(frozenset(term), term)
                else:
                    terms.pop(frozenset(term), None)
            for group in found.groups:
                if sign == "+":
                    groups.setdefault(group)
                else:
                    groups.pop(group, None)
        return Terms(self._distinct(terms.values()), intercept, tuple(groups))

    def _groups(self, node: ASTNode) -> Terms:
        effects, span = self.expand(node.args[0]), self._span(node)
        if effects.groups:
            message = f"`{self.text[span.start : span.end]}` has two bars, which is not supported."
            raise Mistake("unsupported-term", message, span, "Write `(1 + x | g)`, with one bar.")
        groupings = sorted(self._plain(node.args[1], "|"), key=len)
        correlated = node.operator.symbol == "|"
        return Terms(groups=tuple(Group(_in_order(effects), by, correlated, span) for by in groupings))

    def _power(self, node: ASTNode) -> tuple[Term, ...]:
        base, exponent = self._plain(node.args[0], "^"), node.args[1]
        if not (isinstance(exponent, Token) and re.fullmatch("[1-9][0-9]?", exponent.token)):
            message = "In a formula, `^` takes a whole number: the highest order of the interactions."
            raise Mistake("bad-formula", message, self._span(node), "For arithmetic, write `I(x^0.5)`.")
        if len(base) == 1 and exponent.token != "1":
            written = f"{term_text(base[0])[1:-1]}^{exponent.token}"
            message = (
                f"`{written}` is not a power: in a formula, `^` crosses terms, so it is just {term_text(base[0])}."
            )
            raise Mistake("bad-formula", message, self._span(node), f"Write `I({written})`.")
        found = base
        for _ in range(min(int(exponent.token), len(base)) - 1):
            found = self._distinct([*found, *self._crossed(found, base)])
        return found

    def _plain(self, node: Any, symbol: str) -> tuple[Term, ...]:
        """The terms of an operand that can't have an intercept or groups of its own."""
        found = self.expand(node)
        if found.groups or found.intercept is not None or not found.terms:
            span = self._span(node)
            message = f"`{self.text[span.start : span.end]}` can't be used with `{symbol}`."
            raise Mistake("bad-formula", message, span, "Add it with `+`. For arithmetic, use `I(...)`.")
        return found.terms

    def _crossed(self, left: Sequence[Term], right: Sequence[Term]) -> tuple[Term, ...]:
        return self._distinct(_joined(first, second) for first in left for second in right)

    def _distinct(self, terms: Iterable[Term]) -> tuple[Term, ...]:
        found: dict[frozenset[tree.Expr], Term] = {}
        for term in terms:
            found.setdefault(frozenset(term), term)
            if len(found) > MOST_TERMS:
                message = f"A formula can have at most {MOST_TERMS:,} terms."
                raise Mistake(
                    "too-large", message, self.side, "Use fewer interactions, or a matrix: `X @ b` in a spec."
                )
        return tuple(found.values())

    def _leaf(self, token: Token) -> Terms:
        span = self._span(token)
        written = self.text[span.start : span.end]
        if written in ("0", "1") or (written == "Intercept" and written not in self.columns):
            return Terms(intercept=written != "0")
        if written == ".":
            return Terms(self._distinct((tree.Name(name, span=span),) for name in self.others))
        if token.kind is Token.Kind.VALUE:
            fix = "For arithmetic, use `I(...)`. For a column with such a name, use back-quotes."
            raise Mistake("unsupported-term", f"`{written}` is not a term.", span, fix)
        if token.kind is Token.Kind.NAME:
            name = token.token if written.startswith("`") else canonical_name(written)
            return Terms(((tree.Name(name, span=span),),))
        if written.startswith("{"):  # Bambi's spelling of `I(...)`
            inner = read_expression(self.text, replace(span, start=span.start + 1, end=span.end - 1))
            return Terms(((tree.Call(tree.Name("I"), (inner,), span=span),),))
        return Terms(((read_expression(self.text, span),),))

    def _span(self, node: Any) -> Span:
        first = last = node
        while isinstance(first, ASTNode):
            first = first.args[0]
        while isinstance(last, ASTNode):
            last = last.args[-1]
        is_quoted = self.text[last.source_start] in "`{"  # the token leaves out the closing mark
        return span_of(self.text, first.source_start, last.source_end + 1 + is_quoted)


def _joined(*terms: Term) -> Term:
    return tuple(dict.fromkeys(part for term in terms for part in term))
