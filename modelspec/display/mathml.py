"""A spec as MathML, which browsers typeset with no script or font to fetch."""

from collections.abc import Iterable
from dataclasses import dataclass

from markupsafe import Markup

from modelspec.display.characters import visible
from modelspec.syntax import tree
from modelspec.syntax.alphabet import GREEK
from modelspec.syntax.precedence import ATOM, POWER, PRODUCT, level
from modelspec.syntax.text import number_text

LETTERS = {name: letter for letter, name in GREEK.items()} | {"Inf": "∞"}
SIGNS = {
    "-": "−", "*": "⋅", ".*": "⊙", "<=": "≤", ">=": "≥", "!=": "≠", "==": "=", "&": "∧", "|": "∨", "!": "¬",
    "<-": "←", "<<-": "←",
}  # fmt: skip
SPACE = Markup('<mspace width="0.35em"></mspace>')


@dataclass(frozen=True)
class Equation:
    """The right side is in pieces, between which a narrow page may break the line."""

    line: int
    left: Markup
    right: list[Markup]


def equations(spec: tree.Spec) -> list[Equation]:
    found = []
    for statement in spec.statements:
        left, first, *rest = _sides(statement)
        pieces = [first + rest[0], *rest[1:]] if rest else [first]
        found.append(Equation(statement.span.line, _tag("math", left), [_tag("math", one) for one in pieces]))
    return found


def _sides(node: tree.Statement) -> list[Markup]:
    if isinstance(node, tree.Expect):
        return [_text("expect"), SPACE, *_pieces(node.condition)]
    if isinstance(node, tree.Assign):
        return [_target(node.target), _sign(node.operator), *_pieces(node.value)]
    given = _sign("∣") + _listed(node.conditions) if node.conditions else Markup()
    cut = node.truncation
    bounds = [SPACE + _upright("T") + _fenced(_listed((cut.lower, cut.upper)), "[]")] if cut else []
    return [_target(node.target) + given, _sign("∼"), *_pieces(node.value), *bounds]


def _pieces(node: tree.Expr) -> list[Markup]:
    if isinstance(node, tree.Call) and len(node.arguments) > 1 and not (node.bar or node.keywords):
        first, *between, last = map(_expression, node.arguments)
        opening, comma = _upright(node.function.id) + _bracket("("), _sign(",")
        return [opening + first + comma, *(one + comma for one in between), last + _bracket(")")]
    return _terms(node) if isinstance(node, tree.Operation) and level(node) < PRODUCT else [_expression(node)]


def _target(target: tree.Target) -> Markup:
    text = _listed(target.names)
    if target.clock:
        return _tag(
            "mfrac", *(_tag("mrow", _upright("d"), _expression(name)) for name in (*target.names, target.clock))
        )
    if target.subscripts:
        text = _tag("msub", _fenced(text) if target.names[1:] else text, _listed(target.subscripts))
    if target.inputs:
        text += _fenced(_listed(target.inputs))
    if target.wrapper:
        text = _upright(target.wrapper.id) + _fenced(text)
    if shape := target.declaration:
        sizes = _fenced(_listed(shape.sizes), "[]") if shape.sizes else Markup()
        text = _upright(shape.kind) + sizes + _text(":") + SPACE + text
    return _text(f"{target.tag}>") + SPACE + text if target.tag else text


def _expression(node: tree.Expr | None) -> Markup:
    """Always one element."""
    match node:
        case tree.Number(value):
            return _tag("mn", number_text(value))
        case tree.Text(label):
            return _text(f"“{label}”")
        case tree.Name(name):
            return _name(name)
        case tree.Bar(name):
            return Markup('<mover accent="true">{}<mo>‾</mo></mover>').format(_name(name))
        case tree.Unary(operator, operand):
            return _tag("mrow", _tag("mo", SIGNS[operator]), _operand(operand, POWER))
        case tree.Operation((base, exponent), ("^",)):
            return _tag("msup", _operand(base, ATOM), _expression(exponent))
        case tree.Operation():
            return _tag("mrow", *_terms(node))
        case tree.Call(tree.Name("sqrt"), (argument,), ()):
            return _tag("msqrt", _expression(argument))
        case tree.Call():
            return _tag("mrow", _upright(node.function.id), _fenced(_arguments(node)))
        case tree.Slice(first, last):
            return _tag("mrow", _expression(first), _text(":"), _expression(last))
        case tree.Index(base, subscripts):
            return _tag("msub", _operand(base, ATOM), _tag("mrow", _commas(map(_subscript, subscripts))))
        case tree.Applied(name, subscripts, inputs):
            head = _expression(tree.Index(name, subscripts) if subscripts else name)
            return _tag("mrow", head, _fenced(_listed(inputs)))
    return _text("" if node is None else "?")


def _subscript(node: tree.Expr) -> Markup:
    """`g[i]` keeps its brackets, as in textbooks."""
    if isinstance(node, tree.Index):
        return _operand(node.base, ATOM) + _fenced(_commas(map(_subscript, node.subscripts)), "[]")
    return _expression(node)


def _terms(node: tree.Operation) -> list[Markup]:
    first, *rest = (_operand(operand, level(node) + 1) for operand in node.operands)
    return [first, *(_sign(operator) + operand for operator, operand in zip(node.operators, rest, strict=True))]


def _operand(node: tree.Expr, least: int) -> Markup:
    return _expression(node) if level(node) >= least else _fenced(_expression(node))


def _arguments(call: tree.Call) -> Markup:
    parts = list(map(_expression, call.arguments))
    parts += [_upright(keyword.name) + _sign("=") + _expression(keyword.value) for keyword in call.keywords]
    return parts[0] + _sign("∣") + _commas(parts[1:]) if call.bar else _commas(parts)


def _name(name: str) -> Markup:
    """`sigma_a` is σ with a subscript."""
    stem, _, below = name.partition("_")
    if (stem in LETTERS or len(stem) == 1) and below.isalnum():
        return _tag("msub", _name(stem), _name(below))
    return _tag("mn" if name.isdigit() else "mi", visible(LETTERS.get(name, name)))


def _listed(nodes: Iterable[tree.Expr | None]) -> Markup:
    return _tag("mrow", _commas(map(_expression, nodes)))


def _commas(parts: Iterable[Markup]) -> Markup:
    return _tag("mo", ",").join(parts)


def _fenced(inside: Markup, brackets: str = "()") -> Markup:
    return _tag("mrow", _bracket(brackets[0]), inside, _bracket(brackets[1]))


def _bracket(bracket: str) -> Markup:
    return Markup('<mo stretchy="false">{}</mo>').format(bracket)


def _sign(operator: str) -> Markup:
    return Markup('<mo form="infix">{}</mo>').format(SIGNS.get(operator, operator))


def _upright(name: str) -> Markup:
    return Markup('<mi mathvariant="normal">{}</mi>').format(visible(name))


def _text(text: str) -> Markup:
    return _tag("mtext", visible(text))


def _tag(name: str, *contents: str) -> Markup:
    """Contents that are not already `Markup` are escaped."""
    return Markup("<{0}>{1}</{0}>").format(name, Markup().join(contents))
