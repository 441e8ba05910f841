"""The forward algorithm in a PyTensor graph. Only a sum for the sampler has it, so it is never exported."""

from typing import Any

import pytensor.tensor as pt
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op

from modelspec.functions.markov import forward


class ForwardAlgorithm(Op):
    """The operands are those of `functions.markov.forward`. The tape supplies the gradient."""

    __props__ = ()

    def make_node(self, *operands: Any) -> Apply:
        return Apply(self, [pt.as_tensor(operand) for operand in operands], [pt.tensor(dtype="float64", shape=(1,))])

    def perform(self, node: Apply, inputs: Any, output_storage: Any) -> None:
        output_storage[0][0] = forward(*(operand[None] for operand in inputs))[0]
