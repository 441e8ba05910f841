"""What new rows and labels get, by the rule in `ir.facts.extension`.

A variable that extends independently or from its hierarchy is drawn from its own line. One that extends given the
fitted values needs its family's conditional distribution. No family has one, so `cannot_extend` lists them all.
"""

import numpy as np

from modelspec import ir
from modelspec.functions.operations import Array
from modelspec.ir.facts.extension import Extension, extension_of, is_ordered_along
from modelspec.ir.facts.linked import LinkedSet, linked_sets
from modelspec.messages import DataError, ModelspecError, Problem, listing
from modelspec.predict.other_rows.needs import Needs
from modelspec.simulate.errors import CannotSimulate
from modelspec.simulate.forward import Forward, shown_name

REFIT = "Add the new rows to the data with the outcome missing, and fit again."


def cannot_extend(needs: Needs, axis: str) -> list[ir.Variable]:
    """The needed variables that have no value at a new element of `axis`. A mean doesn't need its rows' covariance."""
    computed = [variable for variable in needs.variables.values() if not is_only_read(needs, variable)]
    return [variable for variable in computed if extension_of(needs.model, variable, axis) is Extension.GIVEN_FITTED]


def extended(forward: Forward, parameter: ir.Parameter, fitted: Array) -> Array:
    """The parameter's `fitted` draws, followed by draws for the new labels of `forward.model`."""
    values = np.array(forward.get([parameter.name])[parameter.name])
    values[tuple(map(slice, fitted.shape))] = fitted
    return values


def source_of_new_labels(fitted: ir.Model, needs: Needs, axis: str) -> str:
    """Where the needed effects of a new label are drawn from, in words."""
    parameters = [parameter for parameter in fitted.parameters if parameter.name in needs.variables]
    if any(extension_of(fitted, parameter, axis) is Extension.FROM_HIERARCHY for parameter in parameters):
        return "the fitted hierarchy"
    return "the prior"


def no_new_rows(needs: Needs, axis: str) -> ModelspecError:
    """The error for other rows along an axis that can't be extended."""
    if needs.model.clock and needs.model.clock.rows == axis:
        message = "The model reads earlier times, so a row has no value apart from those before it."
        fix = "Pass no data, for the fitted rows. For later times, use `predict`, `estimate` or `prob`."
        return DataError(Problem("coupled", message, fix=fix))
    outcomes = [f"`{outcome.name}`" for outcome in needs.model.outcomes if axis in outcome.dims]
    message = (
        f"The model ties the rows of {listing(outcomes) or 'the data'} together (as a Gaussian process, a running sum "
        "or an index into the rows does), so it can't be used on other rows."
    )
    fix = (
        "Pass no data, for the fitted rows. For new ones, add them to the data with the outcome missing, and fit again."
    )
    return _no_place_in_order(needs, axis) or DataError(Problem("coupled", message, fix=fix))


def no_new_label(needs: Needs, lookup: ir.Lookup, label: object) -> ModelspecError:
    """The error for a new label along an axis that can't be extended."""
    for linked in linked_sets(needs.model):
        if linked.effects.name in needs.variables and lookup.axis in linked.effects.dims:
            return no_new_group(needs.model, linked, f"the new label {label} of `{lookup.column}`")
    message = (
        f"`{lookup.column}` has the new label {label}, but the model ties the labels of "
        f"`{needs.model.axes[lookup.axis].column}` together (as a Gaussian process, a sum or a matrix product does), "
        "so one can't be added."
    )
    fix = "Fit again with rows for the new label, their outcome missing."
    return _no_place_in_order(needs, lookup.axis) or DataError(Problem("coupled", message, fix=fix))


def no_new_group(model: ir.Model, linked: LinkedSet, group: str = "a new group") -> ModelspecError:
    """The error for a new member of a set of linked effects."""
    message = f"`{linked.effects.name}` {linked.linking.rule}, so it has no value for {group}."
    fix = 'Fit again with a row for it, its outcome missing. `groups="typical"` sets a learnt effect to 0.'
    return DataError(Problem("coupled", message, linked.effects.span, fix), model.spec.source)


def _no_place_in_order(needs: Needs, axis: str) -> ModelspecError | None:
    for parameter in needs.model.parameters:
        if parameter.name in needs.variables and is_ordered_along(parameter, axis):
            reason = f"`{shown_name(needs.model, parameter)}` is ordered, and a new element has no place in the order"
            return CannotSimulate(reason, parameter.span).as_mistake(needs.model, REFIT)
    return None


def is_only_read(needs: Needs, variable: ir.Variable) -> bool:
    """Whether it is an outcome whose values are all given, so that its line plays no part."""
    if not isinstance(variable, ir.Outcome) or needs.scored:
        return False
    return variable.columns[0] in needs.held and variable.columns[0] not in needs.with_gaps
