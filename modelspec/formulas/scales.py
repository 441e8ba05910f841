"""The scale of a linear predictor, from which its default priors follow."""

import math
from dataclasses import dataclass, replace
from typing import assert_never

import numpy as np
from scipy.special import logsumexp

from modelspec.formulas.centring import size_of
from modelspec.formulas.families import AuxiliaryArgument
from modelspec.formulas.outcome import FormulaOutcome
from modelspec.formulas.wording import number_text, rounded
from modelspec.frontend.mistakes import Mistake
from modelspec.functions.links import LINKS, in_numpy
from modelspec.functions.operations import Array

WEAK = 2.5  # units for each sd of a predictor, as in rstanarm and Bambi
STILL_WEAK = 1.5  # unless predictors are collinear, no true coefficient is above 1 in these units

# The most that the priors together may give a log or log-odds as its sd. From about 4.5, a third of the simulated
# chances are within 0.01 of 0 or 1, and 6% of the counts are over 1,000 times the usual: the prior check objects.
WIDEST_ON_LINK = 4.0
WIDEST_FOR_ARGUMENT = 1.5  # likewise for a further line, whose `sigma` multiplies the outcome's spread

# The prior check takes data whose mean is 3 sds from 0 to be of one sign. It fails when 20% of the simulated values
# cross 0, and has a note from 10%. With 0 these many prior sds away, about 15% and 6% do.
CLEAR_OF_ZERO, LEAST_SDS_TO_ZERO, PREFERRED_SDS_TO_ZERO = 3.0, 1.05, 1.55

_UNITS = {"logit": 1.0, "probit": 0.6, "cloglog": 0.7}  # about the same change in a chance


@dataclass(frozen=True)
class PriorScale:
    """The predictor is near `centre`, and `unit` is a large effect. The priors may give it an sd of `widest` units.

    They keep to the `preferred` sd where they are still weak then. `source` says in words where these came from.
    `spread` is the outcome's own sd, where that is not the unit.
    """

    centre: float
    unit: float
    widest: float = math.inf
    source: str = ""
    spread: float | None = None
    preferred: float | None = None

    def width(self, coefficients: float, spreads: float) -> float:
        """The prior sd of a coefficient, in units for each sd of its predictor.

        At width 1 the coefficients add `coefficients` squared units to the predictor's variance. The standard
        deviations add `spreads`; they narrow with a width below 1, and never widen.
        """
        loosest = _width_within(self.widest, coefficients, spreads)
        if self.preferred is None:
            return loosest
        return max(_width_within(self.preferred, coefficients, spreads), min(loosest, STILL_WEAK))


def _width_within(sd: float, coefficients: float, spreads: float) -> float:
    if coefficients + spreads > sd**2:
        return sd / math.sqrt(coefficients + spreads)
    return min(WEAK, math.sqrt((sd**2 - spreads) / coefficients)) if coefficients else WEAK


def outcome_scale(outcome: FormulaOutcome, link: str, offset: Array) -> PriorScale:
    values, name = outcome.values, outcome.text
    match outcome.family.kind:
        case "real" if link == "identity":
            return _measured(outcome, offset)
        case "real" | "positive" | "count":
            return _log_of_mean(outcome, offset)
        case "logged":
            logs = np.log(values[values > 0]) - offset[values > 0]
            centre, spread = float(logs.mean()), _spread(logs) or 1.0
            return PriorScale(centre, _if_censored(outcome, spread), source=_figures(f"log({name})", centre, spread))
        case "binary" | "trials" | "share":
            total = len(values) if outcome.trials is None else outcome.trials.sum()
            share = (values.sum() + 0.5) / (total + 1)  # half a case each way keeps it off 0 and 1
            centre = float(LINKS[link].forward(in_numpy, share) - offset.mean())
            return PriorScale(centre, _UNITS[link], WIDEST_ON_LINK, f"the {link} scale, where the share is {share:.2g}")
        case "ordinal" | "categorical":
            # Each category's chance rests on the difference of two predictors.
            widest = WIDEST_ON_LINK / (2 if outcome.family.kind == "categorical" else 1)
            return PriorScale(-float(offset.mean()), _UNITS[link], widest, f"the {link} scale")
        case kind:
            assert_never(kind)


def argument_scale(argument: AuxiliaryArgument, outcome: FormulaOutcome, main: PriorScale, offset: Array) -> PriorScale:
    widest = WIDEST_ON_LINK if argument.link != "log" else WIDEST_FOR_ARGUMENT
    return PriorScale(typical_value(argument, outcome, main) - float(offset.mean()), 1.0, widest)


def typical_value(argument: AuxiliaryArgument, outcome: FormulaOutcome, main: PriorScale) -> float:
    """A rough value for `argument`, on the scale of its link."""
    return argument.typical(outcome.values, main.spread or main.unit)


def _measured(outcome: FormulaOutcome, offset: Array) -> PriorScale:
    values = outcome.values
    centre, spread = float((values - offset).mean()), _spread(values - offset) or _spread(values)
    unit = spread / math.sqrt(outcome.exact)  # censoring hides part of the spread
    name = f"{outcome.text} less the offset" if offset.any() else outcome.text
    scale = PriorScale(centre, unit, source=_figures(name, centre, spread))
    is_one_sign = values.min() > 0 or values.max() < 0
    if outcome.is_transformed or not is_one_sign or abs(values.mean()) <= CLEAR_OF_ZERO * values.std():
        return scale
    to_zero = abs(float(values.mean())) / unit
    return replace(scale, widest=to_zero / LEAST_SDS_TO_ZERO, preferred=to_zero / PREFERRED_SDS_TO_ZERO)


def _log_of_mean(outcome: FormulaOutcome, offset: Array) -> PriorScale:
    values, kind = outcome.values, outcome.family.kind
    if kind == "positive":
        offset, values = offset[values > 0], values[values > 0]
    total = max(values.sum(), 0.5) if kind == "count" else values.sum()
    if total <= 0:
        message = f"A log link needs a positive mean, but that of `{outcome.text}` is {values.mean():g}."
        raise Mistake("unknown-link", message, None, "Leave out `link`.")
    centre = math.log(total / outcome.exact) - float(logsumexp(offset))
    if kind == "count":
        unit = max(1.0, _spread(np.log(values + 0.5) - offset))
    elif kind == "positive":
        unit = _if_censored(outcome, _spread(np.log(values) - offset) or 1.0)
    else:
        unit = min(1.0, _spread(values) / values.mean())
    widest = WIDEST_ON_LINK / min(unit, 1)
    source = f"the log scale, where {outcome.text} has mean {float(f'{math.exp(centre):.2g}'):g}"
    if offset.any():
        source += " at an offset of 0"
    return PriorScale(centre, unit, widest, source, _spread(values) if kind == "real" else None)


def _if_censored(outcome: FormulaOutcome, spread: float) -> float:
    """The unit on a log scale. Times that mostly end with the study show next to none of their spread."""
    return spread if outcome.exact == 1 else max(spread, 1.0)


def _spread(values: Array) -> float:
    return size_of(values - values.mean()) * math.sqrt(len(values) / max(len(values) - 1, 1))


def _figures(name: str, centre: float, spread: float) -> str:
    mean, sd = (number_text(rounded(value, spread / 5)) for value in (centre, spread))
    return f"the scale of {name}, which has mean {mean} and sd {sd}"
