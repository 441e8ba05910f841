"""The line that gives a function a prior: `f(x) ~ GP(sd, length)` or `f(x) ~ Smooth(sd)`."""

from dataclasses import replace

import numpy as np

from modelspec import ir
from modelspec.frontend.expressions.function_values import distinct_points, read_inputs
from modelspec.frontend.expressions.labels import label_dim
from modelspec.frontend.lines.parameters import define_parameter, given_twice
from modelspec.frontend.lines.prior_arguments import positive_argument, prior_arguments
from modelspec.frontend.mistakes import Mistake, quoted
from modelspec.frontend.scope import Scope
from modelspec.frontend.shapes import Dim, Dims, Typed, broadcast
from modelspec.functions.kernels import KERNELS, Kernel
from modelspec.functions.links import LINKS
from modelspec.functions.operations import Array
from modelspec.functions.records import FUNCTION_NAMES
from modelspec.functions.splines import smooth_coefficients, smooth_knots
from modelspec.ir.interpolation import choose_nodes
from modelspec.ir.unknown_functions import MOST_NODES, at_every_row
from modelspec.messages import DataError, Problem, counted, listing, nearest
from modelspec.syntax import tree
from modelspec.syntax.function_names import GP, function_prior

USUAL_BASIS = 20  # splines. The penalty sets how much a curve bends, so more would only cost time.
SMALLEST_BASIS = 4  # a cubic
LARGEST_BASIS = 400
MOST_IN_FULL = 5000  # points of a Gaussian process that is not interpolated: each of its matrices takes 200 MB
NODES_PER_INPUT = 3  # the factor on a kernel's first number of nodes, for each input after the first


def read_function(scope: Scope, name: str) -> None:
    line, *others = scope.roles.random[name]
    if others:
        raise given_twice(name, line, others[0])
    assert isinstance(line.value, tree.Call)
    _check_form(scope, line, line.value)
    labels = tuple(label_dim(scope, scope.read(subscript)) for subscript in line.target.subscripts)
    inputs = read_inputs(scope, line.target.inputs)
    rows = _rows(scope, line, inputs)
    if function_prior(line.value.function.id) == GP:
        points = distinct_points(rows, scope.assumed.points.get(name))
        _add_process(scope, line, line.value, labels, points)
    else:
        _add_smooth(scope, line, line.value, labels, rows)


def _check_form(scope: Scope, line: tree.Tilde, prior: tree.Call) -> None:
    target, name = line.target, line.target.names[0].id
    usual = f"Write `f(x) ~ {quoted(prior)[1:]}, or `f[group](x) ~ ...`, and use `f(x)` in another line."
    if not target.inputs:
        message = f"`{prior.function.id}` is a prior for a function, so the left side needs its inputs."
        raise Mistake("bad-function", message, target.span, usual)
    if name in LINKS or (name in FUNCTION_NAMES and len(name) > 1):
        raise Mistake("bad-function", f"`{name}` is already a function.", target.span, "Choose another name.")
    if name in scope.roles.definitions or name in scope.roles.columns:
        message = f"`{name}` is a function here, but it is also a definition or a column of the data."
        raise Mistake("bad-function", message, target.span, "Rename one of them.")
    if line.conditions or line.truncation or target.declaration or target.tag or len(target.subscripts) > 1:
        message = "A function's line takes no condition, bounds or declaration, and at most one index."
        raise Mistake("bad-function", message, line.span, usual)


def _rows(scope: Scope, line: tree.Tilde, inputs: list[Typed]) -> Array:
    """The inputs' values in the rows that have them all, with a column for each."""
    if not broadcast(inputs)[1]:
        message = "A function's own line needs a column of the data as its input."
        raise Mistake("bad-function", message, line.target.span, "Write `f(x) ~ ...`, with `x` a column.")
    rows = np.column_stack(np.broadcast_arrays(*map(scope.value, inputs)))
    if np.isinf(rows).any():
        message = f"{inputs[np.argwhere(np.isinf(rows))[0, 1]].text} is infinite in some rows."
        raise DataError(Problem("bad-function", message, line.target.span, "A function's inputs must be finite."))
    rows = rows[~np.isnan(rows).any(axis=1)]
    if not len(rows):
        raise DataError(Problem("missing-values", "No row has all these inputs.", line.target.span, "Fill them in."))
    return rows


def _kernel(prior: tree.Call, arguments: dict[str, tree.Expr]) -> Kernel:
    kernels = {kernel.name: kernel for kernel in KERNELS}
    node = arguments.get("kernel", tree.Text(KERNELS[0].name))
    if not isinstance(node, tree.Text) or node.value not in kernels:
        guess = nearest(quoted(node).strip('`"'), kernels)
        fix = f'Write `kernel = "{guess}"`.' if guess else f"Use {listing([f'"{key}"' for key in kernels], last='or')}."
        raise Mistake("bad-option", f"{quoted(node)} is not the name of a kernel, in quotes.", node.span, fix)
    if kernels[node.value].is_periodic != ("period" in arguments):
        message = "The periodic kernel needs a `period`, and no other takes one."
        raise Mistake("bad-option", message, prior.span, 'Write `GP(sd, length, kernel = "periodic", period = 12)`.')
    return kernels[node.value]


