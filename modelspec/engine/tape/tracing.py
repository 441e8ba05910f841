"""Walk a PyTensor graph once, and give each variable a value made of nodes."""

from collections.abc import Mapping, Sequence

import numpy as np
import pytensor.tensor as pt
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.tensor.random.op import RNGConsumerOp

from modelspec.engine.tape.kernel_ops import KERNEL_OPS
from modelspec.engine.tape.nodes import Untraceable
from modelspec.engine.tape.tensor_ops import GENERAL_OPS, MATRIX_OPS, TENSOR_OPS, core_op, perform
from modelspec.engine.tape.tensors import Shape, Tensor, Value


class Tracer:
    """`values` has those of the inputs. Each variable in `aliases` stands for another."""

    def __init__(self, values: Mapping[Variable, Value], aliases: Mapping[Variable, Variable] | None = None) -> None:
        self._values = dict(values)
        self._aliases = dict(aliases or {})

    def define(self, variable: Variable, value: Value) -> None:
        self._values[variable] = value

    def value(self, root: Variable) -> Value:
        """Keeps its own stack, since a graph may be thousands of operations deep."""
        values, pending = self._values, [root]
        while pending:
            variable = pending[-1]
            if variable in values:
                pending.pop()
            elif (alias := self._alias(variable)) is not None:
                if alias in values:
                    values[variable] = values[alias]
                else:
                    pending.append(alias)
            elif variable.owner is None:
                values[variable] = _leaf(variable)
            elif missing := [needed for needed in variable.owner.inputs if needed not in values]:
                pending += missing
            else:
                node = variable.owner
                values.update(zip(node.outputs, _outputs(node, [values[each] for each in node.inputs]), strict=True))
        return values[root]

    def shape(self, variable: Variable) -> Shape:
        if None not in variable.type.shape:
            return variable.type.shape
        try:
            return self.value(variable).shape
        except Untraceable:  # a random variable, such as a mixture's component, has a shape and no value
            from pymc.pytensorf import constant_fold  # late, since a prior check that solves equations needs no PyMC

            (inferred,) = constant_fold([variable.shape], raise_not_constant=False)
        if isinstance(inferred, Variable):
            if _name(inferred) == "Shape" and _name(inferred.owner.inputs[0]) == _name(variable):
                raise Untraceable(f"the shape of {variable}")
            inferred = self.value(inferred)
        return tuple(map(int, inferred))

    def _alias(self, variable: Variable) -> Variable | None:
        if variable not in self._aliases and variable.owner is not None:
            self._aliases[variable] = self._equivalent(variable.owner)
        return self._aliases.get(variable)

    def _equivalent(self, node: Apply) -> Variable | None:
        """A variable with the same value that needs less, or is more exact."""
        name = _name(node.outputs[0])
        if name in ("Shape", "Shape_i"):
            return pt.constant(np.array(self.shape(node.inputs[0]), dtype=np.int64)[getattr(node.op, "i", ...)])
        if name == "Cholesky" and core_op(node).lower:
            return _known_factor(node.inputs[0])
        if name == "Log" and _name(node.inputs[0]) == "Sum":
            total = node.inputs[0].owner
            if _name(total.inputs[0]) == "Exp":
                return pt.logsumexp(total.inputs[0].owner.inputs[0], axis=total.op.axis)
        if isinstance(node.op, RNGConsumerOp):
            raise Untraceable("a random draw")
        return None


def trace(inputs: Mapping[Variable, Value], outputs: Sequence[Variable]) -> list[Value]:
    """The values of a graph that an operation holds inside it."""
    inner = Tracer(inputs)
    return [inner.value(output) for output in outputs]


def _name(variable: Variable) -> str:
    """That of the operation that makes a variable, looking inside Elemwise and Blockwise."""
    if variable.owner is None:
        return ""
    op = variable.owner.op
    return type(op.scalar_op if type(op).__name__ == "Elemwise" else core_op(variable.owner)).__name__


def _known_factor(matrix: Variable) -> Variable | None:
    """L, for the `L @ L.T` that PyMC makes of a distribution's `chol`."""
    product = matrix
    while _name(product) == "DimShuffle" and product.owner.op.is_left_expand_dims:
        product = product.owner.inputs[0]
    if _name(product) != "Dot":
        return None
    factor, other = product.owner.inputs
    if _name(other) != "DimShuffle" or not other.owner.op.is_matrix_transpose or other.owner.inputs[0] is not factor:
        return None
    return pt.atleast_Nd(factor, n=matrix.ndim) if getattr(factor.tag, "lower_triangular", False) else None


def _leaf(variable: Variable) -> Value:
    if isinstance(variable, Constant):
        return np.asarray(variable.data)
    if isinstance(variable, SharedVariable):
        return np.asarray(variable.get_value())
    raise Untraceable(f"the free input {variable}")


def _outputs(node: Apply, inputs: Sequence[Value]) -> Sequence[Value]:
    name = type(node.op).__name__
    if name in KERNEL_OPS:
        return KERNEL_OPS[name](node, inputs, trace)
    rule = GENERAL_OPS.get(name)
    if rule is None and any(isinstance(value, Tensor) for value in inputs):
        name = type(core_op(node)).__name__
        rule = (TENSOR_OPS if core_op(node) is node.op else MATRIX_OPS).get(name)
        if rule is None and not isinstance(node.op, OpFromGraph):
            raise Untraceable(name)
    if rule is not None:
        result = rule(node, *inputs)
        return [result if isinstance(result, Tensor) else _typed(result, node.outputs[0].type.dtype)]
    if isinstance(node.op, OpFromGraph):
        return trace(dict(zip(node.op.inner_inputs, inputs, strict=True)), node.op.inner_outputs)
    return _folded(node, inputs)


def _typed(array: np.ndarray, dtype: str) -> Value:
    return array if array.dtype == dtype else array.astype(dtype)


def _folded(node: Apply, inputs: Sequence[Value]) -> Sequence[Value]:
    try:
        node.op.prepare_node(node, None, None, "py")
        return perform(node, *inputs)
    except NotImplementedError as error:
        raise Untraceable(str(node.op)) from error
