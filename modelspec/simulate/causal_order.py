"""A model whose outcomes can be drawn one after another, each reading the new values of its causes."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

import numpy as np

from modelspec import ir
from modelspec.ir.editing import with_expressions
from modelspec.ir.facts.lagged_rows import read_at_present
from modelspec.messages import Problem, SpecError, listing


def with_joint_lines_split(model: ir.Model, held: Collection[str] = (), with_gaps: Collection[str] = ()) -> ir.Model:
    """The model with a line of its own for each column of a joint Normal line that the same line reads.

    In `c(y, x) ~ MvNormal(c(b * x, g * z), ...)`, `x` is drawn first, and `y` given the error of `x`. A `held` column
    is an intervention, so it has no error to pass on, except in the missing rows of one that is `with_gaps`.
    """
    for outcome in model.outcomes:
        if causes := causes_within(model, outcome):
            model = _split(model, outcome, causes, held, with_gaps)
    return model


def causes_within(model: ir.Model, outcome: ir.Outcome) -> list[str]:
    """The columns of a joint Normal line that its own arguments read."""
    if len(outcome.columns) == 1 or not all(ir.is_multivariate_normal(case.distribution) for case in outcome.cases):
        return []
    read = read_at_present(model, *(part for case in outcome.cases for part in ir.expressions_of(case.distribution)))
    return [column for column in outcome.columns if column in read]


def with_simulated_causes(model: ir.Model) -> ir.Model:
    """The model in which the outcomes that a line takes as given are the simulated ones.

    Those are in a condition, `y | d == 1 ~ ...`, or are picked by position, `u[g]`.
    """
    columns = {column for outcome in model.outcomes for column in outcome.columns}

    def picked(node: ir.Expr) -> ir.Expr:
        if isinstance(node, ir.Const) and node.copy_of is not None and columns & model.ancestors(node.copy_of):
            return node.copy_of
        return node

    variables = {}
    for name, variable in model.variables.items():
        variable = with_expressions(variable, lambda expression: ir.substitute(expression, picked))
        if isinstance(variable, ir.Outcome):
            others = columns - set(variable.columns)
            cases = [replace(case, where=case.where and _as_drawn(case.where, others)) for case in variable.cases]
            variable = replace(variable, cases=tuple(cases))
        variables[name] = variable
    is_same = all(variable.expressions == model.variables[name].expressions for name, variable in variables.items())
    return model if is_same else _in_order(replace(model, variables=variables))


def _as_drawn(expression: ir.Expr, columns: Collection[str]) -> ir.Expr:
    def change(node: ir.Expr) -> ir.Expr:
        return ir.Ref(node.name, rank=node.rank) if isinstance(node, ir.Data) and node.name in columns else node

    return ir.substitute(expression, change)


def _split(
    model: ir.Model, outcome: ir.Outcome, causes: list[str], held: Collection[str], with_gaps: Collection[str]
) -> ir.Model:
    means = {
        column: [_component(model, ir.expressions_of(case.distribution)[0], position) for case in outcome.cases]
        for position, column in enumerate(outcome.columns)
    }
    # A column reads all that its own causes read, so those that reach fewer columns come first.
    causes = sorted(causes, key=lambda column: len(_reached(model, column, means)))
    effects = tuple(column for column in outcome.columns if column not in causes)
    rows, axes = outcome.dims[:-1], dict(model.axes)
    lines = [replace(outcome, name=column, columns=(column,), dims=rows) for column in causes]
    if len(effects) == 1:
        lines.append(replace(outcome, name=effects[0], columns=effects, dims=rows))
    elif effects:
        axis = ir.Axis(model.fresh_name(f"{outcome.name}_dim"), "positions", np.arange(1, len(effects) + 1))
        axes[axis.name] = axis
        lines.append(replace(outcome, columns=effects, dims=(*rows, axis.name)))

    drawn = [column for column in (*causes, *effects) if column in effects or column in with_gaps or column not in held]
    gappy = [column for column in causes if column in held and column in with_gaps]
    conditionals = [
        _Conditionals(outcome, case, {column: _as_drawn(means[column][number], causes) for column in drawn}, gappy)
        for number, case in enumerate(outcome.cases)
    ]
    variables = {name: variable for name, variable in model.variables.items() if variable is not outcome}
    for name in model.ancestors(*outcome.expressions):
        if isinstance(definition := variables.get(name), ir.Definition):
            variables[name] = replace(definition, value=_as_drawn(definition.value, causes))
    for line in lines:
        cases = [
            replace(case, distribution=given.of(line.columns))
            for case, given in zip(outcome.cases, conditionals, strict=True)
        ]
        variables[line.name] = replace(line, cases=tuple(cases))
    return _in_order(replace(model, axes=axes, variables=variables))


def _reached(model: ir.Model, column: str, means: Mapping[str, list[ir.Expr]]) -> set[str]:
    """The columns of the line that a column's mean reads, directly or through others."""
    found = {column}
    for _ in means:
        found |= model.ancestors(*(mean for name in found for mean in means[name])) & means.keys()
    return found


