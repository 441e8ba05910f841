"""The plan for any other posterior, from short runs in it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from modelspec.engine.chains import Chain, Length, Trace
from modelspec.engine.density import Density
from modelspec.engine.whitening import Whitening, cheapest
from modelspec.inference.modes.curvature import mean_basis
from modelspec.inference.nuts.planning.plans import MOST_WHITENED, Plan, step_cost

LONGEST_TUNING = 300

_PILOT = Length(tune=100, draws=30, target_accept=0.8, depth=7)
_MOST_WHITENED_AFTER = 1500
_MOST_REWHITENINGS = 2


@dataclass(frozen=True, eq=False)
class _Pilot:
    chains: list[Chain]
    trace: Trace

    @cached_property
    def steps(self) -> float:
        """For a draw, over the fourth root of the number of coordinates. A round normal's is about 3."""
        return self.trace.stats["n_steps"].mean() / self.trace.points.shape[-1] ** 0.25

    @cached_property
    def jump(self) -> float:
        """The least mean squared jump of any coordinate, over its variance. Independent draws' is 2."""
        points = self.trace.points
        return np.nan_to_num(np.square(np.diff(points, axis=1)).mean(axis=(0, 1)) / points.var(axis=(0, 1))).min()

    def struggled(self, leniency: float) -> bool:
        return self.steps > 4.5 * leniency or self.jump < 0.7 / leniency

    def continued(self, coordinates: Whitening | None = None) -> list[Chain]:
        each = [coordinates or chain.whitening for chain in self.chains]
        return [Chain(one, one.from_points(end)) for one, end in zip(each, self.trace.points[:, -1], strict=True)]


def from_pilots(density: Density, chains: list[Chain], run: Callable[[list[Chain], Length], Trace]) -> Plan:
    """If a pilot struggles, whiten by the mean curvature at its draws, and keep that unless it does plainly worse."""
    pilot = _Pilot(chains, run(chains, _PILOT))
    for attempt in range(_MOST_REWHITENINGS if density.size <= _MOST_WHITENED_AFTER else 0):
        if not pilot.struggled(leniency=5**attempt) or (coordinates := _whitening(density, pilot)) is None:
            break
        chains = pilot.continued(coordinates)
        trial = _Pilot(chains, run(chains, _PILOT))
        if trial.jump / trial.steps < pilot.jump / pilot.steps / 2:
            break
        pilot = trial
    if density.size > MOST_WHITENED:
        return Plan(pilot.continued(), tune=150, target_accept=0.8)
    # A model this small is here because it is far from normal. A short step now costs less than a second run.
    return Plan(pilot.continued(), tune=LONGEST_TUNING, target_accept=0.9)


def _whitening(density: Density, pilot: _Pilot) -> Whitening | None:
    draws = pilot.trace.points.reshape(-1, density.size)
    points = draws[np.linspace(0, len(draws) - 1, np.clip(4000 // density.size, 4, 64), dtype=int)]
    basis = mean_basis(pilot.chains[0].whitening.basis, density.values_and_gradients, points)
    return None if basis is None else cheapest(draws.mean(axis=0), basis, step_cost(density))
