"""Text to tree: the passes in order, and every mistake gathered."""

from collections.abc import Collection, Mapping
from typing import Any

from modelspec.messages import Problem, SpecError
from modelspec.syntax.context import join_hyphenated, mark_density_bars, mark_statement
from modelspec.syntax.derivatives import declared_states, mark_derivative, mark_times
from modelspec.syntax.function_names import declared_functions, mark_applications
from modelspec.syntax.grammar import Unexpected, build
from modelspec.syntax.hints.misplaced_tokens import Stop
from modelspec.syntax.hints.other_languages import LIKELY, UNMISTAKABLE, find_habit
from modelspec.syntax.hints.unreadable_tokens import UNREADABLE, unreadable
from modelspec.syntax.latex.braces import read_groups
from modelspec.syntax.latex.commands import translate
from modelspec.syntax.latex.dummy_indices import index_priors
from modelspec.syntax.latex.implied_products import spell_products
from modelspec.syntax.lexer import Lexer
from modelspec.syntax.limits import MOST_CHARACTERS, MOST_MISTAKES, MOST_STATEMENTS, too_long, too_many_statements
from modelspec.syntax.r_paste.call import unwrap
from modelspec.syntax.r_paste.settings import CallSettings
from modelspec.syntax.statements import check_brackets, split_statements
from modelspec.syntax.tokens import Token
from modelspec.syntax.tree import Expr, Spec


def parse(text: str) -> Spec:
    """The tree of a spec in any spelling. Raises `SpecError` with all of its syntax errors."""
    try:
        return _Reader(text).spec()
    except SpecError as error:
        raise SpecError(error.problems, text) from None


def parse_expression(text: str, functions: Collection[str] = (), clocks: Mapping[str, str] | None = None) -> Expr:
    """The tree of one expression, such as `a + b > 0`.

    `functions` are those that have a prior in its model, and `clocks` has the clock of each of the model's states.
    """
    try:
        return _Reader(text, functions, clocks).expression()
    except SpecError as error:
        raise SpecError(error.problems, text) from None


def canonical_name(text: str) -> str:
    r"""The one spelling of a name: `mu` for `μ` and `\mu`. Any other text comes back as it is."""
    try:
        tokens = _Reader(text).tokens
    except SpecError:
        return text
    return tokens[0].value if len(tokens) == 1 and tokens[0].type == "NAME" else text


class _Reader:
    def __init__(self, text: str, functions: Collection[str] = (), clocks: Mapping[str, str] | None = None) -> None:
        if len(text) > MOST_CHARACTERS:
            raise too_long()
        self.text, self.functions, self.clocks = text, functions, clocks or {}
        self.lexer = lexer = Lexer(text)
        self.tokens = read_groups(translate(lexer.tokens, lexer.latex)) if lexer.mathematical else lexer.tokens

    def spec(self) -> Spec:
        pasted = unwrap(self.tokens)
        parts = list(split_statements(pasted.body))
        if len(parts) > MOST_STATEMENTS:
            raise SpecError(too_many_statements(parts[MOST_STATEMENTS][0].span))
        self.functions, self.clocks = declared_functions(parts), declared_states(parts)
        statements, settings, problems = [], CallSettings(), pasted.problems
        for position, part in enumerate([*parts, *pasted.arguments]):
            try:
                if position >= len(parts):
                    settings.read_argument(part)
                elif part[0].type == "SETTING":
                    settings.read_row(part)
                else:
                    statements.append(self._read(part, "statement"))
            except SpecError as error:
                problems += error.problems
                if len(problems) >= MOST_MISTAKES:
                    break
        problems = problems or [unreadable(token) for token in pasted.body if token.type == "}"]
        if problems or not statements:
            fix = "Write one statement a line, such as `y ~ Normal(mu, sigma)`."
            raise SpecError(problems or Problem("empty", "The spec has no statements.", fix=fix))
        if any(token.type == "_" for token in self.lexer.tokens):
            statements = index_priors(statements)
        data = tuple(settings.data.items())
        return Spec(tuple(statements), tuple(settings.constraints), data, settings.notes(), self.text)

    def expression(self) -> Expr:
        if not (tokens := [token for token in self.tokens if token.type != "NEWLINE"]):
            raise SpecError(Problem("empty", "The expression is empty.", fix="Write one such as `a + b` or `b > 0`."))
        return self._read(tokens, "expression")

    def _read(self, tokens: list[Token], start: str) -> Any:
        if start == "statement":
            tokens = mark_derivative(tokens)
        if habit := find_habit(tokens, UNMISTAKABLE):
            raise SpecError(habit)
        try:
            return self._build(tokens, start)
        except SpecError as error:
            raise SpecError(find_habit(tokens, LIKELY) or error.problems) from None

    def _build(self, tokens: list[Token], start: str) -> Any:
        if stray := next((token for token in tokens if token.type in UNREADABLE), None):
            raise SpecError(unreadable(stray))
        check_brackets(tokens)
        tokens = list(mark_applications(list(join_hyphenated(tokens)), self.functions))
        tokens = list(mark_times(tokens, self.clocks, self.lexer.mathematical))
        tokens = list(mark_density_bars(mark_statement(tokens) if start == "statement" else tokens))
        if self.lexer.mathematical:
            tokens = list(spell_products(tokens, self.lexer.latex))
        try:
            return build(tokens, start)
        except Unexpected as error:
            raise SpecError(Stop(tokens, error.position, self.text, start == "statement").explain()) from None
