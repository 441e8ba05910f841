"""Putting the model together: final names for dimensions, the order of variables, and what is stored."""

import math
from collections.abc import Callable
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

import numpy as np

from modelspec import ir
from modelspec.frontend.assembly.written_lines import written_line
from modelspec.frontend.names.reading_order import cycle_problem
from modelspec.frontend.scope import Scope
from modelspec.frontend.shapes import Dim
from modelspec.messages import Problem, SpecError

MOST_PARAMETER_VALUES = 1_000_000


class AxisNames:
    """Gives each dimension its axis, when a variable first has it."""

    def __init__(self, scope: Scope, known: dict[Dim, str] | None = None) -> None:
        self.scope = scope
        self.names = dict(known or {})

    def of(self, owner: str, keys: tuple[str, ...]) -> tuple[str, ...]:
        """A variable's axes are distinct, so one that it has twice gets a twin."""
        names: list[str] = []
        for position, key in enumerate(keys):
            name = self._name(self.scope.draft.dims[key], f"{owner}_dim_{position}")
            if name in names:
                axis = self.scope.draft.axes[name]
                twin = f"{name}_{position + 1}" if axis.kind == "labels" else f"{owner}_dim_{position}"
                name = self._add(replace(axis, name=twin, kind="labels" if axis.kind == "labels" else "positions"))
            names.append(name)
        return tuple(names)

    def _name(self, dim: Dim, wanted: str) -> str:
        if dim.axis:
            return dim.axis.name
        root = dim.root
        if dim not in self.names and root not in self.names:
            if root.of_rows:
                earlier = [other.rows for other in self.scope.given.row_dims].index(root.rows)
                axis = ir.Axis(f"row_{earlier + 1}" if earlier else "row", "rows", root.row_numbers)
            elif root.names and self.scope.given.spec.edition > 1:  # a fit of the first edition has numbered them
                axis = ir.Axis(wanted, "positions", np.array(root.names.labels))
            else:
                axis = ir.Axis(wanted, "positions", np.arange(1, root.size + 1))
            self.names[root] = self._add(axis)
        return self.names.get(dim) or self.names[root]

    def _add(self, axis: ir.Axis) -> str:
        axis = replace(axis, name=self.scope.fresh_name(axis.name))
        self.scope.draft.axes[axis.name] = axis
        return axis.name

    @property
    def axes(self) -> dict[str, ir.Axis]:
        return {name: axis for name, axis in self.scope.draft.axes.items() if name not in self.scope.draft.dims}


def assemble(scope: Scope, inputs: ir.Inputs) -> ir.Model:
    _read_own_columns_as_data(scope)
    namer = AxisNames(scope)
    named = {
        variable.name: replace(variable, dims=namer.of(variable.name, variable.dims))
        for variable in sorted(scope.draft.variables.values(), key=_naming_rank)
    }
    data = {name: replace(values, dims=namer.of(name, values.dims)) for name, values in scope.draft.data.items()}
    variables = {name: named[name] for name in _in_order(scope)}
    parts = tuple(scope.draft.factors), tuple(scope.draft.expectations)
    lines = tuple(written_line(line, scope.roles) for line in scope.given.spec.statements)
    model = ir.Model(scope.given.spec, namer.axes, data, variables, *parts, inputs=inputs, lines=lines)
    model = replace(model, functions=scope.draft.functions)
    if scope.timeline:
        clock = scope.timeline.clock
        model = replace(model, clock=replace(clock, rows=data[clock.name].dims[0]))
    _check_count(model)
    _check_stored_names(model)
    simulated = _simulated(model)
    kept = [one for one in model.definitions if one.name not in simulated and _is_stored(scope, model, one)]
    stored = {one.name: replace(one, stored=True) for one in kept}
    return replace(model, variables=variables | stored)


def _naming_rank(variable: ir.Variable) -> tuple[bool, bool, str]:
    """The user's parameters name what they share with other variables."""
    shown = variable.is_parameter if isinstance(variable, ir.Definition) else not getattr(variable, "hidden", False)
    return not shown, isinstance(variable, ir.Outcome), variable.name


