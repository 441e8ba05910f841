"""Whether the top of the posterior is a peak that a Gaussian can stand for, and what is wrong if not."""

from dataclasses import dataclass

import numpy as np

from modelspec import ir
from modelspec.engine.density import Density
from modelspec.functions.operations import Array
from modelspec.inference.labelled_draws import element_names
from modelspec.inference.modes.polishing import Mode
from modelspec.inference.modes.section import Section
from modelspec.ir.facts.group_effects import group_scales
from modelspec.ir.facts.parameter_roles import steps
from modelspec.messages import Problem, SpecError, listing
from modelspec.simulate.forward import shown_name

USE_NUTS = 'Use `method="nuts"`, which needs no mode.'
LEVEL = 1e-3  # a fall in log density that counts as none
STRIDE = 3.0  # towards a bound, this step leaves a twentieth of the distance
FAR = 25.0  # this near a bound, rounding can put the density at nothing
PROBE = 0.05  # sds, for the test of smoothness
SCAN = np.linspace(-3, 3, 241)  # sds, for the test of jumps
MOST_JUMPING = 0.5  # in log density, summed over that scan. Bends add about a hundredth.


@dataclass(frozen=True, eq=False)
class GaussianPeak:
    """Where the parameters have no bounds, the Gaussian is `point + loadings @ z` for standard normal `z`."""

    model: ir.Model
    density: Density
    point: Array
    loadings: Array

    def values_at(self, points: Array) -> dict[str, Array]:
        return _values_at(self.model, self.density, points)


def sound_peak(model: ir.Model, density: Density, mode: Mode) -> GaussianPeak:
    with np.errstate(all="ignore"):
        problem = (
            _on_boundary(model, density, mode)
            or _unsettled(model, density, mode)
            or _kinked(model, density, mode)
            or _jumping(model, density, mode)
        )
    if problem:
        raise SpecError(problem, model.spec.source)
    return GaussianPeak(model, density, mode.point, mode.factor)


def height(density: Density, point: Array) -> float:
    return density.value_and_gradient(point)[0]


def _values_at(model: ir.Model, density: Density, points: Array) -> dict[str, Array]:
    """The parameters, and those of the user's that are made from hidden ones."""
    stored = density.constrain(points)
    evaluator = ir.Evaluator(model, {one.name: stored[ir.stored_name(one.name)] for one in model.parameters})
    names = [one.name for one in model.parameters] + [one.name for one in model.definitions if one.is_parameter]
    return {name: evaluator.variable(name) for name in names}


@dataclass(frozen=True)
class _Moved:
    variable: ir.Parameter | ir.Definition
    element: str
    start: float
    distance: float


def _moved(model: ir.Model, density: Density, start: Array, end: Array) -> list[_Moved]:
    """The elements that differ between two points, those that differ most first."""
    values, found = _values_at(model, density, np.stack([start, end])), []
    for variable in model.shown:
        if variable.name in values:
            first, second = values[variable.name].reshape(2, -1)
            rows = zip(element_names(model, variable.name), first, abs(second - first), strict=True)
            found += [_Moved(variable, *row) for row in rows if not row[2] <= 1e-15 * abs(row[1])]
    return sorted(found, key=lambda one: -one.distance)


def _flattest(density: Density, point: Array) -> Array:
    """The direction that curves least, with each parameter in units of its own curvature."""
    steps = 1e-4 * np.eye(len(point))
    change = density.values_and_gradients(point - steps)[1] - density.values_and_gradients(point + steps)[1]
    change = np.nan_to_num(change + change.T, posinf=0, neginf=0)
    own = np.diag(change)
    if own.min() <= 0:
        return np.eye(len(point))[own.argmin()]
    direction = np.linalg.eigh(change / np.sqrt(own) / np.sqrt(own)[:, None])[1][:, 0] / np.sqrt(own)
    return direction / np.linalg.norm(direction)


def _on_boundary(model: ir.Model, density: Density, mode: Mode) -> Problem | None:
    """A bound lies at infinity: going on towards it costs no density, and hardly moves the parameters."""
    point, top = mode.point, height(density, mode.point)
    for direction in np.eye(len(point)):
        reach = point @ direction
        stride = np.sign(reach) * STRIDE * direction
        if abs(reach) < STRIDE or (height(density, point + stride) < top - LEVEL and (mode.sound or abs(reach) < FAR)):
            continue
        ends = (point + stride, point - stride, point - reach * direction)
        onward, backward, whole_way = (_moved(model, density, point, end) for end in ends)
        if whole_way and (not onward or (backward and onward[0].distance < 0.2 * backward[0].distance)):
            return _boundary_problem(model, whole_way)
    return _on_simplex_boundary(model, density, mode) if any(map(_is_simplex, model.shown)) else None