def _add_process(scope: Scope, line: tree.Tilde, prior: tree.Call, labels: Dims, points: Array) -> None:
    name, input_count = line.target.names[0].id, points.shape[1]
    arguments = prior_arguments(prior, ("sd", "length"), ("kernel", "period"))
    kernel = _kernel(prior, arguments)
    sd = positive_argument(scope, arguments["sd"], "the sd of GP")
    length = positive_argument(scope, arguments["length"], "the length of GP", input_count)
    period = positive_argument(scope, arguments.get("period", tree.Number(1)), "the period of GP")
    table, rank = ir.const(points), len(labels) + 1
    process = ir.GaussianProcess(ir.Ref(name, rank=rank), kernel, sd, length, period, table, table)
    count = min(kernel.first_nodes * NODES_PER_INPUT ** (input_count - 1), MOST_NODES // 2)
    first_nodes, dims = choose_nodes(process.places, count), (*labels, _points_dim(scope, name, points))
    if scope.given.in_full and len(points) > MOST_IN_FULL:
        message = (
            f"`{name}` has {len(points):,} points, and a `GP` is simulated or exported with at most {MOST_IN_FULL:,}."
        )
        raise Mistake("too-large", message, line.span, "Round the inputs, or use `Smooth`.")
    if scope.given.in_full or len(first_nodes) == len(points):
        scope.draft.variables[name] = ir.Parameter(name, scope.keys(dims), process.prior, line.span)
        scope.declare(name, dims)
    else:
        nodes = scope.learn("nodes", prior, lambda: first_nodes).value.astype(np.intp)
        parameter = ir.Ref(scope.fresh_name(f"{name}_at_nodes"), rank=rank)
        process = replace(process.on_nodes(nodes), parameter=parameter, learnt_as=scope.learnt_key("nodes", prior))
        assert process.weights is not None
        _add_through_basis(scope, line, process, process.weights, len(nodes), dims)
    scope.draft.functions[name] = process


def _add_smooth(scope: Scope, line: tree.Tilde, prior: tree.Call, labels: Dims, rows: Array) -> None:
    name = line.target.names[0].id
    if rows.shape[1] > 1:
        fix = "For a surface, write `f(x, z) ~ GP(sd, length)`. For two curves, add two smooths."
        raise Mistake("bad-function", "`Smooth` takes one input.", line.target.span, fix)
    arguments = prior_arguments(prior, ("sd",), ("k", "cyclic"))
    sd = positive_argument(scope, arguments["sd"], "the sd of Smooth")
    x, ends, cycle = rows[:, 0], None, None
    if "cyclic" in arguments:
        ends = _cycle(scope, arguments["cyclic"])
        x, cycle = ((x - ends[0]) % np.ptp(ends) + ends[0]).clip(*ends), (float(ends[0]), float(ends[1]))
    size = _basis_size(scope, line, arguments.get("k"), len(np.unique(x)))
    knots = scope.learn("knots", prior, lambda: smooth_knots(x, size, ends))
    coefficients = scope.learn("curves", prior, lambda: smooth_coefficients(x, knots.value, cycle is not None))
    parameter = ir.Ref(scope.fresh_name(f"{name}_weights"), rank=len(labels) + 1)
    smooth, points = ir.Smooth(parameter, sd, knots, coefficients, cycle), distinct_points(rows)
    dims = (*labels, _points_dim(scope, name, points))
    basis = ir.const(scope.evaluate(smooth.basis(ir.const(points[:, 0]))))
    _add_through_basis(scope, line, smooth, basis, coefficients.value.shape[1], dims)
    scope.draft.functions[name] = smooth


def _cycle(scope: Scope, node: tree.Expr) -> Array:
    typed = scope.number(node)
    ends = scope.value(typed) if typed.known and typed.shape == (2,) else np.zeros(2)
    if not (np.isfinite(ends).all() and ends[0] < ends[1]):
        message = "`cyclic` needs the two ends that are joined, the smaller first."
        raise Mistake("bad-option", message, node.span, "Write `cyclic = c(0, 24)`.")
    return ends


def _basis_size(scope: Scope, line: tree.Tilde, node: tree.Expr | None, distinct: int) -> int:
    if distinct < SMALLEST_BASIS - 1:
        message = f"{quoted(line.target.inputs[0])} has {counted(distinct, 'different value')}, too few for a curve."
        raise DataError(Problem("bad-function", message, line.target.span, "Use it as an index, or as a slope."))
    if node is None:
        return min(USUAL_BASIS, distinct + 2)
    size = scope.whole_number(node, "`k`", SMALLEST_BASIS)
    if size > LARGEST_BASIS:
        raise Mistake("too-large", f"`k` is {size:,}, and the limit is {LARGEST_BASIS}.", node.span, "Try `k = 40`.")
    return size


def _points_dim(scope: Scope, name: str, points: Array) -> Dim:
    """Its labels are the points: numbers for one input, and text for several."""
    labels = points[:, 0]
    if points.shape[1] > 1:
        labels = np.array([" ".join(str(value).removesuffix(".0") for value in point) for point in points.tolist()])
    axis = ir.Axis(scope.fresh_name(f"{name}_at"), "points", labels)
    scope.draft.axes[axis.name] = axis
    return Dim(len(points), axis)


def _add_through_basis(
    scope: Scope, line: tree.Tilde, function: ir.UnknownFunction, basis: ir.Expr, size: int, dims: Dims
) -> None:
    """The function's hidden parameter, and its values at the points, where the `basis` has `size` columns."""
    hidden, keys = function.parameter.name, scope.keys((*dims[:-1], Dim(size)))
    scope.draft.variables[hidden] = ir.Parameter(hidden, keys, function.prior, line.span, hidden=True)
    define_parameter(scope, line, line.target.names[0].id, dims, at_every_row(basis, function.parameter))