def _read_own_columns_as_data(scope: Scope) -> None:
    """An outcome in its own arguments, or in any condition, is the column as given."""
    for outcome in scope.model.outcomes:

        def as_given(node: ir.Expr, own: tuple[str, ...] = outcome.columns) -> ir.Expr:
            return ir.Data(node.name, rank=node.rank) if isinstance(node, ir.Ref) and node.name in own else node

        def change(expression: ir.Expr, as_given: Callable[[ir.Expr], ir.Expr] = as_given) -> ir.Expr:
            return ir.substitute(expression, as_given)

        cases = [replace(case, where=case.where and _on_data(scope, case.where)) for case in outcome.cases]
        outcome = replace(outcome, cases=tuple(cases))
        if (ancestors := scope.model.ancestors(*outcome.expressions)).intersection(outcome.columns):
            cases = [replace(case, distribution=ir.map_expressions(case.distribution, change)) for case in cases]
            for name in ancestors:
                if isinstance(definition := scope.draft.variables.get(name), ir.Definition):
                    scope.draft.variables[name] = replace(definition, value=change(definition.value))
        scope.draft.variables[outcome.name] = replace(outcome, cases=tuple(cases))


def _on_data(scope: Scope, condition: ir.Expr) -> ir.Expr:
    """The condition with its definitions written out. `scope.draft.variables` has each after those that it uses."""
    used, written = scope.model.ancestors(condition), dict[str, ir.Expr]()

    def change(node: ir.Expr) -> ir.Expr:
        return written.get(node.name) or ir.Data(node.name, rank=node.rank) if isinstance(node, ir.Ref) else node

    for name, variable in scope.draft.variables.items():
        if name in used and isinstance(variable, ir.Definition):
            written[name] = ir.substitute(variable.value, change)
    return ir.substitute(condition, change)


def _in_order(scope: Scope) -> list[str]:
    """An order that doesn't depend on the order of the lines."""
    owners, graph = scope.model.owners, {}
    for name, variable in sorted(scope.draft.variables.items()):
        used = {owners[node.name].name for node in ir.nodes(*variable.expressions) if isinstance(node, ir.Ref)}
        if isinstance(variable, ir.Outcome):
            formula = scope.draft.data[name].formula if name in scope.draft.data else None
            used |= {node.name for node in ir.nodes(*filter(None, [formula])) if isinstance(node, ir.Ref)}
            used |= {variable.imputed} if variable.imputed else set()
        graph[name] = sorted(used)
    try:
        return list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        cycle = error.args[1][::-1]
        raise SpecError(cycle_problem(cycle, [owners[name].span for name in cycle]), scope.given.spec.source) from None


def _check_count(model: ir.Model) -> None:
    sizes = {parameter.span: math.prod(model.shape(parameter.dims)) for parameter in model.parameters}
    if (total := sum(math.prod(model.shape(one.dims)) for one in model.parameters)) > MOST_PARAMETER_VALUES:
        message = f"The parameters have {total:,} elements, and the limit is {MOST_PARAMETER_VALUES:,}."
        problem = Problem(
            "too-large", message, max(sizes, key=lambda span: sizes[span]), "Check the sizes and indexes."
        )
        raise SpecError(problem, model.spec.source)


def _check_stored_names(model: ir.Model) -> None:
    for name, owner in model.owners.items():
        if (stored := ir.stored_name(name)) != name and stored in model.owners:
            message = f"`{name}` is kept in the draws as `{stored}`, which is the name of another variable."
            raise SpecError(Problem("name-clash", message, owner.span, "Rename one of them."), model.spec.source)


def _simulated(model: ir.Model) -> set[str]:
    """The outcomes that are not in the data, and the definitions that read them."""
    names = {column for outcome in model.outcomes if not outcome.observed for column in outcome.columns}
    for definition in model.definitions if names else ():
        if any(isinstance(node, ir.Ref) and node.name in names for node in ir.nodes(definition.value)):
            names.add(definition.name)
    return names


def _is_stored(scope: Scope, model: ir.Model, definition: ir.Definition) -> bool:
    line = scope.roles.definitions.get(definition.name)
    if line is None:
        return False
    if line.target.tag:
        return line.target.tag != "transdata"
    return len(definition.dims) <= 1 and not model.row_axis(definition.dims) and not model.is_known(definition.value)
