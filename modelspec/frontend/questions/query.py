"""An expression in the spec's language, asked of a model that has been analysed."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from modelspec import ir
from modelspec.frontend.assembly.model import AxisNames
from modelspec.frontend.element_names import named
from modelspec.frontend.expressions.conditions import COMPARISONS, is_condition
from modelspec.frontend.lines.definitions import read_definition
from modelspec.frontend.mistakes import Mistakes
from modelspec.frontend.names.headers import find_header
from modelspec.frontend.names.roles import Roles, assign_roles
from modelspec.frontend.names.time_subscripts import FIRST, is_fixed_time
from modelspec.frontend.questions.extra_columns import columns_beyond, models_with
from modelspec.frontend.questions.reader import LEARNT_ONCE, OVER_ROWS_ASKED, AskedTable, QueryReader, function_of
from modelspec.frontend.shapes import Dim, TableRows, Typed
from modelspec.frontend.state import Assumptions, Context, Draft, Given
from modelspec.ir.facts.paths import states_of
from modelspec.ir.facts.ties import ties_of
from modelspec.messages import SpecError
from modelspec.syntax import parse_expression, tree
from modelspec.tables import Table

ACROSS_ROWS = (*OVER_ROWS_ASKED, *LEARNT_ONCE, "dot_product", "cumsum", "softmax", "log_sum_exp")


@dataclass(frozen=True)
class LearntValue:
    """A summary of the fitted rows, such as `mean(x)`: of the definition `of`, which had the values `fitted`."""

    text: str
    value: float
    of: ir.Definition
    fitted: np.ndarray


@dataclass(frozen=True)
class Query:
    """`model` has one more definition, `name`. An outcome in it stands for a new observation.

    `derived` are the definitions that it reads and that no `~` line depends on. It and they use the `learnt` values,
    and have a sum or the like along each of the axes of rows in `across`.
    """

    model: ir.Model
    name: str
    is_condition: bool
    derived: tuple[str, ...] = ()
    learnt: tuple[LearntValue, ...] = ()
    across: frozenset[str] = frozenset()


def analyse_query(model: ir.Model, text: str, table: Table | None = None) -> Query:
    """The question `text`, to be asked of the rows of `table`, or else of the fitted ones."""
    clocks = {state: system.clock for system in states_of(model) for state in system.states}
    node = parse_expression(text, model.functions, clocks)
    columns = {}
    if table is not None:
        columns = columns_beyond(model, node, table)
    errors = []
    for widened in models_with(model, columns):
        try:
            return _analyse(widened, text, node, table, set(columns))
        except SpecError as error:
            errors.append(error)
    raise errors[0]


def definitions_across_rows(model: ir.Model, names: Iterable[str]) -> list[str]:
    """Those of the definitions `names` that no `~` line depends on, and that may use a sum or the like over rows."""
    if not any(_may_cross_rows(node) for line in model.spec.statements for node in tree.walk(line)):
        return []
    roles = _roles_of(model)
    derived = _beside_the_fit(model, roles)
    crossing = {name for name in derived if any(map(_may_cross_rows, tree.walk(roles.definitions[name])))}
    return [name for name in names if name in derived and crossing & {name, *roles.reach(name)}]


def _analyse(model: ir.Model, text: str, node: tree.Expr, table: Table | None, beyond: set[str]) -> Query:
    mistakes = Mistakes(text)
    scope = _reader_for(model, mistakes, table)
    spec_symbols = scope.symbols
    scope.symbols = _question_symbols(model, spec_symbols, beyond - _subscripts(node))
    with scope.collecting(node.span):
        value = scope.number(node)
        for part in ir.known_parts(scope.model, [value.expr]):
            scope.evaluate(part)  # finds unknown labels
    mistakes.raise_any()
    scope.symbols = spec_symbols
    derived = _derived_definitions(scope, model, node)
    for definition in derived:
        if _is_timed(model, scope.roles.definitions[definition.name]):
            continue
        with scope.collecting():
            scope.draft.variables[definition.name] = _on_rows_asked(scope, definition)
    mistakes.raise_any()

    namer = AxisNames(scope, {dim: axis for axis, dim in scope.dims_by_axis.items()})

    def defined(wanted: str, typed: Typed) -> ir.Definition:
        name = scope.fresh_name(wanted)
        return ir.Definition(name, namer.of(name, scope.keys(typed.dims)), typed.expr, node.span)

    question = defined("value", value)
    learnt = [
        LearntValue(one.text, one.value, defined("learnt", one.of), one.fitted) for one in scope.summaries.values()
    ]
    variables = {**scope.draft.variables, question.name: question}
    asked = replace(model, axes=namer.axes, data=scope.draft.data, variables=variables)
    tied = ties_of(asked).of([question, *(variables[definition.name] for definition in derived)])
    return Query(
        asked,
        question.name,
        is_condition(value.expr) or _is_constant_test(node),
        tuple(definition.name for definition in derived),
        tuple(learnt),
        frozenset(axis for axis in tied if asked.axes[axis].kind == "rows"),
    )


def _is_constant_test(node: tree.Expr) -> bool:
    return isinstance(node, tree.Operation) and node.operators[0] in (*COMPARISONS, "&", "|")


def _subscripts(node: tree.Node) -> set[str]:
    picks = [part for part in tree.walk(node) if isinstance(part, tree.Index | tree.Target)]
    indexes = [subscript for part in picks for subscript in part.subscripts]
    return {part.id for index in indexes for part in tree.walk(index) if isinstance(part, tree.Name)}


def _derived_definitions(scope: QueryReader, model: ir.Model, node: tree.Expr) -> list[ir.Definition]:
    """The definitions that the question reads and that no `~` line depends on, each after those that it uses."""
    roles = scope.roles
    named = {part.id for part in tree.walk(node) if isinstance(part, tree.Name)}
    named |= {f"{part.id}_bar" for part in tree.walk(node) if isinstance(part, tree.Bar)}
    named &= roles.definitions.keys()
    read = named.union(*map(roles.reach, named))
    wanted = read & _beside_the_fit(model, roles)
    return [definition for definition in model.definitions if definition.name in wanted]


def _is_timed(model: ir.Model, line: tree.Assign) -> bool:
    """Whether it has a time in a subscript, so that only the spec's own reading has its meaning."""
    if model.clock is None:
        return False
    clock = model.clock.name
    if _subscripts(line) & {clock, FIRST} or any(map(is_fixed_time, line.target.subscripts)):
        return True
    return any(isinstance(part, tree.Name) and part.id.endswith(f"_{clock}") for part in tree.walk(line))


