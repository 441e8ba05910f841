"""Arguments of the form `offset + scale * parameter`, however they are spelt."""

import math
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.library.operations import Array

KNOWN, TANGLED = -1, -2


@dataclass(frozen=True, eq=False)
class Linear:
    """Each entry is `offset + scale * x[element]`, where `x` is all the parameters end to end.

    An `element` of KNOWN has no parameter, and one of TANGLED is not of this form. The three arrays broadcast
    together. With `logged`, the value is the logarithm of all that.
    """

    element: NDArray
    scale: Array
    offset: Array
    logged: bool = False

    def parts(self, shape: tuple[int, ...]) -> list[NDArray]:
        return [np.broadcast_to(part, shape) for part in (self.element, self.scale, self.offset)]


_NOT_LINEAR = Linear(np.array(TANGLED), np.array(np.nan), np.array(np.nan))


class LinearReader:
    """Reads the `expressions`. `elements` has the position in `x` of each element of each parameter."""

    def __init__(self, model: ir.Model, expressions: list[ir.Expr]) -> None:
        self.model = model
        self.evaluator = ir.Evaluator(model)
        self.elements: dict[str, NDArray] = {}
        self.size = 0
        self._forms: dict[str, Linear] = {}
        for parameter in model.parameters:
            shape = model.shape(parameter.dims)
            self.elements[parameter.name] = self.size + np.arange(math.prod(shape)).reshape(shape)
            self._forms[parameter.name] = Linear(self.elements[parameter.name], np.ones(shape), np.zeros(shape))
            self.size += math.prod(shape)
        needed = model.ancestors(*expressions)
        for definition in model.definitions:
            if definition.name in needed and not model.is_known(definition.value):
                form = self._read(definition.value)
                element, scale, offset = form.parts(model.shape(definition.dims))
                self._forms[definition.name] = Linear(element, scale, offset, form.logged)

    def __call__(self, expression: ir.Expr) -> Linear:
        form = self._read(expression)
        return _NOT_LINEAR if form.logged else form

    def known(self, expression: ir.Expr) -> Array:
        return self.evaluator(expression)[0]

    def _read(self, expression: ir.Expr) -> Linear:
        with np.errstate(all="ignore"):
            return ir.fold(expression, self._combine) or self._constant(expression)

    def _constant(self, expression: ir.Expr) -> Linear:
        return Linear(np.array(KNOWN), np.array(0.0), self.known(expression))

    def _combine(self, node: ir.Expr, operands: list[Linear | None]) -> Linear | None:
        """None for a node that the data settle."""
        if isinstance(node, ir.Ref):
            return None if self.model.is_known(node) else self._forms.get(node.name, _NOT_LINEAR)
        if not any(operands):
            return None
        if isinstance(node, ir.Take) and operands[0] and not any(operands[1:]):
            return self._take(node, operands[0])
        if not isinstance(node, ir.Apply):
            return _NOT_LINEAR
        forms = [form or self._constant(operand) for form, operand in zip(operands, node.operands, strict=True)]
        return _on_logs(node.operation, forms) if any(form.logged for form in forms) else _apply(node.operation, forms)

    def _take(self, node: ir.Take, base: Linear) -> Linear:
        parts = np.broadcast_arrays(base.element, base.scale, base.offset)
        if (base.element == TANGLED).all() or parts[0].ndim != node.base.rank:
            return _NOT_LINEAR
        element, scale, offset = (self.known(ir.take(ir.const(part), *node.positions)) for part in parts)
        return Linear(np.nan_to_num(element, nan=TANGLED).astype(np.intp), scale, offset, base.logged)


def _apply(operation: str, forms: list[Linear]) -> Linear:
    match operation, forms:
        case "add", _:
            return reduce(_add, forms)
        case "mul", _:
            return reduce(_multiply, forms)
        case "neg", [form]:
            return _negate(form)
        case "sub", [first, second]:
            return _add(first, _negate(second))
        case "div", [first, second] if _is_known(second):
            return Linear(first.element, first.scale / second.offset, first.offset / second.offset)
        case "stack", _:
            shape = np.broadcast_shapes(*(part.shape for form in forms for part in (form.element, form.offset)))
            element, scale, offset = (
                np.stack(parts, -1) for parts in zip(*(form.parts(shape) for form in forms), strict=True)
            )
            return Linear(element, scale, offset)
        case "log", [form]:
            return replace(form, logged=True)
        case "where", [test, yes, no] if _is_known(test):
            pairs = ((yes.element, no.element), (yes.scale, no.scale), (yes.offset, no.offset))
            element, scale, offset = (np.where(test.offset != 0, *pair) for pair in pairs)
            return Linear(element, scale, offset)
    return _NOT_LINEAR


def _on_logs(operation: str, forms: list[Linear]) -> Linear:
    """An exposure as an offset: `log(mu) = log(rate) + log(time)`."""
    if operation == "exp":
        return replace(forms[0], logged=False)
    if operation != "add" or not all(form.logged or _is_known(form) for form in forms):
        return _NOT_LINEAR
    factors = [form if form.logged else replace(form, offset=np.exp(form.offset)) for form in forms]
    return replace(reduce(_multiply, factors), logged=True)


def _is_known(form: Linear) -> bool:
    return bool((form.element == KNOWN).all())


def _negate(form: Linear) -> Linear:
    return Linear(form.element, -form.scale, -form.offset)


def _add(first: Linear, second: Linear) -> Linear:
    shared = np.where((second.element == KNOWN) | (second.element == first.element), first.element, TANGLED)
    element = np.where(first.element == KNOWN, second.element, shared)
    return _tidy(element, first.scale + second.scale, first.offset + second.offset)


def _multiply(first: Linear, second: Linear) -> Linear:
    element = np.where(
        first.element == KNOWN, second.element, np.where(second.element == KNOWN, first.element, TANGLED)
    )
    return _tidy(element, first.scale * second.offset + second.scale * first.offset, first.offset * second.offset)


def _tidy(element: NDArray, scale: Array, offset: Array) -> Linear:
    """A parameter times 0 is gone, so that dummy variables can choose between parameters."""
    return Linear(np.where((scale == 0) & (element != TANGLED), KNOWN, element), scale, offset)
