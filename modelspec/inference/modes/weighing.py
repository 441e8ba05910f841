"""Separate modes: each is sampled apart and weighed by bridge sampling, and their draws are dealt in proportion."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator
from scipy.special import logsumexp, softmax

from modelspec.engine.chains import Trace
from modelspec.engine.density import Density, Floats
from modelspec.inference.modes.label_swaps import Swap, labellings, swap_between
from modelspec.inference.modes.sites import Site, owners
from modelspec.stats.bridge import ROUGH, LogMass, log_mass
from modelspec.stats.diagnostics import mean_ess

MOST_MODES = 32  # each takes a run of its own
NEGLIGIBLE = 9.0  # a peak's log mass by Laplace's method, below the greatest: half a draw in 4,000
ROUGH_BY = 20  # errors, that a rough mass may be out by
MOST_RUNS = 4  # for one mode, where chains keep leaving it
KEPT_SHARE = 0.5  # of a run's draws, which must be in its mode
MOST_DIAGNOSED = 30  # coordinates of each mode


@dataclass(eq=False)
class Mode:
    """`traces` are the runs that started at `site`. `swaps` lead to its copies under other labels."""

    site: Site
    traces: list[Trace] = field(default_factory=list)
    swaps: list[Swap] = field(default_factory=list)

    @property
    def points(self) -> Floats:
        return np.concatenate([chain for trace in self.traces for chain in trace.points])


@dataclass(frozen=True, eq=False)
class Weighed:
    """Draws of the whole posterior, and each mode's share with its Monte Carlo error.

    `mass` is that of the density. Where modes are `relabelled` copies, one of them stands for all.
    """

    trace: Trace
    shares: Floats
    errors: Floats
    mass: LogMass
    relabelled: bool


@dataclass(eq=False)
class Weigher:
    """`sample` runs chains from a site, and `search` gives the sites that draws of one mode lead to."""

    density: Density
    sample: Callable[[Site], Trace]
    search: Callable[[Trace], Sequence[Site]]
    can_climb: bool
    has_labels: bool
    _modes: list[Mode] = field(default_factory=list)
    _others: list[Site] = field(default_factory=list)  # copies and slight modes: never sampled, but owning their space

    @property
    def has_several(self) -> bool:
        return len(self._sites) > 1

    @np.errstate(all="ignore")
    def weigh(self, shape: tuple[int, int], rng: Generator) -> Weighed | None:
        """With draws as (chain, draw) of this `shape`. None if there are too many modes, or one can't be weighed."""
        for mode in self._modes:  # which grows
            if len(self._modes) > MOST_MODES:
                return None
            if not self._is_slight(mode.site):
                self._sample(mode)
                self.add(self.search(mode.traces[0]))
        modes = [mode for mode in self._modes if mode.traces]
        own = [self._own(mode) for mode in modes]
        masses = [self._mass(mode, draws.points[0], rng) for mode, draws in zip(modes, own, strict=True)]
        if not all(math.isfinite(mass.mcse) for mass in masses):
            return None
        values, mcses = np.array([(mass.value, mass.mcse) for mass in masses]).T
        shares = softmax(values)
        if (values + ROUGH_BY * mcses > values.max() - NEGLIGIBLE)[mcses > ROUGH].any() and len(modes) > 1:
            return None
        errors = shares * np.sqrt(np.square((np.eye(len(modes)) - shares) * mcses).sum(axis=1))
        whole = LogMass(float(logsumexp(values)), float(np.linalg.norm(shares * mcses)))
        trace = _dealt(own, shares, errors, shape, rng)
        return Weighed(trace, shares, errors, whole, any(mode.swaps for mode in modes))

    @property
    def _sites(self) -> list[Site]:
        return [*(mode.site for mode in self._modes), *self._others]

    @np.errstate(all="ignore")
    def add(self, sites: Sequence[Site]) -> None:
        if self.can_climb:
            sites = [site.climbed(self.density) for site in sites]
        sites = sorted(sites, key=lambda site: -site.peak.log_mass if site.peak else math.inf)
        for site in sites:
            if any(map(site.is_same_as, self._sites)):
                continue
            if self._is_slight(site) or self._is_relabelled(site):
                self._others.append(site)
            else:
                self._modes.append(Mode(site))

    def _is_slight(self, site: Site) -> bool:
        peaks = [mode.site.peak for mode in self._modes if mode.site.peak]
        own = site.peak
        return bool(own and any(own.log_mass < peak.log_mass - NEGLIGIBLE and own.value < peak.value for peak in peaks))

    def _is_relabelled(self, site: Site) -> bool:
        """Whether it is a copy of a known mode, which is then told of the swap."""
        for mode in self._modes if self.has_labels else ():
            if site.peak and mode.site.peak and (swap := swap_between(self.density, mode.site.peak, site.peak)):
                mode.swaps.append(swap)
                return True
        return False

    def _sample(self, mode: Mode) -> None:
        for _ in range(MOST_RUNS):
            mode.traces.append(self.sample(mode.site))
            own = mode.points[self._is_in(mode, mode.points)]
            mode.site = mode.site.shaped_by(own)
            if len(own) >= KEPT_SHARE * len(mode.points) / len(mode.traces):
                return

    def _is_in(self, mode: Mode, points: Floats) -> np.ndarray:
        return owners(self._sites, points) == self._modes.index(mode)

    def _own(self, mode: Mode) -> Trace:
        """The draws that are in the mode, as one long chain."""
        inside = self._is_in(mode, mode.points)
        stats = {
            name: np.concatenate([trace.stats[name] for trace in mode.traces], axis=None)[None, inside]
            for name in mode.traces[0].stats
        }
        return Trace(mode.points[None, inside], stats)

    def _mass(self, mode: Mode, draws: Floats, rng: Generator) -> LogMass:
        def within(points: Floats) -> tuple[Floats, Floats]:
            values, gradients = self.density.values_and_gradients(points)
            return np.where(self._is_in(mode, points), values, -np.inf), gradients

        mass = log_mass(within, draws, rng)
        return LogMass(mass.value + math.log(labellings(mode.swaps)), mass.mcse)