def _component(model: ir.Model, vector: ir.Expr, position: int) -> ir.Expr:
    """One element along the last axis, as an expression that reads no more than it must."""
    vector = model.resolved(vector)
    match vector:
        case ir.Expr(rank=0):
            return vector
        case ir.Apply("stack", parts):
            return parts[position]
        case ir.Apply("column", (inner,)):
            return inner
        case ir.Apply(operation, operands) if vector.is_elementwise:
            return ir.apply(operation, *(_component(model, operand, position) for operand in operands))
    return ir.apply("pick", vector, ir.const([position]))


class _Conditionals:
    """The distribution of each column given those before it in `means`, from the Cholesky factor in that order."""

    def __init__(self, outcome: ir.Outcome, case: ir.Case, means: dict[str, ir.Expr], gappy: list[str]) -> None:
        self.means, self.order, self.rank = means, list(means), len(outcome.dims) - 1
        factor = _as_drawn(ir.expressions_of(case.distribution)[1], outcome.columns)
        covariance = ir.apply("matmul", factor, ir.apply("transpose", factor))
        unit = dict(zip(outcome.columns, np.eye(len(outcome.columns)), strict=True))
        self.factor: dict[tuple[str, str], ir.Expr] = {}
        for count, column in enumerate(self.order):
            for row in self.order[count:]:
                entry = ir.apply("sum", ir.apply("sum", covariance * ir.const(np.outer(unit[row], unit[column]))))
                for earlier in self.order[:count]:
                    entry = entry - self.factor[row, earlier] * self.factor[column, earlier]
                entry = ir.apply("sqrt", entry) if row == column else entry / self.factor[column, column]
                if column in gappy and row != column:
                    entry = entry * ir.apply("is_missing", ir.Data(column, rank=self.rank))
                self.factor[row, column] = entry

    def of(self, columns: tuple[str, ...]) -> ir.Distribution:
        if columns[0] not in self.means:
            return ir.FLAT  # it is held in every row, and so never drawn
        means = self._means_given(self.order[: self.order.index(columns[0])])
        if len(columns) == 1:
            return ir.normal(means[columns[0]], self.factor[columns[0], columns[0]])
        by_column = [ir.apply("stack", *(self.factor.get((row, column), 0) for row in columns)) for column in columns]
        return ir.multivariate_normal(
            ir.apply("stack", *map(means.__getitem__, columns)), ir.apply("stack", *by_column)
        )

    def _means_given(self, known: Iterable[str]) -> dict[str, ir.Expr]:
        means = dict(self.means)
        for column in known:
            error = (ir.Ref(column, rank=self.rank) - means.pop(column)) / self.factor[column, column]
            means = {row: mean + self.factor[row, column] * error for row, mean in means.items()}
        return means


def _in_order(model: ir.Model) -> ir.Model:
    graph = {}
    for name, variable in model.variables.items():
        graph[name] = [
            model.owners[node.name].name for node in ir.nodes(*variable.expressions) if isinstance(node, ir.Ref)
        ]
        if isinstance(variable, ir.Outcome) and variable.imputed:
            graph[name].append(variable.imputed)
    try:
        return replace(
            model, variables={name: model.variables[name] for name in TopologicalSorter(graph).static_order()}
        )
    except CycleError as error:
        circle = [model.variables[name] for name in dict.fromkeys(error.args[1])]
        names = listing([f"`{variable.name}`" for variable in circle])
        message = f"Values can't be drawn, because the lines of {names} go round in a circle."
        fix = (
            "Let each line read only outcomes that come before it. A joint line's covariance can read none of its own."
        )
        raise SpecError(Problem("cannot-simulate", message, circle[0].span, fix), model.spec.source) from None
