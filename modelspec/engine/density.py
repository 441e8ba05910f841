"""A PyMC model's log density and gradient, as functions of one unconstrained vector."""

from collections.abc import Collection, Mapping
from functools import cached_property, reduce
from math import prod

import numpy as np
import pymc as pm
import pytensor
from numpy.typing import NDArray
from pymc.pytensorf import rewrite_pregrad
from pytensor.graph.replace import clone_replace
from pytensor.graph.traversal import applys_between

from modelspec.engine.batch import OnRows, function_of_rows, in_python, on_tape, split, traced_inputs
from modelspec.engine.graphs import graph_work
from modelspec.engine.ode_solution import OdeSolution
from modelspec.engine.runner import Workspaces, run
from modelspec.engine.tape.arithmetic import add
from modelspec.engine.tape.bounds import FINITE
from modelspec.engine.tape.gradient import gradient
from modelspec.engine.tape.indexing import concatenate
from modelspec.engine.tape.nodes import Untraceable, number, recording
from modelspec.engine.tape.program import Program, assemble
from modelspec.engine.tape.reductions import sum_over
from modelspec.engine.tape.tensors import to_node
from modelspec.engine.tape.tracing import Tracer
from modelspec.engine.terms import density_terms, rewritten_parts, unconstrained_shapes
from modelspec.messages import Problem, SpecError

type Floats = NDArray[np.float64]
type Coordinates = NDArray[np.int64]


class Density:
    """The vector holds the model's value variables end to end. Safe to use from several threads.

    If the tape lacks an operation of the model's, `program` is None, `lacks` names it, and PyTensor does the work.
    """

    def __init__(self, model: pm.Model, jacobian: bool = True) -> None:
        if model.discrete_value_vars or not model.free_RVs:
            message = "The sampler needs at least one parameter, and every parameter must be continuous."
            raise SpecError(Problem("cannot-start", message, fix="Sum a discrete parameter out, as in a mixture."))
        self.model, self.jacobian = model, jacobian
        self._transformed = [rv for rv in model.free_RVs if model.rvs_to_transforms[rv] is not None]
        self.program: Program | None = None
        self.lacks = ""
        with graph_work():
            self.shapes = unconstrained_shapes(model)
            self.size = sum(map(prod, self.shapes.values()))
            try:
                self.program, self._constrain = self._traced()
            except Untraceable as missing:
                self.lacks = str(missing)
                self._constrain = function_of_rows(self.shapes, model.replace_rvs_by_values(self._transformed))

    @property
    def on_tape(self) -> bool:
        return self.program is not None

    @cached_property
    def solves_equations(self) -> bool:
        """If so, a wild point can cost a thousand times what a likely one does."""
        nodes = applys_between([], [*self.model.basic_RVs, *self.model.potentials])
        return any(isinstance(node.op, OdeSolution) for node in nodes)

    @cached_property
    def coordinates(self) -> dict[str, Coordinates]:
        """Where each free variable is in the vector."""
        ends = np.cumsum([prod(shape) for shape in self.shapes.values()])
        return {
            rv.name: own for rv, own in zip(self.model.free_RVs, np.split(np.arange(self.size), ends[:-1]), strict=True)
        }

    @cached_property
    def smallest_first(self) -> Coordinates:
        """All the coordinates, from those of the smallest variable up."""
        return np.concatenate(sorted(self.coordinates.values(), key=len))

    def smallest_of(self, names: Collection[str], most: int) -> list[Coordinates]:
        """The coordinates of the variables with these names, from the smallest up, to `most` in all."""
        named = sorted((own for name, own in self.coordinates.items() if name in names), key=len)
        return named[: np.searchsorted(np.cumsum([own.size for own in named]), most, side="right")]

    def value_and_gradient(self, point: Floats) -> tuple[float, Floats]:
        values, gradients = self.values_and_gradients(np.reshape(point, (1, -1)))
        return float(values[0]), gradients[0]

    def values_and_gradients(self, points: Floats) -> tuple[Floats, Floats]:
        """For each row of `points`. A value that would be NaN is -inf."""
        if self.program is not None:
            results = run(self.program, points, self._workspaces.own)
        else:
            results = np.hstack([part.reshape(len(points), -1) for part in self._in_python(points)])
        return np.fmax(results[:, 0], -np.inf), results[:, 1:]

    def constrain(self, points: Floats) -> dict[str, Floats]:
        """Each free variable on its own scale, for each row of `points`. One with no transform is a view of them."""
        own_scale = dict(zip(self._transformed, self._constrain(points), strict=True))
        for rv, plain in zip(self.model.free_RVs, split(points, list(self.shapes.values())), strict=True):
            own_scale.setdefault(rv, plain)
        return {rv.name: own_scale[rv] for rv in self.model.free_RVs}

    def unconstrain(self, values: Mapping[str, Floats]) -> Floats:
        """The points that `constrain` would give these values for. Not finite where a value is out of bounds."""
        arrays = [values[rv.name] for rv in self.model.free_RVs]
        count = len(arrays[0])
        parts = self._unconstrain(np.hstack([array.reshape(count, prod(array.shape[1:])) for array in arrays]))
        return np.hstack([part.reshape(count, prod(part.shape[1:])) for part in parts])

    def terms(self, points: Floats) -> dict[str, Floats]:
        """What each variable adds to the log density, for each row of `points`."""
        with graph_work():
            parts = rewritten_parts(self.model, self.jacobian)
            sums = function_of_rows(self.shapes, [part.sum() for _, part in parts])(points)
        return {name: values for (name, _), values in zip(parts, sums, strict=True)}

    def _traced(self) -> tuple[Program, OnRows]:
        terms = density_terms(self.model, self.jacobian)
        with recording():
            point, inputs = traced_inputs(self.shapes, FINITE)
            tracer = Tracer(inputs, terms.values)
            value = reduce(add, (to_node(sum_over(tracer.value(part), None)) for _, part in terms.parts), number(0.0))
            constrain = on_tape(point, [tracer.value(rv) for rv in self._transformed])
            return assemble(point, concatenate([value, gradient(value, point)])), constrain

    @cached_property
    def _workspaces(self) -> Workspaces:
        assert self.program is not None
        return Workspaces(self.program)

    @cached_property
    def _unconstrain(self) -> OnRows:
        own_scale = self.constrain(np.zeros((1, self.size)))
        with graph_work():
            inputs = {rv: rv.type() for rv in self.model.free_RVs}
            outputs = []
            for rv in self.model.free_RVs:
                transform = self.model.rvs_to_transforms[rv]
                outputs.append(rv if transform is None else transform.forward(rv, *rv.owner.inputs))
            shapes = {value: own_scale[rv.name].shape[1:] for rv, value in inputs.items()}
            return function_of_rows(shapes, clone_replace(outputs, inputs))

    @cached_property
    def _in_python(self) -> OnRows:
        with graph_work():
            value = rewrite_pregrad(self.model.logp(jacobian=self.jacobian))
            slopes = pytensor.grad(value, list(self.shapes), disconnected_inputs="ignore")
            return in_python(self.shapes, [value, *slopes])
