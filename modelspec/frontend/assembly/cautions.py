"""Notes on readings that are allowed, and that the user may not have meant."""

from collections.abc import Iterator

import numpy as np

from modelspec import ir
from modelspec.frontend.data.times import check_paths
from modelspec.frontend.scope import Scope
from modelspec.messages import Finding, listing
from modelspec.syntax import tree


def cautions(scope: Scope, model: ir.Model) -> list[Finding]:
    return [*_unused(scope, model), *_in_label_order(scope), *check_paths(model)]


def _in_label_order(scope: Scope) -> Iterator[Finding]:
    """Data with an entry for each label may well be in the order in which the labels first appear."""
    for name, values in scope.draft.data.items():
        axis = next((one for key in values.dims if (one := scope.draft.dims[key].root.read_as)), None)
        index = scope.draft.data.get(axis.column or "") if axis and not values.source else None
        if axis and index and index.levels and np.any(np.diff(np.unique(index.values, return_index=True)[1]) < 0):
            message = (
                f"`{name}` is read in the order of the labels of `{axis.column}`: {listing(axis.labels.tolist())}. "
                "They first appear in another order, so check that this is right."
            )
            yield Finding("label-order", "note", message)


def _unused(scope: Scope, model: ir.Model) -> Iterator[Finding]:
    """A prior that no likelihood depends on is most often a slip."""
    roots = [root for part in model.densities if not isinstance(part, ir.Parameter) for root in part.expressions]
    informed = model.ancestors(*roots, through=(ir.Definition, ir.Parameter))
    wanted = model.ancestors(*(one.value for one in model.definitions if _is_output(scope, one)))
    for parameter in model.parameters:
        if model.outcomes and not (parameter.imputes or parameter.name in informed | wanted):
            name = model.text(_line_of(scope, parameter).target.span) if parameter.hidden else parameter.name
            message = f"No outcome depends on `{name}`, so its posterior is just its prior. Is it left out of a line?"
            yield Finding("unused-parameter", "warning", message, parameter.span.line)


def _is_output(scope: Scope, definition: ir.Definition) -> bool:
    line = scope.roles.definitions.get(definition.name)
    return line is not None and line.target.tag == "gq"


def _line_of(scope: Scope, parameter: ir.Parameter) -> tree.Tilde:
    return next(line for lines in scope.roles.random.values() for line in lines if line.span == parameter.span)
