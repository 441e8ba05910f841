"""A PyTensor graph as a function of many draws at once, with nothing compiled."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate
from math import prod

import numpy as np
import pytensor
from numpy.typing import NDArray
from pymc.logprob.utils import local_check_parameter_to_ninf_switch
from pytensor.graph.basic import Variable
from pytensor.graph.replace import clone_replace
from pytensor.graph.rewriting.basic import in2out
from pytensor.graph.rewriting.utils import rewrite_graph

from modelspec.engine.graphs import graph_work
from modelspec.engine.runner import run
from modelspec.engine.tape.bounds import UNKNOWN, Bounds
from modelspec.engine.tape.indexing import concatenate, view
from modelspec.engine.tape.nodes import Node, Untraceable, number, recording, variable
from modelspec.engine.tape.program import assemble
from modelspec.engine.tape.tensors import Shape, Value, from_node, to_full_node
from modelspec.engine.tape.tracing import Tracer

type Arrays = list[NDArray[np.float64]]
type OnRows = Callable[[NDArray[np.float64]], Arrays]  # takes a row for each draw, with its inputs end to end


def batch_function(inputs: Sequence[Variable], outputs: Sequence[Variable]) -> Callable[..., Arrays]:
    """Each argument and each result has a leading axis of draws. With no inputs there is one draw."""

    @lru_cache(maxsize=4)
    def for_shapes(shapes: tuple[Shape, ...]) -> OnRows:
        return function_of_rows(dict(zip(inputs, shapes, strict=True)), outputs)

    def function(*arrays: NDArray) -> Arrays:
        rows = [np.reshape(array, (len(array), prod(array.shape[1:]))) for array in arrays]
        return for_shapes(tuple(array.shape[1:] for array in arrays))(np.hstack(rows or [np.empty((1, 0))]))

    return function


def function_of_rows(shapes: Mapping[Variable, Shape], outputs: Sequence[Variable]) -> OnRows:
    with graph_work(), recording():
        point, values = traced_inputs(shapes, UNKNOWN)
        tracer = Tracer(values)
        try:
            return on_tape(point, [tracer.value(output) for output in outputs])
        except Untraceable:
            return in_python(shapes, outputs)


def traced_inputs(shapes: Mapping[Variable, Shape], bounds: Bounds) -> tuple[Node, dict[Variable, Value]]:
    """One node for all the inputs end to end, and each input's part of it."""
    *starts, size = accumulate(map(prod, shapes.values()), initial=0)
    point = variable(size, bounds)
    return point, {
        each: from_node(view(point, start, prod(shape)), shape) if prod(shape) else np.empty(shape)
        for (each, shape), start in zip(shapes.items(), starts, strict=True)
    }


def on_tape(point: Node, results: Sequence[Value]) -> OnRows:
    program = assemble(point, concatenate([to_full_node(value) for value in results if value.size] or [number(0.0)]))
    shapes = [value.shape for value in results]
    return lambda rows: split(run(program, rows), shapes)


def split(rows: NDArray[np.float64], shapes: Sequence[Shape]) -> Arrays:
    starts = accumulate(map(prod, shapes), initial=0)
    parts = zip(shapes, starts, strict=False)
    return [rows[:, start : start + prod(shape)].reshape(len(rows), *shape) for shape, start in parts]


def in_python(shapes: Mapping[Variable, Shape], outputs: Sequence[Variable]) -> OnRows:
    """The slow way, for a graph that the tape can't hold: PyTensor's Python code, a draw at a time."""
    inputs = [each.type() for each in shapes]
    with graph_work():
        graph = clone_replace(list(outputs), dict(zip(shapes, inputs, strict=True)))
        graph = rewrite_graph(graph, include=(), custom_rewrite=in2out(local_check_parameter_to_ninf_switch))
        mode = pytensor.compile.mode.Mode(linker="py", optimizer="stabilize")
        function = pytensor.function(inputs, graph, mode=mode, on_unused_input="ignore", allow_input_downcast=True)

    def on_rows(rows: NDArray[np.float64]) -> Arrays:
        arrays = split(rows, list(shapes.values()))
        with graph_work(), np.errstate(all="ignore"):
            results = [function(*(array[draw] for array in arrays)) for draw in range(len(rows))]
        return [np.array(draws, dtype=float) for draws in zip(*results, strict=True)]

    return on_rows
