"""Per-row definitions that sum over the rows, such as `share = p * n / sum(n)`, in a prediction for new rows."""

from dataclasses import dataclass, replace

from modelspec import ir
from modelspec.frontend.data.row_selection import weights_header
from modelspec.frontend.questions.query import analyse_query, definitions_across_rows
from modelspec.messages import Finding, SpecError
from modelspec.tables import Table


@dataclass(frozen=True)
class SumsOverNewRows:
    """The sums of `model` run along the axes `across`. Each definition that is `left_out` has a note that says why."""

    model: ir.Model
    across: frozenset[str]
    left_out: dict[str, Finding]


def sums_over_new_rows(model: ir.Model, table: Table | None) -> SumsOverNewRows:
    """The model in which per-row definitions mean what they do in a question about `table`."""
    across: frozenset[str] = frozenset()
    if table is None:
        return SumsOverNewRows(model, across, {})
    reasons = {}
    per_row = [definition.name for definition in model.definitions if model.row_axis(definition.dims)]
    for name in definitions_across_rows(model, per_row):
        try:
            query = analyse_query(model, f"`{name}`", table)
        except SpecError as error:
            reasons[name] = error.problems[0].message
            continue
        if query.across and query.learnt:
            reasons[name] = f"It mixes `{query.learnt[0].text}`, of the fitted rows, with the new rows."
        elif query.across and weights_header(model, table):
            reasons[name] = "It sums over weighted rows, which `estimate` can do."
        elif query.across:
            variables = {key: variable for key, variable in query.model.variables.items() if key != query.name}
            model, across = replace(query.model, variables=variables), across | query.across
    notes = {name: Finding("predict-left-out", "note", f"`{name}` is left out. {why}") for name, why in reasons.items()}
    return SumsOverNewRows(model, across, notes)