def _dealt(own: Sequence[Trace], shares: Floats, errors: Floats, shape: tuple[int, int], rng: Generator) -> Trace:
    """Chains that visit each mode for its share of the time.

    They stay in a mode for as many draws as make the usual ESS, and so every Monte Carlo error, cover the error of the
    shares and the slowness of each mode's own chains. That holds for any program which reads the draws.
    """
    total = math.prod(shape)
    counts = np.diff(np.floor(np.cumsum([0, *shares]) * total + rng.uniform(0.01, 0.99))).astype(int)
    stays = [total * error**2 / (share * (1 - share)) for share, error in zip(shares, errors, strict=True)]
    slowness = [count / _effective_draws(trace.points[0]) for count, trace in zip(counts, own, strict=True)]
    is_seen = (counts > 0) & (counts < total)
    stay = min(round(np.max(np.add(stays, slowness), initial=1.0, where=is_seen)), total)
    visits = np.array_split(np.repeat(np.arange(len(own)), counts), total // stay)
    labels = np.concatenate([visits[turn] for turn in rng.permutation(len(visits))])
    points = np.empty((total, own[0].points.shape[-1]))
    stats = {name: np.empty(total, values.dtype) for name, values in own[0].stats.items()}
    for label, (trace, count) in enumerate(zip(own, counts, strict=True)):
        taken = np.linspace(0, trace.points.shape[1], count, endpoint=False).astype(int)
        points[labels == label] = trace.points[0, taken]
        for name, values in stats.items():
            values[labels == label] = trace.stats[name][0, taken]
    return Trace(points.reshape(*shape, -1), {name: values.reshape(shape) for name, values in stats.items()})


def _effective_draws(draws: Floats) -> float:
    some = draws[: len(draws) // 4 * 4, :: 1 + draws.shape[1] // MOST_DIAGNOSED]
    return float(np.nanmin(mean_ess(some.T.reshape(some.shape[1], 4, -1)), initial=len(draws)))
