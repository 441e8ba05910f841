"""The search for modes that a run has missed, in a model of any size.

From one draw, it moves a few coordinates at a time and holds the rest, so it needs no mode of the whole density.
"""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np
from numpy.random import Generator

from modelspec.engine.density import Coordinates, Density, Floats
from modelspec.inference.modes.balance import are_often_entered, are_seldom_crossed, misplaced_share
from modelspec.inference.modes.climbing import Peak, climb, climb_from_each, usable_basis
from modelspec.inference.modes.reflections import reflections
from modelspec.inference.modes.scouting import MOST_RAYS, ray_distances
from modelspec.inference.modes.search import find_peaks, scattered, weighty, with_each_moved
from modelspec.inference.modes.section import Section
from modelspec.inference.modes.sites import Site, separate_chains
from modelspec.inference.modes.steps import Step
from modelspec.stats.spreads import column_sds, sds_outside

type Search = tuple[Coordinates, list[Peak]]  # a block of coordinates, and the peaks found in it

_STARTS = 4
_LARGEST_BLOCK = 60  # past this, a climb's Hessians cost as much as a short run
_MOST_OUTSIDE = _LARGEST_BLOCK - MOST_RAYS  # coordinates, that are climbed in together with the top level
_BEYOND_CHANCE = 0.5  # sds past the furthest draw, which chance seldom gives
# For so many sds past the furthest draw, the most coordinates that chance puts there, times draws over coordinates.
# Independent draws give 2 at the edge itself. These allow for slow chains and long tails.
_MOST_BY_CHANCE = {0.0: 20.0, _BEYOND_CHANCE: 4.0, 2.0: 1.0, 4.0: 0.25}
_MOST_VARIABLES, _MOST_TRIED, _MOST_FOLLOWED = 60, 1000, 6  # in the search along single coordinates
_DRAWS_ON_A_GRID = 32
_WORTH_A_RUN = 0.001  # a share of the posterior: four draws in 4,000
_CLIMBS_FROM_THE_PRIOR = 24  # from the densest of its draws


@dataclass(frozen=True, eq=False)
class Leads:
    """What is known of where modes may be, besides what the draws show.

    `top_level` names the variables whose priors depend on no other.
    `modes` were found before the run, and `searched` says that this search was whole and found the density near normal.
    `sightings` are points that other runs reached. `centres` are, for some coordinates, values that a narrow mode may
    have, and `grids` the values worth trying for those that the density jumps in. `from_prior` are draws of the prior,
    for the coordinates in which the density may have many peaks. `jumps` says that the sampler jumps between modes.
    """

    top_level: Collection[str]
    modes: Sequence[Peak] = ()
    searched: bool = False
    sightings: Sequence[Floats] = ()
    centres: Sequence[tuple[int, float]] = ()
    grids: Mapping[int, Floats] = field(default_factory=dict)
    from_prior: Mapping[int, Floats] = field(default_factory=dict)
    jumps: bool = False


@dataclass(frozen=True, eq=False)
class Survey:
    """`share` of the posterior is shown to be misplaced by the draws. It is NaN if a mode's share can't be told.

    `sites` are the modes to sample apart: none if the draws do them justice.
    """

    share: float = 0.0
    sites: Sequence[Site] = ()


@np.errstate(all="ignore")
def survey(density: Density, chains: Floats, leads: Leads, rng: Generator) -> Survey:
    """`chains` are the draws, as (chain, draw, coordinate)."""
    draws = chains.reshape(-1, density.size)
    explorer, shares, sites = _Explorer(density, draws, leads, rng), [0.0], separate_chains(chains)
    home = cache(lambda: Site.of_draws(chains[-1]))
    for block, peaks in explorer.searches():
        if leads.jumps and are_often_entered(peaks, draws[:, block]):
            continue  # R-hat and ESS judge these shares, and among so many tests of flow one would fail by chance
        shares.append(misplaced_share(density, block, peaks, draws))
        if shares[-1] > _WORTH_A_RUN or (len(peaks) > 1 and are_seldom_crossed(peaks, draws[:, block])):
            sites += [home().moved(block, peak) for peak in peaks]
    if not leads.searched or density.size > MOST_RAYS:
        for signs, share in reflections(density, draws):
            shares.append(share)
            if share > _WORTH_A_RUN:
                sites += [home(), Site(signs * home().start, signs * home().centre, home().sds)]
    for point in filter(explorer.is_far_and_high, leads.sightings):
        shares.append(np.nan)
        sites += [home(), Site(point, point, home().sds)]
    return Survey(float(np.max(shares)), sites)


