"""The grammar of one statement, and the tree that each rule builds."""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import Any, cast

from lark import Lark, Transformer, UnexpectedToken, v_args

from modelspec.messages import SpecError
from modelspec.syntax import tree
from modelspec.syntax.limits import MOST_NESTING, too_deep
from modelspec.syntax.targets import as_declaration, as_tag, as_target
from modelspec.syntax.tokens import Token, cover, mistake
from modelspec.syntax.tree import Call, Expr, Index, Name, Node, Slice, Target

# `!` takes a whole comparison, as in R: the parser settles that conflict by shifting.
GRAMMAR = """
?statement: left "~" expression truncation?                   -> tilde
          | left "|" conditions "~" expression truncation?    -> conditional
          | left ("=" | "<-" | "<<-") expression              -> assign
          | RATE name name ("=" | "<-" | "<<-") expression    -> rate
          | EXPECT expression                                 -> expect
?left: declared | postfix ">" declared                        -> tagged
?declared: target | postfix ":" target                        -> shaped
target: postfix ("," postfix)*
conditions: expression ("," expression)*
truncation: TRUNCATE "[" bound "," bound "]"
bound: expression?

?expression: conjunction ("|" conjunction)*
?conjunction: comparison ("&" comparison)*
?comparison: sum (_compare sum)*
?sum: product (_add product)*
?product: matrices (_multiply matrices)*
?matrices: signed ("%*%" signed)*
?signed: power | _add signed -> unary | "!" comparison -> unary
?power: postfix | postfix "^" signed
?postfix: atom
        | postfix "[" subscripts "]"                          -> index
        | postfix "[" "[" subscripts "]" "]"                  -> index
        | postfix APPLIED "(" conditions ")"                  -> applied
        | postfix "'"                                         -> transpose
?atom: name | NUMBER -> number | STRING -> text | BAR -> bar | "?" -> hole
     | OUTCOME name                                           -> unary
     | "(" expression ")"                                     -> bracketed
     | name "(" _arguments? ")"                               -> call
     | name "(" expression GIVEN _arguments? ")"              -> call
name: NAME
_arguments: argument _more* ","?
_more: "," argument
?argument: expression | name "=" expression                   -> keyword
subscripts: subscript ("," subscript)*
subscript: bound | bound ":" bound

_compare: "<" | "<=" | ">" | ">=" | "==" | "!="
_add: "+" | "-"
_multiply: "*" | "/" | "@" | ".*" | BESIDE
%declare NAME NUMBER STRING BAR EXPECT TRUNCATE OUTCOME GIVEN BESIDE APPLIED RATE
"""
_UNIFORM = ("u", "unif", "uniform")
_COMPOUND = ("mixture", "dmixture", "censored")


class Unexpected(Exception):
    """The grammar has no place for the token at `position`, which may be one past the last."""

    def __init__(self, position: int) -> None:
        self.position = position


