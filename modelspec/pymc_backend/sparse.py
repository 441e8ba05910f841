"""The sparse operations in a PyTensor graph. Only rewrites make them, so they are never exported."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import grad_not_implemented
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op

from modelspec.functions.operations import OPERATIONS


class SparseOperation(Op):
    """The operands are vectors, of which the first two are a pattern. Only a product has a gradient off the tape."""

    __props__ = ("operation",)

    def __init__(self, operation: str) -> None:
        self.operation = operation

    def make_node(self, *operands: Any) -> Apply:
        inputs = [pt.as_tensor(operand) for operand in operands]
        size = inputs[0].type.shape[0] - 1
        if self.operation == "sparse_factor":
            size += inputs[1].type.shape[0]
        return Apply(self, inputs, [pt.tensor(dtype="float64", shape=(size,))])

    def perform(self, node: Apply, inputs: Any, output_storage: Any) -> None:
        output_storage[0][0] = OPERATIONS[self.operation].numpy(*(operand[None] for operand in inputs))[0]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        slopes = [grad_not_implemented(self, place, operand) for place, operand in enumerate(inputs)]
        if self.operation == "sparse_matvec":
            starts, columns = (operand.data.astype(np.intp) for operand in inputs[:2])
            rows = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
            slopes[-1] = pt.zeros_like(inputs[-1])[columns].inc(inputs[2] * cotangents[0][rows])
        return slopes
