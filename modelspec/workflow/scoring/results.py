"""ArviZ's result types, with sentences on what was scored."""

import math
import textwrap
from dataclasses import dataclass
from typing import Any

import numpy as np
from arviz_stats.utils import ELPDData, ELPDDataLOO, ELPDDataLOOKFold
from numpy.typing import NDArray

from modelspec.library.operations import Array
from modelspec.messages import Finding
from modelspec.workflow.scoring.observations import Observations

WIDTH = 100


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
class KFold(Described, ELPDDataLOOKFold):
    """Each observation as predicted from the other folds. `folds` gives its own, from 1."""

    folds: Any


@dataclass(kw_only=True, repr=False)
class Score(Described, ELPDData):
    """New observations as predicted from the fit."""

    def _table(self) -> str:
        return f"     Estimate       SE\nelpd {self.elpd:8.2f} {self.se:8.2f}"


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


def standard_error(terms: Array, groups: NDArray | None = None) -> float:
    """That of the sum of `terms`. Those of one group count as one, since they err together."""
    with np.errstate(invalid="ignore"):
        centred = terms - terms.mean()
        centred = centred if groups is None else np.bincount(groups, centred)
        return math.sqrt(len(centred) * centred.var(ddof=1)) if len(centred) > 1 else math.nan
