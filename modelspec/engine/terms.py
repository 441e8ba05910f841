"""The terms of a PyMC model's log density, as graphs of its unconstrained variables."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Literal

import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.abstract import _logprob
from pymc.logprob.transforms import IntervalTransform
from pytensor.compile.builders import OpFromGraph
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.op import Op

from modelspec.engine.tape.nodes import recording
from modelspec.engine.tape.tensors import Shape
from modelspec.engine.tape.tracing import Tracer

type TransformMethod = Literal["forward", "backward", "log_jac_det"]

# Their densities use the values of their parameters, and never look at the graphs behind them.
_COMMON_PRIORS = frozenset(
    type(family.rv_op)
    for family in (pm.Normal, pm.HalfNormal, pm.LogNormal, pm.StudentT, pm.Cauchy, pm.Exponential, pm.Beta, pm.Uniform)
)


@dataclass(frozen=True)
class DensityTerms:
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
            with recording():
                shape = Tracer({}).shape(unconstrained)
        shapes[value] = shape
    return shapes


def density_terms(model: pm.Model, jacobian: bool) -> DensityTerms:
    """The same terms as `model.logp`, without the copying and rewriting of graphs that is most of its work."""
    values = {rv: _own_scale(model, rv) for rv in model.basic_RVs}
    try:
        parts = [(rv.name, part) for rv, value in values.items() for part in _parts(model, rv, value, jacobian)]
    except NotImplementedError:  # a distribution whose density PyMC derives by rewriting
        return DensityTerms(rewritten_parts(model, jacobian), values)
    return DensityTerms([*parts, *((potential.name, potential) for potential in model.potentials)], values)


def rewritten_parts(model: pm.Model, jacobian: bool) -> list[tuple[str, Variable]]:
    variables = [*model.free_RVs, *model.observed_RVs, *model.potentials]
    parts = model.logp(variables, jacobian=jacobian, sum=False)
    return [(variable.name, part) for variable, part in zip(variables, parts, strict=True)]


def _own_scale(model: pm.Model, rv: Variable) -> Variable:
    value = model.rvs_to_values[rv]
    return value if model.rvs_to_transforms.get(rv) is None else transformed(model, rv, "backward", value)


def transformed(model: pm.Model, rv: Variable, method: TransformMethod, value: Variable) -> Variable:
    """A `method` of the variable's transform, at `value`."""
    transform = model.rvs_to_transforms[rv]
    if type(transform) in (IntervalTransform, pm.distributions.transforms.Interval):
        lower, upper = transform.args_fn(*rv.owner.inputs)
        if lower is not None and upper is not None:
            return _by_template(_between_bounds, method, [value, pt.as_tensor(lower), pt.as_tensor(upper)])
    return getattr(transform, method)(value, *rv.owner.inputs)


def _between_bounds(method: TransformMethod, value: Variable, *bounds: Variable) -> Variable:
    return getattr(IntervalTransform(lambda: bounds), method)(value)


def _parts(model: pm.Model, rv: Variable, value: Variable, jacobian: bool) -> list[Variable]:
    parts = [_log_density(rv, value)]
    if jacobian and model.rvs_to_transforms.get(rv) is not None:
        parts.append(transformed(model, rv, "log_jac_det", model.rvs_to_values[rv]))
    return parts


def _log_density(rv: Variable, value: Variable) -> Variable:
    op = rv.owner.op
    if type(op) not in _COMMON_PRIORS:
        return _logprob(op, (value,), *rv.owner.inputs)
    return _by_template(_common_density, op, [value, *op.dist_params(rv.owner)])


def _common_density(op: Op, value: Variable, *parameters: Variable) -> Variable:
    return _logprob(op, (value,), None, None, *parameters)


def _by_template(build: Callable[..., Variable], kind: Op | str, inputs: list[Variable]) -> Variable:
    """The same as `build(kind, *inputs)`, as one node."""
    template = _template(build, kind, *((each.type.dtype, each.type.broadcastable) for each in inputs))
    return Apply(template, inputs, [template.inner_outputs[0].type()]).outputs[0]


@cache
def _template(build: Callable[..., Variable], kind: Op | str, *types: tuple[str, tuple[bool, ...]]) -> OpFromGraph:
    """Building a graph costs several times as much as tracing it, so the common ones are built once."""
    inputs = [pt.tensor(dtype=dtype, shape=[1 if one else None for one in ones]) for dtype, ones in types]
    return OpFromGraph(inputs, [build(kind, *inputs)])
