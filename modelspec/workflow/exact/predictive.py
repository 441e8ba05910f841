"""The exact distribution of a new observation."""

from collections.abc import Mapping

import numpy as np

from modelspec import ir
from modelspec.library.links import LINKS
from modelspec.workflow.analytic import Law
from modelspec.workflow.analytic.reduction import Predictive, outcomes_read
from modelspec.workflow.exact.conjugacy import known_arguments, likelihood_of
from modelspec.workflow.exact.linear import LinearReader


class Predictor:
    """For the outcomes of `model`, when its parameters are independent and have the `laws`."""

    def __init__(self, model: ir.Model, laws: Mapping[str, Law]) -> None:
        self.model, self.laws = model, laws
        self.reader = LinearReader(model)
        self._arguments: dict[ir.Plain, list[np.ndarray]] = {}

    def __call__(self, outcome: ir.Outcome, index: tuple[int, ...]) -> Predictive | None:
        """None where one row has no closed form."""
        model, shape = self.model, self.model.shape(outcome.dims)
        covering = [
            case
            for case in outcome.cases
            if case.where is None or np.broadcast_to(self.reader.known(case.where), shape)[index] == 1
        ]
        found = likelihood_of(model, covering[0]) if covering else None
        if not found or not isinstance(covering[0].distribution, ir.Plain):
            return None
        if any(outcomes_read(model, argument) for argument in found[1].arguments):  # as uncertain as this one
            return None
        likelihood, plain = found
        if plain not in self._arguments:
            others = [np.broadcast_to(self.reader.known(one), shape) for one in known_arguments(likelihood, plain)]
            self._arguments[plain] = self.reader(plain.arguments[likelihood.unknown]).parts(shape) + others
        element, *arguments = (part[index] for part in self._arguments[plain])
        law = self._law_of(element)
        if not (isinstance(law, likelihood.family) and np.isfinite(arguments).all() and likelihood.allows(*arguments)):
            return None
        source, given = likelihood.predict(law, *arguments)
        link = LINKS.get(outcome.transform or "")
        return source, (lambda x: link.inverse(ir.apply, given(x))) if link else given

    def _law_of(self, element: int) -> Law | None:
        for name, elements in self.reader.elements.items():
            if 0 <= element - elements.flat[0] < elements.size:
                return self.laws[name][np.unravel_index(element - elements.flat[0], elements.shape)]
        return None
