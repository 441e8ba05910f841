"""Parameters that a density only compares with data, as it does a change point."""

from collections.abc import Iterable
from dataclasses import dataclass

from modelspec import ir
from modelspec.discrete.unknowns import is_elements_of
from modelspec.ir.facts.discrete import parameters_read

MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}


@dataclass(frozen=True)
class Comparison:
    """A test of whether `elements` of a parameter are `operation` than the data `threshold`."""

    operation: str
    elements: ir.Expr
    threshold: ir.Expr


def comparisons_of(model: ir.Model, roots: Iterable[ir.Expr], name: str) -> dict[ir.Expr, Comparison] | None:
    """The nodes that compare the parameter `name` with data. None if `roots` read it in any other way."""
    found, pending, seen = {}, list(roots), set()
    while pending:
        if (node := pending.pop()) in seen:
            continue
        seen.add(node)
        if isinstance(node, ir.Ref):
            owner = model.owners[node.name]
            if name == node.name or (isinstance(owner, ir.Outcome) and owner.imputed == name):
                return None
            pending += owner.expressions if isinstance(owner, ir.Definition) else []
        elif comparison := _as_comparison(model, node, name):
            found[node] = comparison
        else:
            pending += node.operands
    return found


def _as_comparison(model: ir.Model, node: ir.Expr, name: str) -> Comparison | None:
    """Arithmetic with data is moved to the other side, so `x - c > 0` is `c < x`."""
    if not (isinstance(node, ir.Apply) and node.operation in MIRRORED and parameters_read(model, node) == {name}):
        return None
    operation, (side, threshold) = node.operation, node.arguments
    if model.is_known(side):
        operation, side, threshold = MIRRORED[operation], threshold, side
    while model.is_known(threshold):
        if is_elements_of(model, side, name):
            return Comparison(operation, side, threshold)
        match model.resolved(side):
            case ir.Apply("sub", (first, second)) if model.is_known(first):
                operation, side, threshold = MIRRORED[operation], second, first - threshold
            case ir.Apply("sub", (first, second)):
                side, threshold = first, threshold + second
            case ir.Apply("add", terms):
                side, *others = sorted(terms, key=model.is_known)
                threshold = threshold - ir.apply("add", *others)
            case ir.Apply("mul", factors):
                side, *others = sorted(factors, key=model.is_known)
                if not _is_positive(model, scale := ir.apply("mul", *others)):
                    break
                threshold = threshold / scale
            case ir.Apply("div", (first, second)) if _is_positive(model, second):
                side, threshold = first, threshold * second
            case _:
                break
    return None


def _is_positive(model: ir.Model, expression: ir.Expr) -> bool:
    return model.is_known(expression) and bool((ir.known_value(model, expression) > 0).all())