def _beside_the_fit(model: ir.Model, roles: Roles) -> set[str]:
    """The names of the definitions that no `~` line depends on."""
    fitted = model.ancestors(*(root for part in model.densities for root in part.expressions))
    return roles.definitions.keys() - fitted.union(roles.random, *map(roles.reach, roles.random))


def _roles_of(model: ir.Model) -> Roles:
    roles = assign_roles(model.spec, Table(), Mistakes(""))
    roles.headers = {name: name for name, column in model.data.items() if not column.source}
    return roles


def _on_rows_asked(scope: QueryReader, definition: ir.Definition) -> ir.Definition:
    """The definition, read as a question is. The fit's reading turned its sums of data into numbers."""
    name = definition.name
    if not any(map(_may_cross_rows, tree.walk(scope.roles.definitions[name].value))):
        return definition
    symbol, scope.sums_known_rows = scope.symbols[name], False
    with scope.setting(defining=name, bare_labels=False):
        read_definition(scope, name)
    scope.symbols[name] = symbol
    if scope.sums_known_rows:
        return replace(definition, value=scope.draft.variables[name].expressions[0])
    return definition


def _may_cross_rows(node: tree.Node) -> bool:
    is_product = isinstance(node, tree.Operation) and "@" in node.operators
    return is_product or isinstance(node, tree.Bar) or function_of(node) in ACROSS_ROWS


def _reader_for(model: ir.Model, mistakes: Mistakes, table: Table | None) -> QueryReader:
    """Its symbols are as in the spec, where an outcome's name is its column."""
    roles = _roles_of(model)
    draft = Draft(dict(model.axes), dict(model.data), dict(model.variables), functions=dict(model.functions))
    given = Given(model.spec, model.inputs.columns)
    dims_by_axis = _dims_of_axes(model)
    for dim in dims_by_axis.values():
        if dim.labelled and dim.axis and dim.axis.column:
            draft.label_dims.setdefault(dim.axis.column, dim)
    asked = None if table is None else _asked_table(model, roles, table)
    context = Context(bare_labels=True)
    scope = QueryReader(given, roles, mistakes, context=context, draft=draft, dims_by_axis=dims_by_axis, table=asked)
    scope.assumed, scope.clock = Assumptions(by_group=model.inputs.by_group), model.clock
    for name in (*roles.headers, *model.owners):
        owner, column = model.owners.get(name), model.data.get(name)
        if getattr(owner, "hidden", False) or (isinstance(owner, ir.Outcome) and name not in owner.columns):
            continue
        if isinstance(owner, ir.Definition) and isinstance(owner.value, ir.Recursion):  # its states have the names
            continue
        dims = tuple(scope.dims_by_axis[dim] for dim in model.dims_of(name))
        expression = (ir.Ref if owner else ir.Data)(name, rank=len(dims))
        typed = Typed(expression, dims, known=model.variables_read(expression) <= model.data.keys())
        scope.symbols[name] = replace(typed, levels=column.levels, column=name) if column else typed
    return scope


def _asked_table(model: ir.Model, roles: Roles, table: Table) -> AskedTable:
    headers = {name: header for name in roles.headers if (header := find_header(table, name, model.owners))}
    singles = [name for name in headers if not model.data[name].dims]
    lengthened = frozenset(name for name in singles if table.column(headers[name]).values.size > 1)
    return AskedTable(table.names, frozenset(headers), lengthened)


def _dims_of_axes(model: ir.Model) -> dict[str, Dim]:
    """A dimension for each axis. Data that lie along no outcome share their rows as they did in the spec."""
    leading = {column.dims[0] for column in model.data.values() if column.dims}
    by_length: dict[int, TableRows] = {}
    dims = {}
    for name, axis in model.axes.items():
        if axis.kind in ("labels", "missing", "points"):
            dims[name] = Dim(axis.size, axis)
        elif axis.kind == "rows":
            dims[name] = Dim(axis.size, of_rows=True, table_rows=TableRows(axis.size, axis.labels))
        elif name in leading:
            dims[name] = Dim(axis.size, table_rows=by_length.setdefault(axis.size, TableRows.whole(axis.size)))
        else:
            dims[name] = Dim(axis.size)
        if axis.kind == "positions" and axis.labels.dtype.kind == "U":
            dims[name].element_names = named(axis.labels.tolist())
    return dims


def _question_symbols(model: ir.Model, symbols: dict[str, Typed], unfitted: set[str]) -> dict[str, Typed]:
    """In a question, the fitted data settle neither an outcome nor one of the `unfitted` columns."""
    return {
        name: replace(typed, known=name not in unfitted and not model.variables_read(typed.expr))
        for name, typed in symbols.items()
    }
