"""How a variable extends to new elements of an axis: the one rule for new rows, labels, times and points."""

from enum import Enum, auto

from modelspec.ir.facts.group_effects import group_effects
from modelspec.ir.facts.ties import ties_of
from modelspec.ir.model import Definition, Model, Parameter, Variable


class Extension(Enum):
    """Where the value at a new element comes from."""

    INDEPENDENT = auto()  # from the variable's own line: a new observation, or an effect with a fixed prior
    FROM_HIERARCHY = auto()  # from its own line too, but one that was learnt from the fitted labels
    GIVEN_FITTED = auto()  # it depends on the values at the fitted elements, as in a Gaussian process or a random walk


def extension_of(model: Model, variable: Variable, axis: str) -> Extension:
    """How `variable` extends along `axis`.

    A family needs no code here. If its record's `rank` makes one value span the axis, it extends given the fitted
    values, and `predict.other_rows.new_elements` says what becomes of those.
    """
    if _depends_on_fitted(model, variable, axis):
        return Extension.GIVEN_FITTED
    is_by_label = isinstance(variable, Parameter) and axis in variable.dims and model.axes[axis].kind == "labels"
    if is_by_label and variable in group_effects(model):
        return Extension.FROM_HIERARCHY
    return Extension.INDEPENDENT


def is_ordered_along(variable: Variable, axis: str) -> bool:
    """Whether its elements must rise along the axis."""
    return isinstance(variable, Parameter) and variable.ordered and variable.dims[-1] == axis


def _depends_on_fitted(model: Model, variable: Variable, axis: str) -> bool:
    if is_ordered_along(variable, axis) or (
        isinstance(variable, Parameter) and variable.series and axis in variable.dims
    ):
        return True
    ties = ties_of(model)
    if axis not in ties.in_fit:
        return False
    if isinstance(variable, Definition) and variable.name in ties.beside_fit and model.axes[axis].kind == "rows":
        return False  # it runs over the new rows alone
    if isinstance(variable, Parameter) and axis in variable.dims and not variable.stands_for:
        return True  # whichever line ties the axis, as `cumsum` does the steps of a random walk
    return axis in ties.of([variable])
