"""The tree as LaTeX that MathJax and KaTeX can show, and that parses back to the same tree."""

import re
from collections.abc import Iterable
from decimal import Decimal

from modelspec.syntax import tree
from modelspec.syntax.alphabet import GREEK_NAMES
from modelspec.syntax.context import DENSITY_ENDINGS, HYPHENATED
from modelspec.syntax.latex.braces import ROW
from modelspec.syntax.latex.commands import FUNCTIONS, SIGNS
from modelspec.syntax.precedence import AND, ATOM, OR, POWER, PRODUCT, level
from modelspec.syntax.text import ASCII_NAME, number_text, settings
from modelspec.syntax.tree import Call, Expr, Index, Name, Operation, Spec, Statement
from modelspec.syntax.verbatim_text import write_label, write_name

_SIGNS = {plain: "\\" + commands.split()[0] for plain, commands in SIGNS.items()}
_SIGNS |= {"<": "<", ">": ">", "=": "=", "/": "/", "@": r"\mathbin{@}"}
_SUBSCRIPTED = re.compile(r"([A-Za-z]+)_([0-9]+|[A-Za-z][A-Za-z0-9]*)")
_LONGEST_DECIMAL = 12
_TERMS_IN_A_ROW = 6


def to_latex(spec: Spec) -> str:
    """An `aligned` block, without dollar signs round it."""
    rows = list(map(_statement, spec.statements))
    rows += [rf"\text{{{entry.function.id}:}} &\; ({_arguments(entry)})" for entry in settings(spec)]
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"


def latex_of(node: Statement | Expr) -> str:
    """One row of such a block, or one expression."""
    return _statement(node) if isinstance(node, tree.Tilde | tree.Assign | tree.Expect) else _expression(node)


def _statement(node: Statement) -> str:
    if isinstance(node, tree.Expect):
        return rf"\text{{expect}} &\quad {_expression(node.condition)}"
    if isinstance(node, tree.Assign):
        return f"{_target(node.target)} &{_SIGNS[node.operator]} {_right_side(node.value)}"
    given = rf" \mid {_listed(node.conditions)}" if node.conditions else ""
    cut = node.truncation
    bounds = rf" \; \mathrm{{T}}[{_optional(cut.lower)}, {_optional(cut.upper)}]" if cut else ""
    return rf"{_target(node.target)}{given} &\sim {_right_side(node.value)}{bounds}"


def _right_side(node: Expr) -> str:
    """A long sum goes on over several rows."""
    if not isinstance(node, Operation) or node.operators[0] not in ("+", "-"):
        return _expression(node)
    terms = _terms(node)
    rows = ("".join(terms[start : start + _TERMS_IN_A_ROW]) for start in range(0, len(terms), _TERMS_IN_A_ROW))
    return " \\\\\n&\\quad".join(rows)


def _target(target: tree.Target) -> str:
    if target.clock:
        return rf"\frac{{d\,{_listed(target.names)}}}{{d\,{_expression(target.clock)}}}"
    is_joined = len(target.names) > 1 and (target.subscripts or target.wrapper)
    items: tuple[Expr, ...] = (Call(Name("c"), target.names),) if is_joined else target.names
    if target.inputs:
        items = tuple(tree.Applied(name, target.subscripts, target.inputs) for name in target.names)
    elif target.subscripts:
        items = (Index(items[0], target.subscripts),)
    text = f"{_function(target.wrapper.id)}({_listed(items)})" if target.wrapper else _listed(items)
    if shape := target.declaration:
        sizes = f"[{_listed(shape.sizes)}]" if shape.sizes else ""
        text = rf"{_upright(shape.kind)}{sizes}{{:}}\; {text}"
    return rf"{_upright(target.tag)}{{>}}\; {text}" if target.tag else text


def _expression(node: Expr) -> str:
    match node:
        case tree.Number(value):
            return _number(value)
        case tree.Text(label):
            return write_label(label)
        case Name(name):
            return _name(name)
        case tree.Bar(name):
            return rf"\{'bar' if _is_symbol(name) else 'overline'}{{{_name(name)}}}"
        case tree.Unary("!", operand):
            return rf"\lnot {_operand(operand, ATOM)}"
        case tree.Unary(operator, operand):
            return operator + _operand(operand, POWER)
        case Operation((base, exponent), ("^",)):
            return f"{_base(base)}^{{{_expression(exponent)}}}"
        case Operation((above, below), ("/",)):
            return rf"\frac{{{_expression(above)}}}{{{_expression(below)}}}"
        case Operation():
            return "".join(_terms(node))
        case Call():
            return _call(node)
        case tree.Slice(first, last):
            return f"{_optional(first)}{{:}}{_optional(last)}" if first or last else ""
        case Index(Name(name), (Name("i") | Index(Name(), (Name("i"),)) as index,)) if "_" not in name:
            subscript = f"{_expression(index.base)}[{ROW}]" if isinstance(index, Index) else ROW
            return f"{_name(name)}_{{{subscript}}}"
        case Index(base, subscripts):
            return f"{_base(base)}[{_listed(subscripts)}]"
        case tree.Applied(name, subscripts, inputs):
            return _expression(Index(name, subscripts) if subscripts else name) + _bracketed(_listed(inputs))
    return "{?}"


