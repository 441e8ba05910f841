"""How much better a revised model predicts than the fit that it came from."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.checks.subsets import MOST_CELLS, thinned
from modelspec.evaluate.scoring.averages import log_mean
from modelspec.evaluate.scoring.comparability import AT_MOST, DENSITY, PROBABILITY, measures_of, require_alike
from modelspec.evaluate.scoring.kfold import kfold
from modelspec.evaluate.scoring.loo import FEW, loo
from modelspec.evaluate.scoring.observations import Observations, final_columns, observations_of, require_several
from modelspec.functions.operations import Array
from modelspec.inference.log_likelihood import pointwise
from modelspec.inference.posterior import Posterior
from modelspec.ir.distributions import point_masses
from modelspec.messages import ModelspecError
from modelspec.stats import psis

FOLDS = 10
NODES = 8  # across a unit interval: good to 1e-5 for a Normal whose sd is a sixth of it
DRAWS = 1000


@dataclass(frozen=True)
class Gain:
    """The rise in elpd and its standard error. Both are NaN where the models can't be scored alike: `note` says why."""

    elpd: float = math.nan
    se: float = math.nan
    note: str = ""


class Scores:
    """Each observation's log density when it is left out, worked out once however many fits are set against it."""

    def __init__(self, posterior: Posterior, columns: list[str] | None = None) -> None:
        self.posterior, self.columns = posterior, columns or final_columns(posterior.model)

    @cached_property
    def observations(self) -> Observations:
        return observations_of(self.posterior.model, self.columns)

    @cached_property
    def by_loo(self) -> Array | None:
        """None where importance sampling fails for too many rows."""
        result = loo(self.posterior, self.columns, FEW)
        return None if result.warning else result.elpd_i.values.ravel()

    @cached_property
    def by_folds(self) -> Array:
        return kfold(self.posterior, self.columns, FOLDS, None, 0, None).elpd_i.values.ravel()

    @cached_property
    def is_whole(self) -> bool:
        cases = (case for outcome in self.observations.outcomes for case in outcome.cases)
        return all(plain.record.support.whole for case in cases for plain in ir.families_of(case.distribution))

    @cached_property
    def rounding_gain(self) -> Array | None:
        """For each whole number under a density: the log chance of rounding to it, less its log density.

        Both are with the row left out. None unless the outcome is one plain column of whole numbers.
        """
        model, outcome, cells = self.posterior.model, self.observations.outcomes[0], self.observations.cells
        column = model.data[self.columns[0]]
        stated = [case.distribution for case in outcome.cases]
        is_plain = not any(isinstance(part, ir.Censored) or point_masses(part) for part in stated)
        is_plain = is_plain and len(self.columns) == 1 and column.name not in model.ancestors(*outcome.expressions)
        if not is_plain or (column.values.ravel()[cells] % 1).any() or column.values.size * DRAWS > MOST_CELLS:
            return None
        draws = thinned(self.posterior.pooled, DRAWS)

        def log_density(offset: float) -> Array:
            moved = replace(model, data={**model.data, column.name: replace(column, values=column.values + offset)})
            terms = pointwise(moved, draws, outcome.name)
            return np.nan_to_num(terms.reshape(len(terms), -1)[:, cells], nan=-np.inf, neginf=-np.inf)

        at_value, (nodes, weights) = log_density(0), np.polynomial.legendre.leggauss(NODES)
        with np.errstate(all="ignore"):
            chance = sum(
                weight / 2 * np.exp(log_density(node / 2)) for node, weight in zip(nodes, weights, strict=True)
            )
            left_out = psis.smooth(at_value)[0]
            return log_mean(left_out + np.log(chance)) - log_mean(left_out + at_value)


def gain(before: Scores, revised: Posterior) -> Gain:
    """On the outcome's own scale, whatever its transform. A density is rounded to be set against probabilities."""
    after = Scores(revised, before.columns)
    try:
        require_several(before.observations)
        shared = np.isin(before.observations.row_numbers, after.observations.row_numbers)
        correction, notes = _on_one_scale(before, after, shared)
        if not shared.all():  # a lag has no value in the first rows
            notes.append(f"Scored on the {shared.sum():,} observations that both models have.")
        if before.by_loo is not None and after.by_loo is not None:
            rises = after.by_loo - before.by_loo[shared]
        else:
            rises = after.by_folds - before.by_folds[shared]
            notes.append(f"Scored in {FOLDS} folds, since LOO was unreliable.")
    except ModelspecError as error:
        return Gain(note=error.problems[0].message)
    rises = rises + correction
    if not np.isfinite(rises).all():
        return Gain(note="One of the models gives no chance at all to some row that is left out.")
    return Gain(float(rises.sum()), float(rises.std(ddof=1) * math.sqrt(len(rises))), " ".join(notes))


def _on_one_scale(before: Scores, after: Scores, shared: NDArray[np.bool_]) -> tuple[Array | float, list[str]]:
    """What to add to each observation's rise, and a note on that. Raises where the scores can't be compared."""
    ours = before.observations
    if not shared.all():
        ours = replace(ours, only_rows=after.observations.row_numbers)
    try:
        require_alike({"the fit": ours, "its revision": after.observations})
    except ModelspecError as error:
        if error.problems[0].code != "different-measures":
            raise
        if before.is_whole == after.is_whole:
            if (gains := _for_new_masses(ours, after.observations)) is None:
                raise
            return gains, ["Where only the revision gives a probability, the fit was scored as rounded like the data."]
        continuous, sign = (after, 1) if before.is_whole else (before, -1)
        if continuous.rounding_gain is None:
            raise
        gains = continuous.rounding_gain[shared] if continuous is before else continuous.rounding_gain
        return sign * gains, ["The continuous model was scored as rounded to whole numbers."]
    return 0.0, []


def _for_new_masses(ours: Observations, revised: Observations) -> Array | None:
    """What to add to each rise where a hurdle or a floor gives a chance to values that had a density; or else None.

    Their chance under the density is taken as its height times the least step between the data's values.
    """
    old, new = measures_of(ours), measures_of(revised)
    has_mass = (old == DENSITY) & np.isin(new, (PROBABILITY, AT_MOST))
    steps = np.diff(np.unique(ours.model.data[ours.columns[0]].values))
    if len(ours.columns) > 1 or ours.outcomes[0].transform or not np.array_equal(has_mass, old != new):
        return None
    return -np.log(np.nanmin(steps)) * has_mass[:, 0] if steps.size else None
