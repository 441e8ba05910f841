"""Single values of the fitted data that the new data give as columns: `n = 20` then, `n = [10, 50]` now."""

from dataclasses import replace

import numpy as np

from modelspec import distributions, ir
from modelspec.messages import DataError, Problem
from modelspec.predict.other_rows.needs import Needs
from modelspec.predict.other_rows.new_table import NewTable


def with_scalars_as_columns(model: ir.Model, new: NewTable, needs: Needs) -> ir.Model:
    """A model that has no rows gets them from a table, so that there is one prediction for each."""
    rows = [axis.name for axis in model.axes.values() if axis.kind == "rows"]
    scalars = [name for name in needs.data if not model.data[name].dims and new.header(name)]
    columns = {name for name in scalars if new.column(name).values.ndim == 1}
    if rows:
        columns = {name for name in columns if len(np.unique(new.column(name).values)) > 1}
    elif columns or new.table.length:
        columns |= {outcome.name for outcome in model.outcomes if not outcome.dims}
    if not columns or len(rows) > 1:
        return model
    axis = model.axes[rows[0]] if rows else ir.Axis(model.fresh_name("row"), "rows", np.arange(1, 2))
    return _along(replace(model, axes={**model.axes, axis.name: axis}), columns, axis.name, needs)


def with_rows(model: ir.Model, count: int) -> ir.Model:
    """A model whose outcomes are single values, with `count` independent ones of each."""
    axis = ir.Axis(model.fresh_name("row"), "rows", np.arange(1, count + 1))
    columns = {outcome.name for outcome in model.outcomes if not outcome.dims}
    needs = Needs(model, ()).of(columns)
    return _along(replace(model, axes={**model.axes, axis.name: axis}), columns, axis.name, needs)


def _along(model: ir.Model, columns: set[str], axis: str, needs: Needs) -> ir.Model:
    varying = set(columns)
    for variable in model.variables.values():
        if not isinstance(variable, ir.Parameter) and _reads(variable.expressions, varying):
            if variable.name in needs.variables and not _is_row_by_row(variable, varying, axis):
                message = f"`{min(columns)}` was a single value when the model was fitted, and this line needs one."
                raise DataError(Problem("shape-mismatch", message, variable.span, "Predict for one value at a time."))
            varying.add(variable.name)

    def lift(expression: ir.Expr) -> ir.Expr:
        def change(node: ir.Expr) -> ir.Expr:
            return (
                replace(node, rank=node.rank or 1)
                if isinstance(node, ir.Data | ir.Ref) and node.name in varying
                else node
            )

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
        name: replace(one, values=np.full(model.axes[axis].size, one.values), dims=(axis,))
        for name, one in model.data.items()
        if name in varying and not one.dims
    }
    return replace(model, variables=variables, data={**model.data, **repeated})


def _reads(expressions: list[ir.Expr], names: set[str]) -> bool:
    return any(isinstance(node, ir.Data | ir.Ref) and node.name in names for node in ir.nodes(*expressions))


def _is_row_by_row(variable: ir.Definition | ir.Outcome, varying: set[str], axis: str) -> bool:
    """Whether the `varying` values only ever meet single values and rows."""
    plains = [one for case in getattr(variable, "cases", ()) for one in ir.families_of(case.distribution)]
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
