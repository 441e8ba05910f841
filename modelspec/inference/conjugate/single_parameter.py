"""Arguments of the form `offset + scale * parameter`, however they are spelt."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.functions.operations import Array
from modelspec.ir.facts.linear_form import LinearReader
from modelspec.ir.facts.linear_terms import Atom, Shape, Term

KNOWN, TANGLED = -1, -2


class InOneParameter(NamedTuple):
    """Each entry is `offset + scale * x[element]`, where `x` is all the parameters end to end.

    An `element` of KNOWN has no parameter, and one of TANGLED is not of this form. The arrays broadcast together.
    """

    element: NDArray
    scale: Array
    offset: Array

    def parts(self, shape: Shape) -> list[NDArray]:
        return [np.broadcast_to(part, shape) for part in self]


_NOT_LINEAR = InOneParameter(np.array(TANGLED), np.array(0.0), np.array(0.0))


class ArgumentReader:
    """`elements` has the position in `x` of each element of each parameter."""

    def __init__(self, model: ir.Model) -> None:
        self.model = model
        self.elements: dict[str, NDArray] = {}
        self.size = 0
        self._linear_form, self._evaluator = LinearReader(model), ir.Evaluator(model)
        for parameter in model.parameters:
            shape = model.shape(parameter.dims)
            self.elements[parameter.name] = self.size + np.arange(math.prod(shape)).reshape(shape)
            self.size += math.prod(shape)

    def __call__(self, expression: ir.Expr) -> InOneParameter:
        form = self._linear_form(expression)
        total = InOneParameter(np.array(KNOWN), np.array(0.0), form.offset)
        with np.errstate(all="ignore"):
            for term in form.terms:
                total = _add(total, self._of_term(term))
                if (total.element == TANGLED).all():
                    return _NOT_LINEAR
        return total

    def known(self, expression: ir.Expr) -> Array:
        return self._evaluator(expression)[0]

    def _of_term(self, term: Term) -> InOneParameter:
        """A parameter times 0 is gone, so that dummy variables can choose between parameters."""
        element, scale, offset = (part.ravel()[term.index] for part in self._of_atom(term.atom).parts(term.atom.shape))
        is_gone = (term.weight == 0) | ((scale == 0) & (element != TANGLED))
        return InOneParameter(np.where(is_gone, KNOWN, element), term.weight * scale, term.weight * offset)

    def _of_atom(self, atom: Atom) -> InOneParameter:
        match atom.expression:
            case ir.Ref(name) if name in self.elements:
                return InOneParameter(self.elements[name], np.array(1.0), np.array(0.0))
            case ir.Apply("exp", (exponent,)):
                return self._of_exposure(exponent)
        return _NOT_LINEAR

    def _of_exposure(self, exponent: ir.Expr) -> InOneParameter:
        """`exp(exponent)`, where an exposure is written as an offset: `log(mu) = log(rate) + log(time)`."""
        form = self._linear_form(exponent)
        match form.terms:
            case [Term(Atom(ir.Apply("log", (rate,)), shape), index, weight)] if (weight == 1).all():
                element, scale, offset = (part.ravel()[index] for part in self(rate).parts(shape))
                return InOneParameter(element, scale * np.exp(form.offset), offset * np.exp(form.offset))
        return _NOT_LINEAR


def _add(first: InOneParameter, second: InOneParameter) -> InOneParameter:
    shared = np.where((second.element == KNOWN) | (second.element == first.element), first.element, TANGLED)
    element = np.where(first.element == KNOWN, second.element, shared)
    scale = first.scale + second.scale
    return InOneParameter(np.where((scale == 0) & (element >= 0), KNOWN, element), scale, first.offset + second.offset)
