"""Keeping what has no value from passing for false, or for an observation."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import reduce

from modelspec import ir
from modelspec.functions.operations import COMPARISONS


def keeping_gaps(model: ir.Model, names: Iterable[str], new: Collection[str]) -> ir.Model:
    """The model in which the definitions `names` have no value wherever something that they test has none.

    NumPy would call such a test false. The outcomes that are `new` have no value in rows that no line covers.
    """

    def change(node: ir.Expr) -> ir.Expr:
        match node:
            case ir.Apply(operation, (left, right)) if operation in COMPARISONS:
                varying = [side for side in (left, right) if not isinstance(side, ir.Const)]
                tested = varying[0] if len(varying) == 1 else left - right
                return _only_where(1 - ir.apply("is_missing", tested), node)
            case ir.Apply("where", (test, _, _)):
                return _only_where(1 - ir.apply("is_missing", test), node)
            case ir.Ref(name) if name in new and (covered := coverage(model, name)):
                while 0 < covered.rank < node.rank:
                    covered = ir.apply("column", covered)
                return _only_where(covered, node)
        return node

    variables = dict(model.variables)
    for name in names:
        definition = variables[name]
        assert isinstance(definition, ir.Definition)
        variables[name] = replace(definition, value=ir.substitute(definition.value, change))
    return replace(model, variables=variables)


def coverage(model: ir.Model, column: str) -> ir.Expr | None:
    """1 in the rows that some line of the outcome covers, and 0 in others. None if a line covers all."""
    outcome = model.owners[column]
    assert isinstance(outcome, ir.Outcome)
    conditions = [case.where for case in outcome.cases if case.where is not None]
    if len(conditions) < len(outcome.cases):
        return None
    return reduce(lambda first, second: ir.apply("maximum", first, second), conditions)


def _only_where(mask: ir.Expr, value: ir.Expr) -> ir.Expr:
    """`value` where `mask` is 1, and 0 / 0 where it is 0."""
    return value * mask / mask
