"""Columns that are set to other values in every row, and the modelled variables that respond to them."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from modelspec import ir
from modelspec.functions.operations import STEPS
from modelspec.ir.labels import label_of
from modelspec.messages import DataError, Problem, SpecError, listing, names, nearest
from modelspec.predict import NewTable, Rebound
from modelspec.predict.other_rows import upstream_columns
from modelspec.simulate.causal_order import with_joint_lines_split, with_simulated_causes
from modelspec.tables import Label, Table


def column_named(model: ir.Model, name: object) -> str:
    """The model's name for the column that the user calls `name`, as the spec or the table's header does."""
    columns = [own for own, column in model.data.items() if not column.source]
    headers = {column.name: own for own, column in model.inputs.columns.items() if own in columns}
    if name in columns or name in headers:
        return str(name) if name in columns else headers[str(name)]
    sources = sorted(model.ancestors(ir.Ref(str(name))) & set(columns)) if name in model.variables else []
    if sources:
        message, fix = f"`{name}` is worked out by the model, so it can't be set.", f"Set {names(sources, last='or')}."
    else:
        message, guess = f"The model has no column `{name}`.", nearest(str(name), columns)
        fix = f"Did you mean `{guess}`?" if guess else f"It has {names(columns, 12) or 'none'}."
    raise SpecError(Problem("unknown-column", message, fix=fix))


def checked_value(model: ir.Model, name: str, value: Any) -> Label:
    """A value for the column `name`, as the fitted data would spell it."""
    column = NewTable(model, Table([(name, value)])).column(name)
    code, levels = column.values.item(), model.data[name].levels
    if not np.isfinite(code):
        raise DataError(Problem("missing-values", f"`{name}` can't be set to {value!r}.", fix="Give a value."))
    if levels is not None and code >= len(levels):
        message = f"`{name}` can't be set to {value!r}, which is not among its known labels: {listing(levels, 12)}."
        raise DataError(Problem("unknown-label", message, fix="Use a known label."))
    return label_of(levels, code)


def labels_of(model: ir.Model, name: str) -> list[Label] | None:
    """The fitted values of a column of labels, or of one with two values, in order. None for any other."""
    column = model.data[name]
    values = np.unique(column.values[~np.isnan(column.values)])
    every = list(ir.nodes(*(part for variable in model.variables.values() for part in variable.expressions)))
    is_index = name in model.ancestors(*(node.key for node in every if isinstance(node, ir.Lookup)))
    readers = [node for node in every if any(getattr(part, "name", None) == name for part in node.operands)]
    tests = [node for node in readers if isinstance(node, ir.Apply) and node.operation in ("eq", "ne")]
    is_only_tested = bool(tests) and len(tests) == len(readers)
    if column.levels is not None or len(values) == 2 or is_index or is_only_tested:
        return [label_of(column.levels, value) for value in values]
    return None


def has_steps(model: ir.Model, name: str) -> bool:
    """Whether the model compares or rounds something that depends on the column."""
    every = ir.nodes(*(part for variable in model.variables.values() for part in variable.expressions))
    return name in model.ancestors(*(node for node in every if isinstance(node, ir.Apply) and node.operation in STEPS))


def changed_by(model: ir.Model, columns: Collection[str]) -> set[str]:
    """The `columns`, and the data that are taken or computed from them."""
    changed = set(columns)
    for name, column in model.data.items():
        if column.source in columns or (column.formula and not model.ancestors(column.formula).isdisjoint(columns)):
            changed.add(name)
    return changed


def settled_by(model: ir.Model, columns: Collection[str]) -> set[str]:
    """The `columns`, and the outcomes that are computed from them alone."""
    formulas = {name: column.formula for name, column in model.data.items() if column.formula}
    sources = {name: model.ancestors(formula) & model.data.keys() for name, formula in formulas.items()}
    return {*columns, *(name for name in sources if sources[name].issubset(columns))}


def responding(model: ir.Model, columns: Collection[str]) -> set[str]:
    """The modelled columns that another line reads, and that lie downstream of the `columns` that are set."""
    model, changed = with_joint_lines_split(with_simulated_causes(model)), changed_by(model, columns)
    free = upstream_columns(model) - settled_by(model, columns)
    found: set[str] = set()
    for outcome in model.outcomes:  # each comes after its causes
        causes = model.ancestors(*outcome.expressions, through=(ir.Definition, ir.Parameter))
        if not causes.isdisjoint(changed | found):
            found.update(column for column in outcome.columns if column in free)
    return found


def with_lines_freed(model: ir.Model, columns: Collection[str], drawn: Collection[str]) -> ir.Model:
    """The model in which the outcomes that are `drawn`, and the `columns` that are set, no longer follow the data."""
    data = {name: replace(model.data[name], formula=None) for name in (*columns, *drawn) if name in model.data}
    model = replace(model, data={**model.data, **data})
    return with_simulated_causes(model) if drawn else model


def with_settings(model: ir.Model, table: Table, settings: Mapping[str, Any], drawn: Collection[str]) -> Table:
    """The table with the `settings`, and without the outcomes that are `drawn`."""
    headers = map(NewTable(model, table).header, (*settings, *drawn))
    return table.without(set(filter(None, headers))).with_values(settings)


def moves_own_unknowns(model: ir.Model, changed: Collection[str]) -> bool:
    """Whether an unknown that each row has is modelled on the `changed` columns, so that it can't stay as fitted."""
    for parameter in model.parameters:
        if model.row_axis(parameter.dims):
            lines = [line for line in model.factors if parameter.name in model.ancestors(line.value)]
            formulas = parameter.expressions + [part for line in lines for part in line.expressions]
            if not model.ancestors(*formulas, through=(ir.Definition, ir.Parameter)).isdisjoint(changed):
                return True
    return False


def require_read(rebound: Rebound, columns: Collection[str], text: str) -> None:
    """Refuse to set a column that would make no difference."""
    model, needs = rebound.model, rebound.needs
    read = model.ancestors(*needs.expressions, through=(ir.Definition, ir.Parameter)) | needs.data.keys()
    read |= {model.data[name].source or name for name in read & model.data.keys()}
    for name in columns:
        if name not in read:
            message = f"`{name}` is set, but the {text} doesn't depend on it here."
            fix = "Leave it out. Or see whether `at` holds all that it acts through, or `groups` replaces its effects."
            raise SpecError(Problem("unread-data", message, fix=fix))
