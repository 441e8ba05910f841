"""What a method is asked for."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    """None leaves a choice to the method.

    `progress(done, total)` counts the draws of all chains, tuning included. `announce(text)` is told of a long wait.
    If it `integrates`, NUTS also gives the integral of the density.
    """

    draws: int = 1000
    tune: int | None = None
    chains: int = 4
    cores: int | None = None
    seed: int = 0
    target_accept: float | None = None
    progress: Callable[[int, int], None] | None = None
    announce: Callable[[str], None] | None = None
    integrates: bool = False
