"""ArviZ's result types, with sentences on what was scored."""

import math
import textwrap
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from arviz_stats.utils import ELPDData, ELPDDataLOO, ELPDDataLOOKFold
from numpy.typing import NDArray

from modelspec.evaluate.scoring.averages import Average
from modelspec.evaluate.scoring.observations import Index, Observations
from modelspec.functions.operations import Array
from modelspec.inference.posterior import Posterior
from modelspec.messages import Finding, Problem, SpecError

WIDTH = 100
FEWEST_TO_SCORE = 100  # draws, which leave 20 weights to fit a Pareto tail to, and give a variance within 15%
FEWEST_DRAWS = 10  # that carry an observation's density; with fewer, its log can be out by 1 or far more


@dataclass(kw_only=True, repr=False)
class Described:
    """`outcome` names the columns that were scored."""

    outcome: tuple[str, ...]
    notes: tuple[Finding, ...]

    def __str__(self) -> str:
        sentences = [textwrap.fill(note.message, WIDTH) for note in self.notes]
        return "\n".join([super().__str__().rstrip(), "", *sentences])


@dataclass(kw_only=True, repr=False)
class Loo(Described, ELPDDataLOO):
    """Each observation as predicted from all the others."""


@dataclass(kw_only=True, repr=False)
class Waic(Described, ELPDData):
    """Each observation as fitted, less its `penalty`. The penalties add up to `p`."""

    _kind: ClassVar[str] = "waic"

    penalty: Any

    @property
    def deviance(self) -> float:
        """WAIC on the scale of AIC, where lower is better: -2 times `elpd`."""
        return float(-2 * self.elpd)

    def _footer(self) -> str:
        return f"\n\nAs a deviance, where lower is better: {self.deviance:.2f}, with an SE of {2 * self.se:.2f}."


@dataclass(kw_only=True, repr=False)
class Averaged(Described):
    """`mcse` is the Monte Carlo standard error of `elpd`: about how much it would change with another seed."""

    mcse: float

    def __str__(self) -> str:
        return f"{super().__str__()}\nThe Monte Carlo error of the elpd is {self.mcse:.2f}."


@dataclass(kw_only=True, repr=False)
class KFold(Averaged, ELPDDataLOOKFold):
    """Each observation as predicted from the other folds. `folds` gives its own, from 1."""

    folds: Any


@dataclass(kw_only=True, repr=False)
class Score(Averaged, ELPDData):
    """New observations as predicted from the fit."""

    def _table(self) -> str:
        return f"     Estimate       SE\nelpd {self.elpd:8.2f} {self.se:8.2f}"


@dataclass(kw_only=True, repr=False)
class Backtest(Score):
    """Each observation as forecast from `horizon` steps before its time, which is in `times`. It took `refits` fits."""

    horizon: int
    refits: int
    times: Any


def require_draws(posterior: Posterior, call: str) -> int:
    """The number of draws, which must be enough for a score that makes no refit."""
    draws = math.prod(posterior.chains_and_draws)
    if draws < FEWEST_TO_SCORE:
        message = (
            f"`{call}` needs at least {FEWEST_TO_SCORE} draws to tell whether it is reliable, and the fit has {draws}."
        )
        raise SpecError(Problem("too-few-draws", message, fix="Fit again with more draws, such as `draws=1000`."))
    return draws


def shared_fields(observations: Observations, elpd_i: Array, draws: int, groups: NDArray | None = None) -> Any:
    """The keywords that every result takes."""
    return {
        "elpd": float(elpd_i.sum()),
        "se": standard_error(elpd_i, groups),
        "n_samples": draws,
        "n_data_points": len(elpd_i),
        "scale": "log",
        "elpd_i": observations.labelled(elpd_i, "elpd_i"),
        "outcome": tuple(observations.columns),
    }


def doubts(observations: Observations, which: Index, density: Average) -> list[Finding]:
    """Warnings about the observations at `which` that no draw, or only a handful, gives any chance."""
    is_ruled_out, found = np.isneginf(density.log), []
    if is_ruled_out.any():
        message = f"The fit's draws give no chance at all to {observations.rows_named(which[is_ruled_out])}."
        found.append(Finding("score-impossible", "warning", message))
    if (is_rough := (density.effective_draws < FEWEST_DRAWS) & ~is_ruled_out).any():
        message = (
            f"The score is unreliable, and probably too low: for {observations.rows_named(which[is_rough])} it rests "
            f"on fewer than {FEWEST_DRAWS} draws, so its Monte Carlo error is more than it seems. More draws may help."
        )
        found.append(Finding("score-imprecise", "warning", message))
    return found


def standard_error(terms: Array, groups: NDArray | None = None) -> float:
    """That of the sum of `terms`. Those of one group count as one, since they err together."""
    with np.errstate(invalid="ignore"):
        centred = terms - terms.mean()
        centred = centred if groups is None else np.bincount(groups, centred)
        return math.sqrt(len(centred) * centred.var(ddof=1)) if len(centred) > 1 else math.nan
