"""One linear predictor: all the terms of a right side."""

import numpy as np

from modelspec.formulas.coefficients import CoefficientBlocks, PredictorTarget
from modelspec.formulas.draft import SpecDraft
from modelspec.formulas.groups import read_groups, write_group
from modelspec.formulas.scales import PriorScale
from modelspec.formulas.smooths import FUNCTION_TERMS, read_function, write_function
from modelspec.formulas.terms import Terms
from modelspec.formulas.variables import arguments_of, call_name
from modelspec.formulas.wording import factor_text
from modelspec.syntax import tree

# The variance, in squared units, that an effect with a HalfStudentT(3, 1) sd adds to the bulk of the simulations.
SPREAD_VARIANCE = 2.0


class FormulaPredictor:
    """The terms, read against the data. A categorical outcome writes them once for each category."""

    def __init__(self, draft: SpecDraft, terms: Terms) -> None:
        self.draft = draft
        calls = [term[0] for term in terms.terms if len(term) == 1 and isinstance(term[0], tree.Call)]
        apart = [call for call in calls if call_name(call) in ("offset", *FUNCTION_TERMS)]
        self.offsets = [arguments_of(call, "x")["x"] for call in apart if call_name(call) == "offset"]
        self.offset = sum(map(draft.rows.vector, self.offsets), np.zeros(len(draft.rows)))
        self.functions = [read_function(draft, call) for call in apart if call_name(call) != "offset"]
        plain = [term for term in terms.terms if len(term) > 1 or term[0] not in apart]
        self.coefficients = CoefficientBlocks(draft, plain, terms.intercept is not False)
        self.groups = read_groups(draft, terms.groups, self.coefficients.blocks)

    def write(self, target: PredictorTarget, scale: PriorScale, has_residual: bool = False) -> list[str]:
        """Add the priors to the draft, and return the terms of the sum. A residual sd takes its share of the room."""
        spreads = has_residual + len(self.functions) + sum(len(group.effects) for group in self.groups)
        width = scale.width(self.coefficients.variance, SPREAD_VARIANCE * spreads)
        if width < 1:
            self.draft.remarks.append("With this many terms they are narrower, to keep simulated outcomes plausible.")
        unit = scale.unit * min(width, 1)
        terms = self.coefficients.write(target, scale, width)
        terms += [write_function(self.draft, function, target, unit) for function in self.functions]
        for group in self.groups:
            terms += write_group(self.draft, group, target, unit)
        return [*terms, *map(factor_text, self.offsets)]
