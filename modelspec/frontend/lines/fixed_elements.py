"""Lines that fix some of a parameter's elements, as `b["control"] = 0` does for a reference level."""

import math

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.frontend.expressions.indexing import EVERYTHING, position_of
from modelspec.frontend.lines.parameters import add_hidden, define_parameter
from modelspec.frontend.mistakes import Mistake, quoted
from modelspec.frontend.names.roles import FIRST, wrapper_of
from modelspec.frontend.scope import Scope
from modelspec.frontend.shapes import Dim, Typed
from modelspec.syntax import tree


def fix_elements(scope: Scope, name: str) -> None:
    """Make the parameter `name`, just read, a definition over its fixed values and a hidden vector of the others."""
    line, parameter, whole = scope.roles.random[name][0], scope.draft.variables.get(name), scope.symbols[name]
    left = Typed(whole.expr, whole.dims, node=line.target.names[0])
    if not _has_separate_elements(parameter, line):
        message = f"`{name}` doesn't have one plain prior for each element, so an element can't be fixed."
        fix = f"Give the free elements a name of their own, and join them: `{name} = c(0, free)`."
        raise Mistake("defines-element", message, scope.roles.fixed[name][0].target.span, fix)
    assert isinstance(parameter, ir.Parameter)
    values = fixed_values(scope, left, scope.roles.fixed[name]).ravel()
    is_free = np.isnan(values)
    if not is_free.any():
        message = f"Every element of `{name}` is fixed, so its prior is for nothing."
        fix = f"Check its labels, or declare its size, as in `vector[3]: {name} ~ ...`."
        raise Mistake("defines-element", message, scope.roles.fixed[name][0].target.span, fix)
    free = np.flatnonzero(is_free)

    def at_free_elements(argument: ir.Expr) -> ir.Expr:
        if not argument.rank:
            return argument
        return ir.take(ir.apply("flatten", argument * ir.const(np.ones(left.shape))), ir.const(free))

    prior = ir.map_expressions(parameter.prior, at_free_elements)
    del scope.draft.variables[name]
    hidden = add_hidden(scope, line, f"{name}_free", (Dim(len(free)),), prior)
    joined = ir.apply("concatenate", hidden.expr, ir.const(values[~is_free]))
    places = np.argsort(np.argsort(~is_free, kind="stable"))
    define_parameter(scope, line, name, left.dims, ir.take(joined, ir.const(places.reshape(left.shape))))


def free_elements(expression: ir.Expr) -> ir.Expr | None:
    """The hidden vector, where `expression` is the value that `fix_elements` gives a parameter."""
    match expression:
        case ir.Take(ir.Apply("concatenate", (ir.Ref() as hidden, ir.Const())), (ir.Const(),)):
            return hidden
    return None


def fixed_values(scope: Scope, left: Typed, lines: list[tree.Assign]) -> NDArray[np.float64]:
    """The value that `lines` give to each element of `left`, and NaN for one that is free."""
    values = np.full(left.shape, np.nan)
    for line in lines:
        cells, value = _cells(scope, left, line.target), _value(scope, line)
        if np.any(~np.isnan(values[cells]) & (values[cells] != value)):
            message = f"An element of {left.text} is fixed at two different values."
            raise Mistake("defined-twice", message, line.target.span, "Keep one of the lines.")
        values[cells] = value
    return values


def _has_separate_elements(parameter: ir.Variable | None, line: tree.Tilde) -> bool:
    declaration = line.target.declaration
    if not isinstance(parameter, ir.Parameter) or (
        declaration and declaration.kind not in ("real", "vector", "matrix")
    ):
        return False
    return wrapper_of(line.value) != "custom" and not ir.event_rank(parameter.prior)


def _value(scope: Scope, line: tree.Assign) -> float:
    value = scope.number(line.value)
    if not value.known or value.dims or not math.isfinite(number := float(scope.value(value))):
        message = f"An element can be fixed only at a number, and {value.text} is not one."
        raise Mistake("defines-element", message, line.value.span, "Define the whole vector: `v = c(first, second)`.")
    return number


def _cells(scope: Scope, left: Typed, target: tree.Target) -> tuple[int | slice, ...]:
    """An empty subscript, or the index of the prior's line, stands for all the labels."""
    if len(target.subscripts) != left.rank:
        message = f"This left side doesn't name an element of {left.text}, which is {left.describe()}."
        raise Mistake("bad-index", message, target.span, "Give it as many subscripts as its prior's line has.")
    cells: list[int | slice] = []
    for dim, subscript in zip(left.dims, target.subscripts, strict=True):
        is_index = isinstance(subscript, tree.Name) and dim.axis is not None and dim.axis.column == subscript.id
        cells.append(slice(None) if is_index or subscript == EVERYTHING else _position(left, dim, subscript))
    return tuple(cells)


def _position(left: Typed, dim: Dim, subscript: tree.Expr) -> int:
    """Among labels that are text, a number is a position."""
    match subscript:
        case tree.Name(name) if name == FIRST:
            return 0
        case tree.Number(value) if dim.axis is not None and dim.axis.labels.dtype.kind == "U":
            return position_of(left, Dim(dim.size), value, subscript)
        case tree.Number(label) | tree.Text(label):
            return position_of(left, dim, label, subscript)
        case tree.Unary("-", tree.Number(value)):
            return position_of(left, dim, -value, subscript)
    message = f"{quoted(subscript)} is neither a label of {left.text} nor the index of its prior."
    raise Mistake("bad-index", message, subscript.span, f"Write a label in quotes, a number or `{FIRST}`.")
