"""New data get the checks that fitted data get, on the part of the model that is needed."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from modelspec import ir
from modelspec.frontend.data.validation import check_data
from modelspec.ir.facts.generating import uncensored
from modelspec.ir.labels import label_text
from modelspec.messages import DataError, Problem, listing
from modelspec.predict.other_rows.axes_and_data import fixed_at_fitting
from modelspec.predict.other_rows.needs import Needs
from modelspec.predict.other_rows.new_table import NewTable, place_of


def check_new_data(model: ir.Model, new: NewTable, needs: Needs) -> None:
    if problems := [*_unknown_levels(model, new, needs), *_changed_tables(new, needs)]:
        raise DataError(problems)
    try:
        check_data(_needed_part(model, needs))
    except DataError as error:
        fix = "Fill the gaps, or leave those rows out."
        raise DataError(
            replace(one, fix=fix) if one.code == "missing-values" else one for one in error.problems
        ) from None


def _needed_part(model: ir.Model, needs: Needs) -> ir.Model:
    """What is drawn is unobserved here, and a parameter that keeps its fitted draws has no use for its prior."""
    variables: dict[str, ir.Variable] = {}
    lines = [one for one in needs.variables.values() if not isinstance(one, ir.Parameter)]
    used = {node.name for one in lines for node in ir.nodes(*one.expressions) if isinstance(node, ir.Ref)}
    imputed = {one.imputed for one in model.outcomes if one.name in needs.with_gaps}
    data = {name: model.data[name] for name in needs.data}
    for name, one in model.variables.items():
        if name not in needs.variables and name not in imputed:
            continue
        if isinstance(one, ir.Parameter):
            drawn = any(dim in needs.changed for dim in one.dims)
            variables[name] = replace(one, prior=_less_measurements(one.prior, needs) if drawn else ir.Plain("Flat"))
        elif isinstance(one, ir.Definition):
            variables[name] = replace(one, stored=name not in used)
        elif needs.scored or name in needs.with_gaps:
            variables[name] = one if name in needs.with_gaps else replace(one, imputed=None)
        elif one.columns[0] in needs.held:
            for column in one.columns:
                value = ir.Data(column, rank=len(data[column].dims))
                variables[column] = ir.Definition(column, data[column].dims, value, one.span)
        else:
            cases = tuple(replace(case, distribution=uncensored(case.distribution)) for case in one.cases)
            if not all(needs.can_read(case.where) for case in cases if case.where):
                cases = (replace(cases[0], where=None),)  # a condition on a simulated outcome has no rows yet
            variables[name] = replace(one, cases=cases, observed=False, imputed=name)
    levels = {
        name: replace(one, values=np.zeros(())) for name, one in model.data.items() if one.levels and name not in data
    }
    # A column that stays as it was fitted keeps its imputed values.
    filled = {
        one.imputes
        for one in model.parameters
        if one.imputes and set(model.data[one.imputes].dims).isdisjoint(needs.changed)
    }
    tables = {
        name: replace(one, values=_without_gaps(one.values))
        for name, one in data.items()
        if one.source or name in filled
    }
    return replace(model, variables=variables, data=levels | data | tables, factors=())


def _less_measurements(prior: ir.Distribution, needs: Needs) -> ir.Distribution:
    """A prior that was conditioned on a measurement allows for its gaps."""

    def change(node: ir.Expr) -> ir.Expr:
        return ir.const(0) if isinstance(node, ir.Data) and node.name in needs.with_gaps else node

    return ir.map_expressions(prior, lambda expression: ir.substitute(expression, change))


def _without_gaps(values: np.ndarray) -> np.ndarray:
    """Pairs of labels that no row has are left empty, and nothing reads them."""
    return np.where(np.isnan(values), np.nanmax(values), values)


def _unknown_levels(model: ir.Model, new: NewTable, needs: Needs) -> Iterator[Problem]:
    """A new label can be a new group. Where it is only compared, it would pass for `not equal`, so it is refused."""
    nodes = list(ir.nodes(*needs.expressions))
    indexes = {node.column for node in nodes if isinstance(node, ir.Lookup)}
    ranked = {
        one.name
        for node in nodes
        if not _takes_new_labels(node)
        for one in node.operands
        if isinstance(one, ir.Data | ir.Ref)
    }
    for name, span in needs.data.items():
        column, levels = model.data[name], new.model.data[name].levels
        source = column.source or name
        if levels and (source not in indexes or name in ranked) and (column.values >= len(levels)).any():
            given = new.column(source)
            unknown = given.values >= len(levels)
            found = f"`{source}` is {label_text(given.levels, given.values[unknown][0])}{place_of(unknown)}"
            message = f"{found}, which is not among its known labels: {listing(levels, 12)}."
            yield Problem("unknown-label", message, span, "Use a known label.")


def _takes_new_labels(node: ir.Expr) -> bool:
    """A new label has no place in an order, and no code in common with another column."""
    match node:
        case ir.Apply("eq" | "ne", operands):
            return any(isinstance(one, ir.Const) for one in operands)
        case ir.Lookup() | ir.Apply("is_missing"):
            return True
    return False


def _changed_tables(new: NewTable, needs: Needs) -> Iterator[Problem]:
    """Data picked by position, as in `height[site]`, are constants of the fit."""
    model = new.model
    spans = {one.span for one in needs.variables.values() if not isinstance(one, ir.Parameter)}
    spans |= {case.span for one in needs.variables.values() for case in getattr(one, "cases", ())}
    if not any(isinstance(node, ir.Take) and isinstance(node.base, ir.Const) for node in ir.nodes(*needs.expressions)):
        return
    for pick in (pick for line in model.lines if line.span in spans for pick in line.picks):
        if pick.name in model.inputs.columns and new.header(pick.name) and not _is_unchanged(new, pick.name):
            yield replace(fixed_at_fitting(pick.name), span=pick.span)


def _is_unchanged(new: NewTable, name: str) -> bool:
    return np.array_equal(new.column(name).values, new.model.inputs.columns[name].values, equal_nan=True)
