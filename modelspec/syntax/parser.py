from modelspec.messages import Problem, SpecError
from modelspec.syntax.context import *
from modelspec.syntax.grammar import Unexpected, build
from modelspec.syntax.lexer import Lexer
from modelspec.syntax.statements import *
from modelspec.syntax.tree import Expr, Spec


def _build(tokens, start):
    check_brackets(tokens)
    try:
        return build(mark_density_bars(list(join_hyphenated(tokens))), start)
    except Unexpected as error:
        raise SpecError(
            Problem("unexpected", "Not expected here.", tokens[min(error.position, len(tokens) - 1)].span)
        ) from None


def parse(text: str) -> Spec:
    tokens = Lexer(text).tokens
    solid = [i for i, token in enumerate(tokens) if token.type != "NEWLINE"]
    if len(solid) > 2 and tokens[solid[0]].is_word("alist") and tokens[solid[1]].type == "(":
        tokens = tokens[solid[1] + 1 : solid[-1]]
    try:
        return Spec(tuple(_build(mark_statement(part), "statement") for part in split_statements(tokens)), source=text)
    except SpecError as error:
        raise SpecError(error.problems, text) from None


def parse_expression(text: str) -> Expr:
    return _build(Lexer(text).tokens, "expression")


def canonical_name(text: str) -> str:
    tokens = Lexer(text).tokens
    return tokens[0].value if len(tokens) == 1 and tokens[0].type == "NAME" else text
