"""Why the grammar had no place for a token, in a beginner's words."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from modelspec.messages import Problem
from modelspec.syntax.context import is_expectation
from modelspec.syntax.hints.unreadable_tokens import BACK_QUOTES
from modelspec.syntax.tokens import BINDERS, CLOSER, INFIX, OPERAND_ENDS, OPERAND_STARTS, Token, cover, type_at

_FORMS = "Write `y ~ Normal(mu, sigma)` for a distribution or `mu = a + b * x` for a definition; `#` starts a comment."
_LONGEST_QUOTE = 30


@dataclass(frozen=True)
class Stop:
    """The grammar stopped at `tokens[position]`, which may be one past the last."""

    tokens: Sequence[Token]
    position: int
    source: str
    is_statement: bool

    def explain(self) -> Problem:
        if comma := self._decimal_comma():
            return comma
        if self.position == len(self.tokens):
            return self._unfinished()
        return self._misplaced_sign() or self._missing_sign() or self._missing_value()

    @property
    def _token(self) -> Token:
        return self.tokens[self.position]

    def _type(self, offset: int) -> str:
        return type_at(self.tokens, self.position + offset)

    def _quote(self, token: Token) -> str:
        written = self.source[token.span.start : token.span.end]
        return written if len(written) <= _LONGEST_QUOTE and written.isprintable() else "..."

    def _is_bound(self) -> bool:
        """Whether the left side is behind us."""
        bound = any(token.type in BINDERS for token in self.tokens[: self.position])
        return bound or not self.is_statement or self.tokens[0].type == "EXPECT" or is_expectation(self.tokens)

    def _open_bracket(self) -> int | None:
        opened = []
        for position, token in enumerate(self.tokens[: self.position]):
            if token.type in CLOSER:
                opened.append(position)
            elif token.type in CLOSER.values():
                opened.pop()
        return opened[-1] if opened else None

    def _decimal_comma(self) -> Problem | None:
        """Inside a bracket the comma is unexpected. Outside, it ended the statement before this one."""
        digits = self.tokens[self.position + 1] if self._type(0) == "," and self._type(1) else self.tokens[0]
        before = unicodedata.normalize("NFKC", self.source[max(0, digits.span.start - 2) : digits.span.start])
        if digits.type != "NUMBER" or not (before[:1].isdigit() and before[1:] == ","):
            return None
        fix = "Write decimals with a point, as in `0.5`, and thousands with no separator, as in `1000`."
        return Problem("decimal-comma", "A number can't have a comma in it.", digits.span, fix)

    def _unfinished(self) -> Problem:
        last = self.tokens[-1]
        if not self._is_bound():
            return self._no_statement()
        fix = "Add what should follow it, or remove it."
        return Problem("unfinished", f"Something is missing after `{self._quote(last)}`.", last.span, fix)

    def _no_statement(self) -> Problem:
        message = "This is not a statement: it has no `~` and no `=`."
        is_condition = any(token.type in ("<", ">", "<=", ">=") for token in self.tokens)
        fix = "Start the line with `expect` to state what you know, or bound a prior with `T[0, ]`."
        if any(token.type == "==" for token in self.tokens):
            is_condition, fix = True, "Write a definition with one `=`, as in `mu = a + b * x`."
        return Problem("no-statement", message, cover(self.tokens[0], self.tokens[-1]), fix if is_condition else _FORMS)

    def _misplaced_sign(self) -> Problem | None:
        token = self._token
        in_condition = self._is_bound() or any(before.type == "|" for before in self.tokens[: self.position])
        if token.type == ";":
            fix = "Put commas between arguments, and points in decimals: `Normal(0.5, 1)`."
            return Problem("semicolon", "A `;` can't stand inside a bracket.", token.span, fix)
        if not in_condition:
            return None if any(later.type in BINDERS for later in self.tokens) else self._no_statement()
        if self._type(-1) not in OPERAND_ENDS:
            return None
        if token.type in BINDERS and self._is_bound() and self._starts_line(self.position - 1):
            message = "The line before this one is unfinished, so the two read as one statement."
            return Problem("unfinished", message, token.span, "Finish that line, or remove the sign at its end.")
        messages = {
            "<-": ("`<-` makes a definition, and can't stand here.", "To compare, leave a space: `x < -1`."),
            "=": ("`=` makes a definition, and can't stand here.", "Write `==` to compare, or start a new line."),
            "~": ("A statement has one `~` or one `=`, and this is a second.", "Give each statement its own line."),
            ",": (
                "This comma is not between a function's arguments.",
                "Write `Normal(0, 1)`, or `c(a, b)` for a list.",
            ),
            ":": ("A range such as `1:3` can only be an index.", "Write `x[1:3]`, or list the values: `c(1, 2, 3)`."),
        }
        if token.type not in messages:
            return None
        return Problem("misplaced-sign", messages[token.type][0], token.span, messages[token.type][1])

    def _starts_line(self, position: int) -> bool:
        return position > 0 and self.tokens[position - 1].span.line < self.tokens[position].span.line

    def _missing_sign(self) -> Problem | None:
        token = self._token
        if not self._is_bound() and token.type not in BINDERS and self._type(-1) in OPERAND_ENDS:
            message = "The left side must be a name, such as `y`, `a[group]` or `log(y)`."
            fix = f"Move any arithmetic to the right, or {BACK_QUOTES}."
            if token.type == "^":
                fix = "For a prior on a variance, name it: `v ~ InverseGamma(2, 1)`, with `y ~ Normal(mu, var = v)`."
            return Problem("bad-left-side", message, token.span, fix)
        if token.type not in OPERAND_STARTS or self._type(-1) not in OPERAND_ENDS:
            return None
        before = self.tokens[self.position - 1]
        left, right = self._quote(before), self._quote(token)
        opener = self._open_bracket()
        if any(later.type == "~" for later in self.tokens[self.position :]) and self._is_bound():
            fix = "Start the next statement on a new line."
        elif self._type(-2) == "~" and before.type == "NAME":
            fix = "Write the distribution's name as one word and its arguments in brackets, as in `HalfNormal(1)`."
        elif opener is not None and type_at(self.tokens, opener - 1) == "NAME" and not before.touches(token):
            fix = f"Put a comma between arguments, as in `{left}, {right}`, or a `*` to multiply."
        elif before.type == token.type == "NUMBER":
            fix = "Write a number with no spaces in it, or put a sign between two numbers."
        else:
            fix = f"Write `{left} * {right}` to multiply"
            fix += f", or {BACK_QUOTES}." if before.type == token.type == "NAME" else "."
        return Problem("missing-operator", f"Something is missing between `{left}` and `{right}`.", token.span, fix)

    def _missing_value(self) -> Problem:
        token = self._token
        shown = self._quote(token)
        if self.position == 0 and token.type in BINDERS:
            fix = f"Put a name first, as in `y {token.type} ...`."
            return Problem("missing-value", f"A name is missing before `{shown}`.", token.span, fix)
        if token.type == "[":
            fix = "Use round brackets to group terms, and `c(1, 2, 3)` for a list of values."
            return Problem("square-brackets", "Square brackets only index a name, as in `a[group]`.", token.span, fix)
        if self._type(-1) in INFIX | {"(", ",", "!"} or self.position == 0:
            fix = "Add a number or a name, or remove the extra sign."
            return Problem("missing-value", f"A value is missing before `{shown}`.", token.span, fix)
        fix = (
            "Give a truncation both places, as in `T[0, ]`." if self._type(-3) == "TRUNCATE" else f"Remove it. {_FORMS}"
        )
        return Problem("unexpected", f"`{shown}` can't stand here.", token.span, fix)