@dataclass(frozen=True, eq=False)
class _Explorer:
    density: Density
    draws: Floats
    leads: Leads
    rng: Generator

    def searches(self) -> Iterator[Search]:
        yield np.arange(self.density.size), list(self.leads.modes)
        if self.leads.from_prior:
            yield self._search_the_prior()
        if self.leads.searched and not (self.leads.sightings or self.leads.centres or self.leads.grids):
            yield from self._single_coordinates(self.density.smallest_first[:MOST_RAYS])
            return
        top = self._top_level()
        if top.size:
            yield self._search_top_level(top)
        for sighting in self.leads.sightings:
            block = np.union1d(top, self._outside(sighting))
            if 0 < block.size <= _LARGEST_BLOCK:
                yield self._climbs(block, sighting[None])
        for coordinate, grid in self.leads.grids.items():
            visited = self.draws[:: 1 + len(self.draws) // _DRAWS_ON_A_GRID, coordinate]
            step = Step(self.density, top, coordinate, np.union1d(grid, visited))
            yield step.block, step.peaks(self._draw)
        yield from self._single_coordinates(top)

    def _single_coordinates(self, searched: Coordinates) -> Iterator[Search]:
        for coordinate, value in self._suspects(searched):
            yield self._climbs(np.array([coordinate]), with_each_moved(self._draw, np.array([coordinate]), value))

    def is_far_and_high(self, point: Floats) -> bool:
        """Whether `point` is as dense as a draw, yet differs from them all in too many coordinates to climb in."""
        excess, for_each_draw = sds_outside(point, *self._range, self._sds), self.density.size / len(self.draws)
        if all(
            (excess > sds).sum() <= max(_MOST_OUTSIDE, most * for_each_draw) for sds, most in _MOST_BY_CHANCE.items()
        ):
            return False
        heights = self.density.values_and_gradients(self.draws[:: 1 + len(self.draws) // 100])[0]
        return bool(self.density.value_and_gradient(point)[0] > heights.min())

    @cached_property
    def _draw(self) -> Floats:
        return self.draws[-1]

    @cached_property
    def _sds(self) -> Floats:
        return np.maximum(column_sds(self.draws), np.spacing(np.abs(self._draw) + 1))

    @cached_property
    def _range(self) -> tuple[Floats, Floats]:
        return self.draws.min(axis=0), self.draws.max(axis=0)

    def _outside(self, point: Floats) -> Coordinates:
        """Where `point` is beyond all the draws. With many coordinates for each draw, chance puts it just beyond."""
        excess = sds_outside(point, *self._range, self._sds)
        outside = np.flatnonzero(excess > 0)
        if outside.size <= _MOST_OUTSIDE:
            return outside
        return np.flatnonzero(excess > _BEYOND_CHANCE)

    def _top_level(self) -> Coordinates:
        """The smooth coordinates of the smallest variables whose priors depend on no other."""
        block = np.concatenate([np.arange(0), *self.density.smallest_of(self.leads.top_level, MOST_RAYS)])
        return block[~np.isin(block, list(self.leads.grids))]

    def _home(self, section: Section) -> Peak:
        """The peak that the draw belongs to. Where its climb stalls, as on a kink, the draws give its shape."""
        start = self._draw[section.block]
        peak = climb(section.values_and_gradients, start)
        return peak if peak.reached else replace(peak, basis=np.diag(self._sds[section.block]), reached=True)

    def _search_top_level(self, block: Coordinates) -> Search:
        section = Section(self.density, self._draw, block)
        centres = [
            with_each_moved(self._draw, np.array([coordinate]), np.array([value]))[0, block]
            for coordinate, value in self.leads.centres
            if coordinate in block
        ]
        known = [self._home(section), *(climb(section.values_and_gradients, centre) for centre in centres)]
        starts = np.vstack([scattered(section, _STARTS, self.rng), *(mode.point[block] for mode in self.leads.modes)])
        return block, self._distinct(section, find_peaks(section, starts, self.rng, known))

    def _search_the_prior(self) -> Search:
        """Climb from the densest draws of the prior: of whole draws, and of each coordinate with the others held."""
        scanned = np.array(list(self.leads.from_prior))
        whole = np.column_stack(list(self.leads.from_prior.values()))
        section = Section(self.density, self._draw, scanned)
        heights = section.values_and_gradients(whole)[0]
        starts = [section.whole(whole[np.argsort(-heights)[: _CLIMBS_FROM_THE_PRIOR // 3 * (scanned.size > 1)]])]
        for coordinate, values in self.leads.from_prior.items():
            section = Section(self.density, self._draw, np.array([coordinate]))
            line = np.sort(values[: len(values) // math.isqrt(scanned.size)])[:, None]
            heights = section.values_and_gradients(line)[0]
            beside = np.pad(heights, 1, constant_values=-np.inf)
            tops = np.flatnonzero((heights > beside[:-2]) & (heights >= beside[2:]))
            tops = tops[np.argsort(-heights[tops])[: 1 + _CLIMBS_FROM_THE_PRIOR // scanned.size]]
            starts.append(section.whole(line[tops]))
        return self._climbs(np.union1d(self._top_level(), scanned), np.vstack(starts))

    def _climbs(self, block: Coordinates, starts: Floats) -> Search:
        section = Section(self.density, self._draw, block)
        peaks = climb_from_each(section.values_and_gradients, starts[:, block], [self._home(section)])
        return block, self._distinct(section, peaks)

    def _distinct(self, section: Section, peaks: list[Peak]) -> list[Peak]:
        """The first peak, and the others that are weighty and not the same as an earlier one."""
        kept = peaks[:1]
        lowest, highest = (end[section.block] for end in self._range)
        for peak in weighty(peaks):
            if not peak.reached:
                if ((peak.point >= lowest) & (peak.point <= highest)).all():
                    continue  # stalled among the draws
                basis = usable_basis(section.values_and_gradients, peak)
                peak = replace(peak, basis=kept[0].basis if basis is None else basis)
            if np.isfinite(peak.log_mass) and not any(other.covers(peak) and peak.covers(other) for other in kept):
                kept.append(peak)
        return kept

    def _suspects(self, searched: Coordinates) -> list[tuple[int, Floats]]:
        """The likeliest values, beyond all draws, from which one of the other coordinates may climb to another mode."""
        done = {*searched.tolist(), *self.leads.grids}
        centres = [(coordinate, value) for coordinate, value in self.leads.centres if coordinate not in done]
        variables = [own for own in self.density.coordinates.values() if not done.issuperset(own.tolist())]
        rises = [rise for own in sorted(variables, key=len)[:_MOST_VARIABLES] for rise in self._rises(own)]
        lowest, highest = self._range
        found = []
        for coordinate, value in [*centres[:_MOST_TRIED], *rises[:_MOST_TRIED]]:
            if lowest[coordinate] <= value <= highest[coordinate]:
                continue
            point = with_each_moved(self._draw, np.array([coordinate]), np.array([value]))[0]
            height, gradient = self.density.value_and_gradient(point)
            still_rises = gradient[coordinate] * (value - self._draw[coordinate]) > 0
            if np.isfinite(height) and (still_rises or (coordinate, value) in centres):
                found.append((height, coordinate, value))
        return [(coordinate, np.array([value])) for _, coordinate, value in sorted(found)[-_MOST_FOLLOWED:]]

    def _rises(self, own: Coordinates) -> Iterator[tuple[int, float]]:
        """Where an element of a variable first rises, as they all move outwards together."""
        section = Section(self.density, self._draw, own)
        for sign in (-1, 1):
            parts = self._draw[own] + sign * np.outer(ray_distances(section), self._sds[own])
            beyond = (parts < self._range[0][own]) | (parts > self._range[1][own])
            rising = beyond & (sign * section.values_and_gradients(parts)[1] > 0)
            for element in np.flatnonzero(rising.any(axis=0)):
                yield int(own[element]), parts[rising[:, element].argmax(), element]
