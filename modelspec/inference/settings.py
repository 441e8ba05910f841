"""What a sampler is asked for, and what it returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from modelspec.messages import Finding

if TYPE_CHECKING:
    from modelspec.inference.modes.climbing import Peak


@dataclass(frozen=True)
class Settings:
    """None leaves a choice to the engine.

    `progress(done, total)` counts the draws of all chains, tuning included. `announce(text)` is told of a long wait.
    `jumps`: the density has steps, which its gradient says nothing of.
    """

    draws: int = 1000
    tune: int | None = None
    chains: int = 4
    cores: int | None = None
    seed: int = 0
    target_accept: float | None = None
    jumps: bool = False
    progress: Callable[[int, int], None] | None = None
    announce: Callable[[str], None] | None = None


@dataclass(frozen=True, eq=False)
class Draws:
    """Each free variable on its own scale as (chain, draw, ...), and ArviZ's sampler statistics as (chain, draw).

    `points` are the same draws, unconstrained, as (chain, draw, coordinate). `modes` were found before the run, and
    `searched` says that the density is near normal round each. `seen` has, on their own scale and a row for each, those
    modes and some draws of every chain, pilots included.
    """

    values: Mapping[str, NDArray[np.float64]]
    stats: Mapping[str, NDArray]
    points: NDArray[np.float64]
    notes: tuple[Finding, ...] = ()
    modes: tuple["Peak", ...] = ()
    searched: bool = False
    seen: Mapping[str, NDArray[np.float64]] = field(default_factory=dict)
