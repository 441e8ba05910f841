"""Single values of the fitted data that the new data give as columns: `n = 20` then, `n = [10, 50]` now."""

import numpy as np

from modelspec import ir
from modelspec.predict.other_rows.needs import Needs
from modelspec.predict.other_rows.new_table import NewTable
from modelspec.simulate.single_values import along_rows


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
    return along_rows(model, columns, axis, needs.variables)