@v_args(inline=True)
class _Builder(Transformer):
    def tilde(self, target: Target, _: Token, value: Expr, cut: tree.Truncation | None = None) -> tree.Tilde:
        _check_depth(value)
        return tree.Tilde(target, _distribution(value), (), cut, span=cover(target, cut or value))

    def conditional(self, target: Target, _: Token, conditions: tuple[Expr, ...], *rest: Any) -> tree.Tilde:
        return replace(self.tilde(target, *rest), conditions=conditions)

    def assign(self, target: Target, operator: Token, value: Expr) -> tree.Assign:
        return tree.Assign(target, value, operator.value, span=cover(target, value))

    def rate(self, left: Token, state: Name, clock: Name, operator: Token, value: Expr) -> tree.Assign:
        return self.assign(Target((state,), clock=clock, span=left.span), operator, value)

    def expect(self, word: Token, condition: Expr) -> tree.Expect:
        return tree.Expect(condition, span=cover(word, condition))

    def tagged(self, tag: Expr, _: Token, target: Target) -> Target:
        return replace(target, tag=as_tag(tag), span=cover(tag, target))

    def shaped(self, shape: Expr, _: Token, target: Target) -> Target:
        return replace(target, declaration=as_declaration(shape), span=cover(shape, target))

    def target(self, *parts: Any) -> Target:
        for item in parts[::2]:
            _check_depth(item)
        return as_target(parts[::2])

    def conditions(self, *parts: Any) -> tuple[Expr, ...]:
        return parts[::2]

    subscripts = conditions

    def truncation(self, *parts: Any) -> tree.Truncation:
        return tree.Truncation(parts[2], parts[4], span=cover(parts[0], parts[-1]))

    def bound(self, value: Expr | None = None) -> Expr | None:
        return value

    def subscript(self, first: Expr | None, colon: Token | None = None, last: Expr | None = None) -> Expr | None:
        return first if colon is None else Slice(first, last, span=cover(first or colon, last or colon))

    def index(self, base: Expr, *parts: Any) -> Index:
        whole = Slice(None, None, span=cover(parts[0], parts[-1]))
        return Index(base, tuple(part or whole for part in parts[len(parts) // 2]), span=cover(base, parts[-1]))

    def expression(self, *parts: Any) -> tree.Operation:
        operators = tuple("@" if token.value == "%*%" else token.value for token in parts[1::2])
        return tree.Operation(parts[::2], operators, span=cover(parts[0], parts[-1]))

    conjunction = comparison = sum = matrices = power = expression

    def product(self, *parts: Any) -> tree.Operation:
        for earlier, later, factor in zip(parts[1::2], parts[3::2], parts[4::2], strict=False):
            if (earlier.value, later.type) == ("/", "BESIDE"):
                message = "It isn't clear whether this is above or below the line of the division."
                raise mistake("ambiguous-product", message, factor, "Add brackets: `a / (b c)` or `(a / b) c`.")
        return self.expression(*parts)

    def unary(self, operator: Token, operand: Expr) -> Expr:
        if operator.value == "+":
            return operand
        return tree.Unary(operator.value, operand, span=cover(operator, operand))

    def transpose(self, matrix: Expr, prime: Token) -> Call:
        return Call(Name("t", span=prime.span), (matrix,), span=cover(matrix, prime))

    def bracketed(self, opener: Token, inner: Expr, closer: Token) -> Expr:
        return replace(inner, span=cover(opener, closer))

    def call(self, function: Name, *parts: Node | Token) -> Call:
        keywords = tuple(part for part in parts if isinstance(part, tree.Keyword))
        arguments = tuple(cast(Expr, part) for part in parts if not isinstance(part, Token | tree.Keyword))
        bar = any(isinstance(part, Token) and part.type == "GIVEN" for part in parts)
        return Call(function, arguments, keywords, bar, span=cover(function, parts[-1]))

    def applied(self, head: Name | Index, _: Token, __: Token, inputs: tuple[Expr, ...], closer: Token) -> Expr:
        name, subscripts = (head.base, head.subscripts) if isinstance(head, Index) else (head, ())
        return tree.Applied(cast(Name, name), subscripts, inputs, span=cover(head, closer))

    def keyword(self, name: Name, _: Token, value: Expr) -> tree.Keyword:
        return tree.Keyword(name.id, value, span=cover(name, value))

    def name(self, token: Token) -> Name:
        return Name(token.value, span=token.span)

    def number(self, token: Token) -> tree.Number:
        if math.isinf(value := float(token.value)):
            raise mistake("number-too-large", "This number is too large to hold.", token, "Write `Inf` for infinity.")
        return tree.Number(value, span=token.span)

    def text(self, token: Token) -> tree.Text:
        return tree.Text(token.value, span=token.span)

    def bar(self, token: Token) -> tree.Bar:
        return tree.Bar(token.value, span=token.span)

    def hole(self, token: Token) -> tree.Hole:
        return tree.Hole(span=token.span)


def _distribution(value: Expr) -> Expr:
    """Where a distribution belongs, `U[0, 1]` is a call."""
    match value:
        case Index(Name(name) as function, (low, high) as ends) if name.lower() in _UNIFORM:
            return value if Slice in (type(low), type(high)) else Call(function, ends, span=value.span)
        case Call(Name(name), arguments) if name.lower() in _COMPOUND:
            weights = int(name.lower() != "censored")
            return replace(value, arguments=(*arguments[:weights], *map(_distribution, arguments[weights:])))
    return value


def _check_depth(root: Node) -> None:
    level = [root]
    for _ in range(MOST_NESTING + 1):
        parts = (part for node in level for value in vars(node).values() for part in _each(value))
        if not (level := [part for part in parts if isinstance(part, Node)]):
            return
    raise SpecError(too_deep(level[0].span))


def _each(value: object) -> tuple[object, ...]:
    return value if isinstance(value, tuple) else (value,)


@cache
def _parser() -> tuple[Lark, dict[str, str]]:
    """The parser, and its name for each sign."""
    starts = ["statement", "expression"]
    parser = Lark(GRAMMAR, parser="lalr", lexer="basic", start=starts, keep_all_tokens=True, transformer=_Builder())
    return parser, {terminal.pattern.value: terminal.name for terminal in parser.terminals}


def build(tokens: Iterable[Token], start: str) -> Any:
    """The tree of a `statement` or an `expression`."""
    parser, terminals = _parser()
    state = parser.parse_interactive("", start=start)
    position = 0
    try:
        for token in tokens:
            fed = Token(terminals[token.type], token.type, token.span) if token.type in terminals else token
            state.feed_token(cast(Any, fed))
            position += 1
        result = state.feed_eof()
    except UnexpectedToken:
        raise Unexpected(position) from None
    _check_depth(result)
    return result
