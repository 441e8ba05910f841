"""The labels and times that the spec doesn't name, for the checks on groups left out and on serial correlation."""

from dataclasses import replace

from modelspec import ir
from modelspec.ir.rows import on_model_rows
from modelspec.tables import Table

MOST_SPARE_COLUMNS = 40
MOST_SPARE_LEVELS = 1000


def add_spare_columns(model: ir.Model, table: Table) -> ir.Model:
    rows = [axis for axis in model.axes.values() if axis.kind == "rows"]
    if table.length is None or len(rows) != 1:
        return model
    used = {column.name for column in model.inputs.columns.values()}
    spare = {}
    for header in [header for header in table.names if header not in used][:MOST_SPARE_COLUMNS]:
        if column := table.grouping(header, MOST_SPARE_LEVELS) or table.times(header):
            spare[header] = ir.Values(
                header, on_model_rows(model, column.values, rows[0]), (rows[0].name,), column.levels
            )
    return replace(model, spare=spare)
