"""What the controller tried in one fit, and what it saw. Plain data, with no density in it."""

from dataclasses import dataclass
from typing import Literal

from modelspec import ir

NEGLIGIBLE_DIVERGENCES = 0.001  # a share of the draws: too few to matter to most estimates

type Purpose = Literal[
    "pilot for jumps",
    "pilot for a form",
    "pilot for whitening",
    "pilot for scales",
    "first",
    "another form",
    "smaller step",
    "longer",
    "pilot for parts",
    "one mode",
    "all modes",
]


@dataclass(frozen=True)
class Attempt:
    """Why a run is made, and how it departs from its plan. One draw in every `thinning` is kept."""

    purpose: Purpose
    target_accept: float | None = None
    thinning: int = 1


@dataclass(frozen=True, eq=False)
class RunRecord:
    """One run of a set of chains.

    `standardised` and `non_centred` name the parameters that were not sampled as written. `efficiency` is the effective
    draws for each draw, of the element that has fewest. `places` are some draws of each chain, and any modes.
    """

    attempt: Attempt
    standardised: frozenset[str]
    non_centred: frozenset[str]
    in_blocks: bool  # of latent values, each with a sparse factor
    tune: int
    target_accept: float
    draws: int  # that were kept, in all chains together
    divergences: int
    efficiency: float
    mean_steps: float
    share_at_depth_limit: float
    places: ir.Pooled

    @property
    def divergent_share(self) -> float:
        return self.divergences / self.draws


@dataclass(frozen=True, eq=False)
class Record:
    """Every run in order, pilots and discarded ones too. The posterior's draws are those of `kept`."""

    runs: tuple[RunRecord, ...]
    kept: RunRecord
    across_jumps: bool

    @property
    def first(self) -> RunRecord:
        """The first run that was no pilot."""
        return next(run for run in self.runs if run.attempt.purpose == "first")
