"""A model of single values, such as `k ~ Binomial(n, p)`, repeated along rows."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from modelspec import distributions, ir
from modelspec.messages import DataError, Problem


def with_rows(model: ir.Model, count: int) -> ir.Model:
    """A model whose outcomes are single values, with `count` independent ones of each."""
    rows = ir.Axis(model.fresh_name("row"), "rows", np.arange(1, count + 1))
    columns = {outcome.name for outcome in model.outcomes if not outcome.dims}
    return along_rows(model, columns, rows, model.ancestors(*map(ir.Ref, columns), through=(ir.Definition, ir.Outcome)))


def along_rows(model: ir.Model, columns: set[str], rows: ir.Axis, needed: Collection[str]) -> ir.Model:
    """The model in which the single values `columns`, and all that reads them, have a value for each of the `rows`.

    It is an error if one of the `needed` variables can't take them row by row.
    """
    model, axis = replace(model, axes={**model.axes, rows.name: rows}), rows.name
    varying = set(columns)
    for variable in model.variables.values():
        if not isinstance(variable, ir.Parameter) and _reads(variable.expressions, varying):
            if variable.name in needed and not _is_row_by_row(variable, varying, axis):
                message = f"`{min(columns)}` was a single value when the model was fitted, and this line needs one."
                raise DataError(Problem("shape-mismatch", message, variable.span, "Predict for one value at a time."))
            varying.add(variable.name)

    def lift(expression: ir.Expr) -> ir.Expr:
        def change(node: ir.Expr) -> ir.Expr:
            if isinstance(node, ir.Data | ir.Ref) and node.name in varying:
                return replace(node, rank=node.rank or 1)
            return node

        return ir.substitute(expression, change)

    variables = dict(model.variables)
    for name in varying & variables.keys():
        variable = variables[name]
        if isinstance(variable, ir.Definition):
            variables[name] = replace(variable, dims=variable.dims or (axis,), value=lift(variable.value))
        elif isinstance(variable, ir.Outcome):
            cases = [
                ir.Case(ir.map_expressions(case.distribution, lift), case.span, case.where and lift(case.where))
                for case in variable.cases
            ]
            variables[name] = replace(variable, dims=variable.dims or (axis,), cases=tuple(cases))
    repeated = {
        name: replace(column, values=np.full(rows.size, column.values), dims=(axis,))
        for name, column in model.data.items()
        if name in varying and not column.dims
    }
    return replace(model, variables=variables, data={**model.data, **repeated})


def _reads(expressions: list[ir.Expr], names: set[str]) -> bool:
    return any(isinstance(node, ir.Data | ir.Ref) and node.name in names for node in ir.nodes(*expressions))


def _is_row_by_row(variable: ir.Definition | ir.Outcome, varying: set[str], axis: str) -> bool:
    """Whether the `varying` values only ever meet single values and rows."""
    plains = [plain for case in getattr(variable, "cases", ()) for plain in ir.families_of(case.distribution)]
    vectors = [
        value
        for plain in plains
        for value, argument in zip(plain.arguments, distributions.FAMILIES[plain.family].arguments, strict=True)
        if argument.rank
    ]
    for node in ir.nodes(*variable.expressions):
        if isinstance(node, ir.Take):
            vectors.append(node.base)
        elif isinstance(node, ir.Apply) and not node.is_elementwise:
            vectors += node.operands
    return variable.dims in ((), (axis,)) and not _reads(vectors, varying)