def _terms(node: Operation) -> list[str]:
    """Each operand, after the sign that joins it to the one before."""
    texts = [_operand(operand, level(node) + 1) for operand in node.operands]
    terms = texts[:1]
    for position, (operator, text) in enumerate(zip(node.operators, texts[1:], strict=True)):
        may_omit = operator == "*" and "/" not in node.operators[max(0, position - 1) : position]
        beside = may_omit and _reads_as_product(node.operands[position], text)
        terms.append(rf"\,{text}" if beside else f" {_SIGNS.get(operator, operator)} {text}")
    return terms


def _reads_as_product(left: Expr, right: str) -> bool:
    """Whether a product needs no sign: after a number or a letter, and before a name or a bracket."""
    name = left.id if isinstance(left, Name) else ""
    if right.startswith(("(", r"\left(")):
        return name in GREEK_NAMES and name.islower()
    is_short = isinstance(left, tree.Number) or _is_symbol(name.partition("_")[0])
    return is_short and bool(re.match(r"(?!T|\\frac|\\text|\\mathtt)[A-Za-z\\]", right))


def _operand(node: Expr, least: int) -> str:
    is_fraction = isinstance(node, Operation) and node.operators == ("/",)
    stands_alone = level(node) >= least or (is_fraction and PRODUCT <= least < ATOM)
    return _expression(node) if stands_alone else _bracketed(_expression(node))


def _base(node: Expr) -> str:
    text = _operand(node, ATOM)
    return _bracketed(text) if text.endswith(r"^{\top}") else text


def _bracketed(text: str) -> str:
    return rf"\left({text}\right)" if r"\frac" in text else f"({text})"


def _call(call: Call) -> str:
    match call:
        case Call(Name("sqrt"), (argument,), (), False):
            return rf"\sqrt{{{_expression(argument)}}}"
        case Call(Name("abs"), (argument,), (), False):
            return rf"\left|{_expression(argument)}\right|"
        case Call(Name("t"), (argument,), (), False):
            return rf"{_base(argument)}^{{\top}}"
    return _function(call.function.id) + _bracketed(_arguments(call))


def _arguments(call: Call) -> str:
    first_level = AND if call.function.id.endswith(DENSITY_ENDINGS) else OR
    parts = [_operand(first, first_level) for first in call.arguments[:1]] + list(map(_expression, call.arguments[1:]))
    parts += [f"{_name(keyword.name)} = {_expression(keyword.value)}" for keyword in call.keywords]
    return rf"{parts[0]} \mid {', '.join(parts[1:])}" if call.bar else ", ".join(parts)


def _listed(nodes: Iterable[Expr]) -> str:
    return ", ".join(map(_expression, nodes))


def _optional(node: Expr | None) -> str:
    return "" if node is None else _expression(node)


def _number(value: float) -> str:
    decimal = format(Decimal(text := number_text(value)), "f")
    return decimal if "e" not in text or len(decimal) <= _LONGEST_DECIMAL else rf"\text{{{text.replace('+', '')}}}"


def _is_symbol(name: str) -> bool:
    return name in GREEK_NAMES or (len(name) == 1 and name.isascii() and name.isalpha())


def _name(name: str) -> str:
    if _is_symbol(name):
        return name if len(name) == 1 else "\\" + name
    if (parts := _SUBSCRIPTED.fullmatch(name)) and _is_symbol(parts[1]) and parts[2] != ROW:
        return f"{_name(parts[1])}_{{{parts[2] if parts[2].isdigit() else _name(parts[2])}}}"
    if name == "Inf":
        return r"\infty"
    return _upright(name) if ASCII_NAME.fullmatch(name) else write_name(name)


def _function(name: str) -> str:
    if name in FUNCTIONS:
        return "\\" + name
    is_plain = name.isascii() and (ASCII_NAME.fullmatch(name) or HYPHENATED.fullmatch(name))
    return _upright(name, "operatorname") if is_plain else write_name(name)


def _upright(name: str, font: str = "mathrm") -> str:
    return "\\" + font + "{" + name.replace("_", r"\_") + "}"