def _on_simplex_boundary(model: ir.Model, density: Density, mode: Mode) -> Problem | None:
    """A simplex's bounds lie along no one axis."""
    point = mode.point
    moved = _moved(model, density, point, np.zeros_like(point))
    empty = [one for one in moved if _is_simplex(one.variable) and one.start < LEVEL / len(point)]
    if mode.sound and empty:  # Rounding can fake a peak there. At a true one, a step of an sd keeps near the mode.
        steps = _values_at(model, density, point + np.vstack([mode.factor.T, -mode.factor.T]))
        empty = [one for one in empty if steps[one.variable.name].min() < one.start * np.exp(-FAR)]
    return _boundary_problem(model, empty) if empty else None


def _is_simplex(variable: ir.Variable) -> bool:
    families = ir.families_of(variable.prior) if isinstance(variable, ir.Parameter) else []
    return any(plain.record.support.structure == "simplex" for plain in families)


def _boundary_problem(model: ir.Model, moved: list[_Moved]) -> Problem:
    scales = group_scales(model)
    if scale := next((one for one in moved if one.variable.name in scales), None):
        message = (
            f"This model is a hierarchy that the quadratic approximation can't fit: the density is highest as "
            f"`{scale.element}` shrinks to 0 and the groups of "
            f"`{shown_name(model, scales[scale.variable.name])}` become the same."
        )
        return Problem("quap-hierarchy", message, scale.variable.span, USE_NUTS)
    at_end = min(moved, key=lambda one: one.start) if _is_simplex(moved[0].variable) else moved[0]
    variable = at_end.variable
    ordered = any(
        getattr(model.variables.get(name), "ordered", False) for name in model.ancestors(ir.Ref(variable.name))
    )
    where = f"`{variable.name}` is on its boundary, where two ordered values meet"
    if not ordered:
        where = f"`{at_end.element}` is on its boundary, at {round(at_end.start, 3) + 0:g}"
    message = f"The mode of {where}, so there is no peak for the quadratic approximation to fit."
    return Problem("quap-boundary", message, variable.span, USE_NUTS)


def _unsettled(model: ir.Model, density: Density, mode: Mode) -> Problem | None:
    if mode.sound:
        return None
    if scales := group_scales(model):
        scale, effects = next(iter(scales.items()))
        message = (
            f"This model is a hierarchy that the quadratic approximation can't fit: `{shown_name(model, effects)}` "
            f"and its spread, `{scale}`, have no joint mode."
        )
        return Problem("quap-hierarchy", message, model.variables[scale].span, USE_NUTS)
    moved = _moved(model, density, mode.point, mode.point + _flattest(density, mode.point))
    loose = [one for one in moved if not one.distance < 0.1 * moved[0].distance]
    message = (
        f"The posterior has no clear peak in {listing([f'`{one.element}`' for one in loose]) or 'some direction'}: "
        "it is flat there, or rises without end, or ends at an edge. So it has no quadratic approximation."
    )
    fix = 'Give a firmer prior to what the data can\'t settle, or use `method="nuts"`.'
    return Problem("quap-no-peak", message, loose[0].variable.span if loose else None, fix)


def _kinked(model: ir.Model, density: Density, mode: Mode) -> Problem | None:
    """Close to a smooth peak, the density falls as the curvature says."""
    top, curvatures = height(density, mode.point), np.diag(mode.hessian)
    for axis, curvature in zip(np.eye(len(curvatures)), curvatures, strict=True):
        size = PROBE * min(curvature**-0.5, 10 + abs(axis @ mode.point))
        fall = 2 * top - height(density, mode.point + size * axis) - height(density, mode.point - size * axis)
        expected = curvature * size**2
        if not abs(fall - expected) < 0.5 * expected + 1e-12 * abs(top):
            moved = _moved(model, density, mode.point, mode.point + size * axis)
            message = (
                f"The posterior has a corner or an edge at its mode in `{moved[0].element}`, as a Laplace prior or "
                "`abs` can give it, so it has no curvature for the quadratic approximation to use."
            )
            return Problem("quap-no-peak", message, moved[0].variable.span, USE_NUTS)
    return None


def _jumping(model: ir.Model, density: Density, mode: Mode) -> Problem | None:
    """Between two jumps the density is smooth, and its curvature there is that of the prior alone."""
    stepped = steps(model)
    for variable in (parameter for parameter in model.parameters if parameter.name in stepped):
        for coordinate in density.coordinates[ir.stored_name(variable.name)]:
            line = mode.point[coordinate] + SCAN * mode.hessian[coordinate, coordinate] ** -0.5
            heights, slopes = Section(density, mode.point, np.array([coordinate])).values_and_gradients(line[:, None])
            unexplained = np.abs(np.diff(heights) - np.diff(line) * (slopes[1:, 0] + slopes[:-1, 0]) / 2)
            if unexplained[np.isfinite(unexplained)].sum() > MOST_JUMPING:
                message = (
                    f"The posterior jumps as `{shown_name(model, variable)}` changes, so it has no smooth peak for the "
                    "quadratic approximation to fit."
                )
                return Problem("quap-no-peak", message, variable.span, USE_NUTS)
    return None
