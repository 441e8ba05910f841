"""Empty columns for lagged outcomes that the data lack, so that those are simulated as outcomes."""

import numpy as np

from modelspec import ir
from modelspec.messages import Problem, SpecError
from modelspec.syntax import tree
from modelspec.tables import Table


def with_empty_outcomes(model: ir.Model, table: Table) -> Table | None:
    """The table with an empty column for each series that stands where an outcome would, or None if there is none.

    A name that reads its own past and is no column is a latent series. In a model with no outcome, those that no
    further series reads are what the user means to simulate.
    """
    if model.clock is None or model.outcomes:
        return None
    series = [parameter for parameter in model.parameters if parameter.series]
    reads = {
        parameter.name: model.ancestors(*model.prior_expressions(parameter), through=(ir.Definition, ir.Parameter))
        for parameter in series
    }
    last = {name for name in reads if all(other in reads[name] for other in reads if name in reads[other])}
    names = last - {parameter.name for parameter in series if parameter.hidden}
    for definition in model.definitions:  # one on a link's scale, or with its start apart, has a hidden holder
        holders = {node.name for node in ir.nodes(definition.value) if isinstance(node, ir.Ref)}
        if definition.is_parameter and holders & last:
            names.add(definition.name)
    names = {name for name in names if model.dims_of(name)[-1] == model.clock.axis}
    for line in model.spec.statements:
        if isinstance(line, tree.Assign) and (name := line.target.names[0].id) in names:
            message = f"`{name}` is not in the data, and as an outcome to simulate it can't have a fixed start."
            fix = f"Write `~` and a distribution here. Or drop the line, and pass `{name}`: its first values, then NaN."
            raise SpecError(Problem("no-outcome", message, line.span, fix), model.spec.source)
    empty = np.full(len(model.clock.steps) - model.clock.added, np.nan)
    return table.with_values(dict.fromkeys(sorted(names), empty)) if names else None
