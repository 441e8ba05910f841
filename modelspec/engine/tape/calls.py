"""Nodes that call a kernel."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from numpy.typing import NDArray

from modelspec.engine.machine.calls import Kernel
from modelspec.engine.machine.codes import Op
from modelspec.engine.tape.bounds import UNKNOWN, Bounds
from modelspec.engine.tape.indexing import spread, view
from modelspec.engine.tape.nodes import Node, Untraceable, make


@dataclass(frozen=True, eq=False)
class Call:
    """A use of a kernel, which writes `size` results and may keep `scratch` more values after them.

    `settings` reach it as integers, an array as its address. `cost` is roughly that of a run, in multiply-adds.
    `shares` takes all that the kernel wrote and the gradient of its results, and yields inputs with their gradients.
    """

    kernel: Kernel
    size: int
    settings: tuple[int | NDArray, ...] = ()
    scratch: int = 0
    shares: Callable[[Node, Node], Iterable[tuple[Node, Node]]] | None = None
    cost: int = 0
    bounds: Bounds = UNKNOWN


def call(use: Call, *inputs: Node) -> Node:
    """The kernel's results."""
    return view(make(Op.CALL, use.size + use.scratch, inputs, use, use.bounds), 0, use.size)


def call_shares(node: Node, slope: Node) -> Iterable[tuple[Node, Node]]:
    use: Call = node.detail
    if use.shares is None:
        raise Untraceable("the derivative of a kernel")
    return use.shares(node, spread(slope, use.size))
