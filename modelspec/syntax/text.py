"""The tree in the plain spelling."""

import re
from collections.abc import Iterable

from modelspec.syntax import tree
from modelspec.syntax.alphabet import GREEK, MACRON, OVERLINE, fold
from modelspec.syntax.context import DENSITY_ENDINGS, HYPHENATED
from modelspec.syntax.lexer import Lexer
from modelspec.syntax.limits import LONGEST_NAME
from modelspec.syntax.precedence import AND, ATOM, OR, POWER, SIGN, level
from modelspec.syntax.tree import Expr, Spec, Statement

ASCII_NAME = re.compile(r"[A-Za-z_]\w*(?:\.\w+)*", re.ASCII)
_LETTERS = {name: letter for letter, name in GREEK.items()}


def to_text(node: Spec | Statement | Expr) -> str:
    """The plain spelling, which parses back to the same tree."""
    match node:
        case Spec(statements, constraints, data):
            return _call(node) if constraints or data else "\n".join(map(to_text, statements))
        case tree.Tilde(target, value, conditions, cut):
            given = f" | {_listed(conditions)}" if conditions else ""
            bounds = f" T[{_optional(cut.lower)}, {_optional(cut.upper)}]" if cut else ""
            return f"{_target(target)}{given} ~ {to_text(value)}{bounds}"
        case tree.Assign(target, value, operator):
            return f"{_target(target)} {operator} {to_text(value)}"
        case tree.Expect(condition):
            return f"expect {to_text(condition)}"
    return _expression(node)


def number_text(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def _expression(node: Expr) -> str:
    match node:
        case tree.Number(value):
            return number_text(value)
        case tree.Text(label):
            return _quoted(label, '"')
        case tree.Name(name):
            return _name(name)
        case tree.Bar(name):
            return _bar(name)
        case tree.Unary("!", operand):
            return "!" + (to_text(operand) if isinstance(operand, tree.Name | tree.Call) else f"({to_text(operand)})")
        case tree.Unary(operator, operand):
            return operator + _operand(operand, POWER)
        case tree.Operation((base, exponent), ("^",)):
            return f"{_operand(base, ATOM)}^{_operand(exponent, SIGN)}"
        case tree.Operation(operands, operators):
            first, *rest = (_operand(operand, level(node) + 1) for operand in operands)
            return first + "".join(f" {operator} {operand}" for operator, operand in zip(operators, rest, strict=True))
        case tree.Call(tree.Name(name)):
            return f"{name if HYPHENATED.fullmatch(name) else _name(name)}({_arguments(node)})"
        case tree.Slice(first_end, last_end):
            return f"{_optional(first_end)}:{_optional(last_end)}" if first_end or last_end else ""
        case tree.Index(base, subscripts):
            return f"{_operand(base, ATOM)}[{_listed(subscripts)}]"
        case tree.Applied(name, subscripts, inputs):
            return f"{to_text(tree.Index(name, subscripts) if subscripts else name)}({_listed(inputs)})"
    return "?"


def _operand(node: Expr, least: int) -> str:
    return to_text(node) if level(node) >= least else f"({to_text(node)})"


def _arguments(call: tree.Call) -> str:
    first_level = AND if call.function.id.endswith(DENSITY_ENDINGS) else OR
    parts = [_operand(first, first_level) for first in call.arguments[:1]] + list(map(to_text, call.arguments[1:]))
    parts += [f"{_name(keyword.name)} = {to_text(keyword.value)}" for keyword in call.keywords]
    return f"{parts[0]} | {', '.join(parts[1:])}" if call.bar else ", ".join(parts)


def _listed(nodes: Iterable[Expr]) -> str:
    return ", ".join(map(to_text, nodes))


def _optional(node: Expr | None) -> str:
    return "" if node is None else to_text(node)


def _name(name: str) -> str:
    if ASCII_NAME.fullmatch(name):
        return name
    is_bare = len(name) <= LONGEST_NAME and [(token.type, token.value) for token in Lexer(name).tokens] == [
        ("NAME", name)
    ]
    return name if is_bare else _quoted(name, "`")


def _bar(name: str) -> str:
    letter = _LETTERS.get(name, name)
    return letter + MACRON if len(letter) == 1 and letter.isalpha() else _name(name) + OVERLINE


def _quoted(text: str, quote: str) -> str:
    return quote + "".join(_escaped(char, quote) for char in text) + quote


def _escaped(char: str, quote: str) -> str:
    if char in ("\\", quote):
        return "\\" + char
    if char.isprintable() and fold(char) not in ("\\", quote):
        return char
    return f"\\u{ord(char):04x}" if ord(char) <= 0xFFFF else f"\\U{ord(char):08x}"


def _target(target: tree.Target) -> str:
    text = _listed(target.names)
    if target.clock:
        clock = to_text(target.clock)
        return (
            f"d{text}/d{clock}"
            if len(text) == len(clock) == 1 and f"{text}{clock}".isascii()
            else f"d({text})/d({clock})"
        )
    if target.inputs and target.names[1:]:
        return _listed(tree.Applied(name, (), target.inputs) for name in target.names)
    if len(target.names) > 1 and (target.subscripts or target.wrapper):
        text = f"c({text})"
    if target.subscripts:
        text += f"[{_listed(target.subscripts)}]"
    if target.inputs:
        text += f"({_listed(target.inputs)})"
    if target.wrapper:
        text = f"{to_text(target.wrapper)}({text})"
    if shape := target.declaration:
        text = f"{shape.kind}[{_listed(shape.sizes)}]: {text}" if shape.sizes else f"{shape.kind}: {text}"
    return f"{target.tag}> {text}" if target.tag else text


def _call(spec: Spec) -> str:
    """Only a pasted call can hold data and constraints."""
    lines = ",\n".join(f"    {to_text(statement)}" for statement in spec.statements)
    lists = "".join(f", {entry.function.id} = list({_arguments(entry)})" for entry in settings(spec))
    return f"ulam(alist(\n{lines}\n){lists})"


def settings(spec: Spec) -> list[tree.Call]:
    """The spec's data and constraints, if it has any, as calls of those names."""
    lists = {
        "data": tuple(tree.Keyword(name, _literal(value)) for name, value in spec.data),
        "constraints": tuple(tree.Keyword(entry.name.id, _bounds(entry)) for entry in spec.constraints),
    }
    return [tree.Call(tree.Name(name), (), entries) for name, entries in lists.items() if entries]


def _literal(value: float | str | tuple[float | str | None, ...] | None) -> Expr:
    if isinstance(value, tuple):
        return tree.Call(tree.Name("c"), tuple(map(_literal, value)))
    if value is None or isinstance(value, str):
        return tree.Name("NA") if value is None else tree.Text(value)
    return tree.Unary("-", tree.Number(-value)) if value < 0 else tree.Number(abs(value))


def _bounds(constraint: tree.Constraint) -> tree.Text:
    ends = (("lower", constraint.lower), ("upper", constraint.upper))
    return tree.Text(",".join(f"{end}={number_text(value)}" for end, value in ends if value is not None))
