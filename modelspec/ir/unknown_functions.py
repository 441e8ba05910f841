"""Functions that have a prior, and the expressions for their values at any points."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from modelspec.functions.kernels import JITTER, KERNELS, Kernel
from modelspec.functions.operations import Array
from modelspec.ir.distributions import Plain, multivariate_normal, normal
from modelspec.ir.expressions import Const, Expr, Ref, apply, const, take
from modelspec.ir.interpolation import interpolation_weights

MOST_NODES = 800  # of a Gaussian process. Each step of the sampler factorises a matrix of this size.
EXTENSION = "extend_process"  # the operation round each call of a Gaussian process


@dataclass(frozen=True, eq=False)
class Smooth:
    """A spline: the curves of `smooth_coefficients`, weighted by the `parameter`. A `cycle` has its two ends."""

    parameter: Ref
    sd: Expr
    knots: Const
    coefficients: Const
    cycle: tuple[float, float] | None = None

    @property
    def input_count(self) -> int:
        return 1

    @property
    def prior(self) -> Plain:
        return normal(0, self.sd)

    def basis(self, x: Expr) -> Expr:
        if self.cycle is not None:
            start, period = self.cycle[0], self.cycle[1] - self.cycle[0]
            x = x - period * apply("floor", (x - start) / period)
        return apply("smooth_basis", x, self.knots, self.coefficients)

    def at(self, inputs: Sequence[Expr], label: Expr | None) -> Expr:
        """Its value at the `inputs`, for the label at the position `label`."""
        return _weighted(self.basis(inputs[0]), self.parameter, label)


@dataclass(frozen=True, eq=False)
class GaussianProcess:
    """The `parameter` holds its values at the `nodes`, which are some or all of the fitted `points`.

    Those are matrices with a column for each input. A large process is interpolated from its nodes to its points by
    `weights`, and the nodes' positions among the points are kept in `Inputs.learnt`, under `learnt_as`.
    """

    parameter: Ref
    kernel: Kernel
    sd: Expr
    length: Expr  # a single number, or one for each input
    period: Expr
    points: Const
    nodes: Const
    weights: Const | None = None
    learnt_as: str = ""

    @property
    def input_count(self) -> int:
        return self.points.value.shape[1]

    @property
    def places(self) -> Array:
        """The points as interpolation sees them: a known period folds them on to one cycle."""
        if self.kernel.is_periodic and isinstance(self.period, Const):
            return self.points.value % self.period.value
        return self.points.value

    @property
    def prior(self) -> Plain:
        size = len(self.nodes.value)
        identity = apply("eq", apply("column", const(np.arange(size))), const(np.arange(size)))
        correlation = self.kernel.correlation(apply, self._distances()) + JITTER * identity
        return multivariate_normal(const(np.zeros(size)), apply("cholesky", (self.sd * self.sd) * correlation))

    def on_nodes(self, positions: NDArray[np.intp]) -> "GaussianProcess":
        """The process, interpolated from the points at these positions."""
        weights = interpolation_weights(self.places, positions)
        weights[positions] = np.eye(len(positions))
        return replace(self, nodes=const(self.points.value[positions]), weights=const(weights))

    def at(self, inputs: Sequence[Expr], label: Expr | None) -> Expr:
        """Its value at the `inputs`, for the label at the position `label`. At a new point it is given the nodes'."""
        position = apply("find_point", *inputs, self.points)
        any_fitted = apply("maximum", position, 0)
        if self.weights is not None:
            fitted = _weighted(take(self.weights, any_fitted), self.parameter, label)
        else:
            fitted = take(self.parameter, *filter(None, [label, any_fitted]))
        tables = (self.nodes, self.parameter, self.sd, self.length, self.period, KERNELS.index(self.kernel))
        return apply(EXTENSION, fitted, position, label or 0, *inputs, *tables)

    def _distances(self) -> Expr:
        """Between each pair of nodes, in units of the length."""
        gaps = [apply("column", column) - column for column in map(const, self.nodes.value.T)]
        if not self.kernel.is_periodic and not self.length.rank:
            return apply("sqrt", apply("add", 0, *(gap * gap for gap in gaps))) * (1 / self.length)
        squares = []
        for place, gap in enumerate(gaps):
            along = 2 * apply("sin", gap * (math.pi / self.period)) if self.kernel.is_periodic else gap
            length = take(self.length, place) if self.length.rank else self.length
            squares.append((along * along) * (1 / (length * length)))
        return apply("sqrt", apply("add", *squares, 1e-30))  # a square root has no gradient at 0


type UnknownFunction = Smooth | GaussianProcess


def at_every_row(basis: Expr, parameter: Ref) -> Expr:
    """The weighted sum of a matrix's columns, or one such sum for each label of the weights."""
    if parameter.rank == 1:
        return apply("matvec", basis, parameter)
    return apply("matmul", parameter, apply("transpose", basis))


def _weighted(basis: Expr, parameter: Ref, label: Expr | None) -> Expr:
    """The sum along the basis's last axis, times the weights of each row's label."""
    if label is None and basis.rank == 2:
        return apply("matvec", basis, parameter)
    if label is None:
        return apply("sum", basis * parameter)
    return apply("weigh_by_label", basis, apply("column", label), parameter)
