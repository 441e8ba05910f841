"""The terms of a PyMC model's log density, as graphs of its unconstrained variables."""

from dataclasses import dataclass

import pymc as pm
from pymc.logprob.abstract import _logprob
from pymc.pytensorf import constant_fold
from pytensor.graph.basic import Variable

from modelspec.engine.tape.tensors import Shape


@dataclass(frozen=True)
class Terms:
    """`parts` are summed to the log density, under the name of the variable that each belongs to.

    In them, a random variable stands for its entry in `values`, which is on its own scale.
    """

    parts: list[tuple[str, Variable]]
    values: dict[Variable, Variable]


def unconstrained_shapes(model: pm.Model) -> dict[Variable, Shape]:
    shapes = {}
    for rv in model.free_RVs:
        value, transform = model.rvs_to_values[rv], model.rvs_to_transforms[rv]
        shape = value.type.shape
        if None in shape:
            unconstrained = rv if transform is None else transform.forward(rv, *rv.owner.inputs)
            shape = tuple(map(int, constant_fold([unconstrained.shape])[0]))
        shapes[value] = shape
    return shapes


def density_terms(model: pm.Model, jacobian: bool) -> Terms:
    """The same terms as `model.logp`, without the copying and rewriting of graphs that is most of its work."""
    values = {rv: _own_scale(model, rv) for rv in model.basic_RVs}
    try:
        parts = [(rv.name, part) for rv, value in values.items() for part in _parts(model, rv, value, jacobian)]
    except NotImplementedError:  # a distribution whose density PyMC derives by rewriting
        return Terms(rewritten_parts(model, jacobian), values)
    return Terms([*parts, *((potential.name, potential) for potential in model.potentials)], values)


def rewritten_parts(model: pm.Model, jacobian: bool) -> list[tuple[str, Variable]]:
    variables = [*model.free_RVs, *model.observed_RVs, *model.potentials]
    parts = model.logp(variables, jacobian=jacobian, sum=False)
    return [(variable.name, part) for variable, part in zip(variables, parts, strict=True)]


def _own_scale(model: pm.Model, rv: Variable) -> Variable:
    value, transform = model.rvs_to_values[rv], model.rvs_to_transforms.get(rv)
    return value if transform is None else transform.backward(value, *rv.owner.inputs)


def _parts(model: pm.Model, rv: Variable, value: Variable, jacobian: bool) -> list[Variable]:
    parts = [_logprob(rv.owner.op, (value,), *rv.owner.inputs)]
    transform = model.rvs_to_transforms.get(rv)
    if jacobian and transform is not None:
        parts.append(transform.log_jac_det(model.rvs_to_values[rv], *rv.owner.inputs))
    return parts
