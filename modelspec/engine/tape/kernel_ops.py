"""The PyTensor operations that a kernel works out, by the names of their classes."""

from collections.abc import Callable, Sequence

from pytensor.graph.basic import Apply

from modelspec.engine.tape.equations import solution_rule
from modelspec.engine.tape.markov import forward_rule
from modelspec.engine.tape.recursions import recursion
from modelspec.engine.tape.sparse import sparse_rule
from modelspec.engine.tape.tensors import Trace, Value

type KernelRule = Callable[[Apply, Sequence[Value], Trace], Sequence[Value]]

KERNEL_OPS: dict[str, KernelRule] = {
    "ForwardAlgorithm": forward_rule,
    "OdeSolution": solution_rule,
    "Recursion": recursion,
    "SparseOperation": sparse_rule,
}
