"""The elements of a parameter that the spec fixes, as it does a reference level."""

import numpy as np

from modelspec.functions.operations import Array
from modelspec.ir.evaluate import Evaluator
from modelspec.ir.model import Definition, Model


def fixed_elements(model: Model, name: str) -> Array:
    """The value of each fixed element of the variable `name`, and NaN for the others."""
    variable, shape = model.variables[name], model.shape(model.dims_of(name))
    if not (isinstance(variable, Definition) and variable.is_parameter):
        return np.full(shape, np.nan)
    unknown = {parameter.name: np.full((1, *model.shape(parameter.dims)), np.nan) for parameter in model.parameters}
    return np.broadcast_to(Evaluator(model, unknown).variable(name)[0], shape)
