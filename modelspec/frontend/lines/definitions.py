"""Definitions, and `~` lines that add the density of something defined."""

from dataclasses import replace

from modelspec import ir
from modelspec.frontend.expressions import matrices
from modelspec.frontend.expressions.family_arguments import Wanted
from modelspec.frontend.lines.intervals import read_stand_in
from modelspec.frontend.lines.left_side import names_element, read_target
from modelspec.frontend.lines.right_side import is_multivariate, read_side
from modelspec.frontend.lines.starts import read_with_starts
from modelspec.frontend.mistakes import Mistake
from modelspec.frontend.scope import Scope
from modelspec.frontend.shapes import Typed, fitted_to
from modelspec.functions.operations import COMPARISONS
from modelspec.syntax import tree


def read_definition(scope: Scope, name: str) -> None:
    line = scope.roles.definitions[name]
    if names_element(line.target):
        fix = f"Define the whole vector at once: `{name} = c(first, second)`."
        raise Mistake("defines-element", "A definition can't set one element.", line.target.span, fix)
    declared = read_target(scope, line.target)
    with scope.setting(grouping=declared.grouping):
        if name in scope.roles.by_interval:
            value = read_stand_in(scope, name, line.value)
        else:
            value = read_with_starts(scope, name)
    if value.levels is not None:
        scope.symbols[name] = value  # another name for a column of labels
        return
    if declared.grouping and not value.dims and not value.known:
        message = f"`{name}` is the same for every label, since nothing in its definition has an index."
        scope.note("same-for-each-label", message, line.span, "warning")
    if declared.dims:
        left = Typed(ir.Ref(name), declared.dims, node=line.target.names[0])
        is_row = declared.kind == "row_vector"
        value = replace(value, expr=fitted_to(left, value), dims=declared.dims, is_row=is_row)
    if line.target.tag == "transdata" and not value.known:
        message = f"`transdata>` is for data alone, but `{name}` depends on unknowns."
        raise Mistake("not-data", message, line.target.span, "Drop the tag.")
    if scope.roles.is_derived_outcome(name):
        if name not in scope.roles.by_interval:  # an empty end is no gap
            value = _keeping_gaps(scope, value)
        values = scope.value(value).copy()
        scope.draft.data[name] = ir.Values(name, values, scope.keys(value.dims), formula=value.expr)
        scope.draft.computed[name] = values[None]
    else:
        scope.draft.variables[name] = ir.Definition(name, scope.keys(value.dims), value.expr, line.span)
    scope.symbols[name] = Typed(ir.Ref(name, rank=value.rank), value.dims, value.known, is_row=value.is_row)


def _keeping_gaps(scope: Scope, outcome: Typed) -> Typed:
    """An outcome such as `y == "yes"`, made missing where `y` is. A comparison alone would give 0 there.

    One that asks `is.na` sees to its own gaps, and so did a fit of the first edition.
    """
    read = scope.model.ancestors(outcome.expr)
    formulas = [definition.value for definition in scope.model.definitions if definition.name in read]
    used = {node.operation for node in ir.nodes(outcome.expr, *formulas) if isinstance(node, ir.Apply)}
    if used.isdisjoint(COMPARISONS) or "is_missing" in used or scope.given.spec.edition == 1:
        return outcome
    expression = outcome.expr
    for name in sorted(read & scope.given.columns.keys()):
        column = scope.symbols[name]
        if [dim.root for dim in column.dims] == [dim.root for dim in outcome.dims]:
            expression = expression + 0 * ir.Data(name, rank=column.rank)
    return replace(outcome, expr=expression)


def read_factor(scope: Scope, line: tree.Tilde, names: tuple[tree.Name, ...]) -> None:
    """Add the density of `names`, which have values already, under the line's distribution."""
    if line.conditions or line.target.wrapper:
        message = (
            f"`{names[0].id}` is not a plain column of the data, so its line can't have a condition or a transform."
        )
        raise Mistake("bad-factor", message, line.target.span, "Put that in a definition, or in `custom(...)`.")
    parts = [scope.number(name) for name in names]
    value = parts[0] if len(parts) == 1 else replace(matrices.stack(*parts), node=names[0])
    event = value.dims[-1] if is_multivariate(line) and value.dims else None
    with scope.setting(outcome=value):
        distribution = read_side(scope, line, Wanted(event)).of(value)
    scope.draft.factors.append(ir.Factor(value.expr, distribution, line.span))
