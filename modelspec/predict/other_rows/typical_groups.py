"""Rows that belong to a typical or a new group, in place of a fitted one."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Literal

from modelspec import ir
from modelspec.ir.facts.group_effects import centre_of, group_effects
from modelspec.ir.facts.linked import linked_sets, relinked, unlinked
from modelspec.ir.facts.ties import ties_of
from modelspec.messages import listing
from modelspec.predict.other_rows.by_row import ByRow, Lookups
from modelspec.predict.other_rows.needs import Needs
from modelspec.predict.other_rows.new_elements import no_new_group
from modelspec.predict.other_rows.new_table import NewTable

type Groups = Literal["fitted", "typical", "new"]


def with_groups(model: ir.Model, groups: Groups, new: NewTable | None = None, kept: Collection[str] = ()) -> ir.Model:
    """The model in which each row's effects are its own label's, at the centre of their hierarchy, or drawn from it.

    The last two need no column of labels, only those that the hierarchy reads; with "new", each row is a group of
    its own. Effects that the columns `kept` index stay as fitted. With no `new` table, the rows are the fitted ones.
    """
    effects = [] if groups == "fitted" else replaced_effects(model, kept)
    names = {effect.name for effect in effects}
    linked = [one_set for one_set in linked_sets(model) if one_set.effects.name in names]
    if linked and groups == "new":
        raise no_new_group(model, linked[0])
    model = unlinked(model, linked)
    if groups == "typical":
        # Labels that are tied together can't be taken one at a time, so the whole vector goes to its centre.
        tied = [effect for effect in effects if ties_of(model).in_fit.intersection(effect.dims)]
        centres = {effect.name: _at_centre(effect, effect.prior) for effect in tied}
        model = replace(model, variables={**model.variables, **centres})
        effects = [effect for effect in effects if effect.name not in centres]
    return relinked(_Unfitted(model, effects, groups, new).rewritten() if effects else model, linked)


def groups_remarks(model: ir.Model, names: Sequence[str], groups: Groups, averaged: bool = False) -> list[str]:
    """The sentences that say which groups the variables `names` are for. Only an average says so of the fitted ones."""
    if groups == "fitted" and not averaged:
        return []
    model = unlinked(model, linked_sets(model))
    needs = Needs(model, ()).of(names)
    remarks = _on_effects(model, needs, groups, averaged)
    for name, function in model.functions.items():
        is_by_label = any(model.axes[dim].kind == "labels" for dim in model.dims_of(name))
        if groups != "fitted" and is_by_label and function.parameter.name in needs.variables:
            remarks.append(f"Each row keeps the fitted function `{name}` of its own label.")
    return remarks


def _on_effects(model: ir.Model, needs: Needs, groups: Groups, averaged: bool) -> list[str]:
    axes = {dim for effect in group_effects(model) if effect.name in needs.variables for dim in effect.dims}
    lookups = [node for node in ir.nodes(*needs.expressions) if isinstance(node, ir.Lookup) and node.rank]
    columns = listing(list(dict.fromkeys(f"`{node.column}`" for node in lookups if node.axis in axes)))
    if not columns:
        unchanged = f'No row has an effect with a hierarchy here, so `groups="{groups}"` changes nothing.'
        return [] if groups == "fitted" else [unchanged]
    if groups == "fitted":
        return [f"For the fitted groups: each row has the effects of its own {columns}."]
    if groups == "typical":
        return [f"For a typical {columns}: its effects are at the centre of their hierarchy."]
    if averaged:
        return [f"For a new {columns}: averaged over the hierarchy of its effects."]
    return [f"For a new {columns} in each row: its effects are drawn from their hierarchy."]


def replaced_effects(model: ir.Model, kept: Collection[str]) -> list[ir.Parameter]:
    """The effects with a hierarchy, less those that are indexed by `kept` columns alone."""
    every = ir.nodes(*(part for variable in model.variables.values() for part in variable.expressions))
    kept_axes = {node.axis for node in every if isinstance(node, ir.Lookup) and node.column in kept}
    return [
        effect
        for effect in group_effects(unlinked(model, linked_sets(model)))
        if any(model.axes[dim].kind == "labels" and dim not in kept_axes for dim in effect.dims)
    ]


def _at_centre(effect: ir.Parameter, prior: ir.Distribution) -> ir.Variable:
    centre = centre_of(prior)
    if centre is not None and not effect.ordered:
        support = ir.families_of(prior)[0].record.support
        if effect.lower <= support.lower and effect.upper == math.inf:
            return ir.Definition(effect.name, effect.dims, centre, effect.span)
    return replace(effect, prior=prior, hidden=True, stands_for="typical")


class _Unfitted(ByRow):
    def __init__(self, model: ir.Model, effects: list[ir.Parameter], groups: Groups, new: NewTable | None) -> None:
        super().__init__(model)
        self.groups, self.new = groups, new
        axes = {dim for effect in effects for dim in effect.dims}
        tables = {name for name, table in model.data.items() if table.source and axes.intersection(table.dims)}
        self._changing = {effect.name for effect in effects} | tables

    def changes(self, expression: ir.Expr) -> bool:
        return not self._changing.isdisjoint(self.model.ancestors(expression))

    def reads_from_rows(self, table: ir.Values) -> bool:
        if self.new is None or table.source is None:
            return False
        indexes = filter(None, (self.model.axes[dim].column for dim in table.dims))
        is_given = self.new.has(table.source) and not self.new.has_gaps(table.source)
        return is_given or not all(map(self.new.has, indexes))

    def parameter(self, parameter: ir.Parameter, at: Lookups) -> ir.Variable:
        if ties_of(self.model).in_fit.intersection(at):
            raise self.refusal(at, "the model ties its labels together")
        is_vector = len(parameter.dims) == 1
        if self.groups == "typical" and (centre := centre_of(parameter.prior)) is not None:
            typical = _at_centre(parameter, parameter.prior)
            if isinstance(typical, ir.Definition):  # it doesn't need the columns that only the spread reads
                return replace(typical, value=self.lifted(centre, at, is_vector))
        prior = ir.map_expressions(parameter.prior, lambda part: self.lifted(part, at, is_vector))
        return replace(parameter, prior=prior, hidden=True, stands_for="typical" if self.groups == "typical" else "new")
