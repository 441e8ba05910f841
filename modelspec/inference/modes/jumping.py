"""A sampler for `Mixture` priors, whose modes are too many to weigh one by one: 256 for eight spikes and slabs.

A walker holds a part for each element, and standard scores in the Normal stand-in for that choice. Hamiltonian moves
change the scores. A jump changes the parts and keeps the scores, so all the values move to where the new parts are.
The target is the model's density times the chance of the parts given the values, so its marginal is the posterior.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.random import Generator

from modelspec.engine.chains import Length, Trace
from modelspec.engine.density import Density, Floats
from modelspec.inference.modes.parts import Choices, Parts, StandIn
from modelspec.stats.bridge import FEWEST_DRAWS, UNKNOWN, LogMass, bridge, split_draws

WALKERS = 10  # end to end in each chain. They move together, so NumPy's overheads are shared.
MOVES_FOR_A_DRAW = 2
PATH = 1.6  # sds: a quarter of an orbit in a standard Normal, which gives an independent draw
MOST_STEPS = 12
SHORTEST_STEP = 0.05  # sds. A shorter one is no cure for what is left of the rejections.
STEP_SCALE = 2.53  # sds. Rejections grow as the square of the step, and are about a tenth at 0.8.
SHORTENINGS = (1, 1, 1, 1, 1, 1, 0.4, 0.1)  # of a step, at random, so that a walker can leave a place that is steep
MOST_REDRAWN = 16  # elements in one jump. More would seldom be accepted where the stand-in is rough.
DIVERGENT = 1000.0  # an error in the energy, as for NUTS
STALLED = 0.4  # of the usual acceptance rate: about what the shortened steps alone achieve
ADAPTATIONS = 3  # of the stand-in, during tuning


@dataclass(frozen=True, eq=False)
class _Walkers:
    """Each array has a row for each walker. `heights` and `slopes` are the target's, in the `scores`."""

    choices: Choices
    means: Floats
    factors: Floats
    scores: Floats
    points: Floats
    heights: Floats
    slopes: Floats

    @property
    def log_targets(self) -> Floats:
        """The `heights`, with the part of the scores' Jacobian that differs between choices."""
        return self.heights + np.log(np.diagonal(self.factors, axis1=1, axis2=2)).sum(axis=1)

    def where(self, is_kept: np.ndarray, others: "_Walkers") -> "_Walkers":
        pairs = [(getattr(self, field.name), getattr(others, field.name)) for field in fields(self)]
        return _Walkers(*(np.where(is_kept, ours.T, theirs.T).T for ours, theirs in pairs))


@dataclass(eq=False)
class Jumper:
    """`parts_at` gives the parts with the other parameters as at a point, since weights and widths may be unknown."""

    density: Density
    stand_in: StandIn
    parts_at: Callable[[Floats], Parts | None]
    rng: Generator

    @np.errstate(all="ignore")
    def run(self, chains: int, length: Length, report: Callable[[int], None]) -> Trace:
        """Walkers start in any parts, so that those which can't get out show in the diagnostics."""
        count, each, step = chains * WALKERS, math.ceil(length.draws / WALKERS), 0.5
        longest = np.clip(STEP_SCALE * math.sqrt(1 - length.target_accept), SHORTEST_STEP, PATH)
        log_weights = self.stand_in.parts.log_weights
        choices = (self.rng.random((count, *log_weights.shape)) * np.isfinite(log_weights)).argmax(axis=-1)
        walkers = self._at(choices, self.rng.standard_normal((count, self.density.size)))
        for window in np.array_split(np.arange(length.tune), ADAPTATIONS + 1):
            seen, acceptances = [], []
            for move in window:
                walkers, stats = self._moved(self._jumped(walkers), step)
                step *= math.exp(np.median(stats["acceptance_rate"]) - length.target_accept)
                step = float(np.clip(step, SHORTEST_STEP, longest))
                seen.append(walkers)
                acceptances.append(stats["acceptance_rate"])
                report(chains * int(move + 1))
            if len(seen) > 1 and window[-1] + 1 < length.tune:
                half = len(seen) // 2
                walkers = self._adapted(seen[half:], np.mean(acceptances[half:], axis=0))
        kept = []
        for draw in range(each):
            diverging = np.zeros(count, bool)
            for _ in range(MOVES_FOR_A_DRAW):
                walkers, stats = self._moved(self._jumped(walkers), step)
                diverging |= stats["diverging"]
            kept.append({**stats, "diverging": diverging, "points": walkers.points})
            report(chains * (length.tune + (draw + 1) * length.draws // each))
        stacked = {name: np.stack([draw[name] for draw in kept], axis=1) for name in kept[0]}
        by_chain = {name: own.reshape(chains, -1, *own.shape[2:])[:, : length.draws] for name, own in stacked.items()}
        points = np.ascontiguousarray(by_chain.pop("points"))
        return Trace(points, by_chain | {"lp": self._log_densities(points)})

    @np.errstate(all="ignore")
    def log_mass(self, draws: Floats, rng: Generator) -> LogMass:
        """The density's integral, by a bridge to independent parts with standard scores."""
        if len(draws) < FEWEST_DRAWS:
            return UNKNOWN
        parts = self.stand_in.parts
        scores = (draws[:, parts.block, None] - parts.centres) / parts.sds
        terms = parts.log_weights - np.log(parts.sds) - scores**2 / 2
        shaping, choices = split_draws((terms + rng.gumbel(size=terms.shape)).argmax(axis=-1))
        counts = (shaping[..., None] == np.arange(terms.shape[-1])).sum(axis=0) + np.isfinite(parts.log_weights)
        log_shares = np.log(counts / counts.sum(axis=1, keepdims=True))
        constant = np.linalg.slogdet(self.stand_in.spread)[1] + self.density.size * math.log(2 * math.pi) / 2

        def log_ratios(walkers: _Walkers) -> Floats:
            chosen = log_shares[np.arange(parts.block.size), walkers.choices].sum(axis=1)
            return walkers.log_targets + constant - chosen + np.square(walkers.scores).sum(axis=1) / 2

        at_draws, at_proposals, points = [], [], split_draws(draws)[1]
        for rows in np.array_split(np.arange(len(points)), 1 + len(points) * parts.block.size**2 // 2_000_000):
            at_draws.append(log_ratios(self._at_points(choices[rows], points[rows])))
            proposed = (log_shares + rng.gumbel(size=(len(rows), *log_shares.shape))).argmax(axis=-1)
            at_proposals.append(log_ratios(self._at(proposed, rng.standard_normal(points[rows].shape))))
        return bridge(np.concatenate(at_draws), np.concatenate(at_proposals))

    def _log_densities(self, points: Floats) -> Floats:
        return self.density.values_and_gradients(points.reshape(-1, self.density.size))[0].reshape(points.shape[:2])

    def _at(self, choices: Choices, scores: Floats, normals: tuple[Floats, Floats] | None = None) -> _Walkers:
        stand_in, block = self.stand_in, self.stand_in.parts.block
        means, factors = normals or stand_in.normals(choices)
        moves = means + np.matvec(factors, scores[:, : block.size])
        points = np.tile(stand_in.centre, (len(scores), 1))
        points[:, block] += moves
        points[:, stand_in.rest] += moves @ stand_in.slopes.T + scores[:, block.size :] @ stand_in.spread.T
        values, gradients = self.density.values_and_gradients(points)
        log_chances, of_chances = stand_in.parts.given(points[:, block], choices)
        of_rest = gradients[:, stand_in.rest]
        of_block = gradients[:, block] + of_chances + of_rest @ stand_in.slopes
        # Any force leaves the moves exact. The stand-in's has no cliff to throw a walker off.
        centres, sds = stand_in.parts.of(choices)
        smooth = stand_in.pull - moves @ stand_in.information - (points[:, block] - centres) / sds**2
        of_block = np.vecmat(np.where(stand_in.parts.are_rough(points[:, block], choices), smooth, of_block), factors)
        slopes = np.nan_to_num(np.hstack([of_block, of_rest @ stand_in.spread]), posinf=0, neginf=0)
        return _Walkers(choices, means, factors, scores, points, np.fmax(values + log_chances, -np.inf), slopes)

    def _at_points(self, choices: Choices, points: Floats) -> _Walkers:
        stand_in = self.stand_in
        means, factors = stand_in.normals(choices)
        moves, others = ((points - stand_in.centre)[:, own] for own in (stand_in.parts.block, stand_in.rest))
        of_block = np.linalg.solve(factors, (moves - means)[..., None])[..., 0]
        of_rest = np.linalg.solve(stand_in.spread, (others - moves @ stand_in.slopes.T).T).T
        return self._at(choices, np.hstack([of_block, of_rest]), (means, factors))

    def _jumped(self, walkers: _Walkers) -> _Walkers:
        return self._blind_jump(self._guided_jump(walkers))

    def _guided_jump(self, walkers: _Walkers) -> _Walkers:
        """The proposal is reversible under the stand-in, so Metropolis's rule needs only the target's ratio to that."""
        size = walkers.choices.shape[1]
        elements = self.rng.permutation(size)[: self.rng.integers(min(size, MOST_REDRAWN) // 2, MOST_REDRAWN) + 1]
        choices = self.stand_in.redrawn(walkers.choices, walkers.means, walkers.factors, elements, self.rng)
        proposed = self._at(choices, walkers.scores)
        new, old = (self.stand_in.log_masses(own.choices, own.means, own.factors) for own in (proposed, walkers))
        return self._accepted(proposed, walkers, old - new)

    def _blind_jump(self, walkers: _Walkers) -> _Walkers:
        """One element tries another part. This reaches, and leaves, the choices that the stand-in underrates."""
        choices, count = walkers.choices.copy(), len(walkers.choices)
        elements, parts = self.stand_in.parts.sds.shape
        choices[np.arange(count), self.rng.integers(elements, size=count)] += self.rng.integers(1, parts, count)
        return self._accepted(self._at(choices % parts, walkers.scores), walkers, 0.0)

    def _accepted(self, proposed: _Walkers, walkers: _Walkers, correction: Floats | float) -> _Walkers:
        gains = proposed.log_targets - walkers.log_targets + correction
        return proposed.where(gains > -self.rng.exponential(size=len(gains)), walkers)

    def _moved(self, walkers: _Walkers, step: float) -> tuple[_Walkers, dict[str, np.ndarray]]:
        """One Hamiltonian move, and its statistics under ArviZ's names."""
        count, steps = len(walkers.scores), min(math.ceil(PATH / step), MOST_STEPS)
        lengths = step * self.rng.uniform(0.6, 1.2, (count, 1)) * self.rng.choice(SHORTENINGS, (count, 1))
        momenta, ends = self.rng.standard_normal(walkers.scores.shape), walkers
        before = np.square(momenta).sum(axis=1) / 2 - walkers.heights
        for _ in range(steps):
            momenta = momenta + lengths / 2 * ends.slopes
            ends = self._at(ends.choices, ends.scores + lengths * momenta, (ends.means, ends.factors))
            momenta = momenta + lengths / 2 * ends.slopes
        after = np.square(momenta).sum(axis=1) / 2 - ends.heights
        errors = np.nan_to_num(after - before, nan=np.inf)
        is_accepted = errors < self.rng.exponential(size=count)
        parts = self.stand_in.parts
        is_outside = parts.are_outside(ends.points[:, parts.block], ends.choices).any(axis=1)  # and so just refused
        stats = {
            "diverging": (errors > DIVERGENT) & ~is_outside,
            "energy": np.where(is_accepted, after, before),
            "tree_depth": np.full(count, steps.bit_length()),
            "reached_max_treedepth": np.zeros(count, bool),
            "n_steps": np.full(count, steps),
            "step_size": lengths[:, 0],
            "acceptance_rate": np.exp(-errors.clip(min=0)),
        }
        return ends.where(is_accepted, walkers), stats

    def _adapted(self, seen: list[_Walkers], acceptances: Floats) -> _Walkers:
        """The latest walkers, under a stand-in whose other coordinates and parts are fitted to those `seen`.

        One whose wild start has left it where it can't move takes the place of another.
        """
        stand_in, is_moving = self.stand_in, acceptances >= STALLED * np.median(acceptances)
        scores = np.concatenate([walkers.scores[is_moving] for walkers in seen])[:, stand_in.parts.block.size :]
        centre = stand_in.centre.copy()
        centre[stand_in.rest] += stand_in.spread @ scores.mean(axis=0)
        parts = self.parts_at(np.median(np.concatenate([walkers.points for walkers in seen]), axis=0))
        spread = stand_in.spread * scores.std(axis=0)
        self.stand_in = replace(stand_in, parts=parts or stand_in.parts, centre=centre, spread=spread)
        kept = np.where(
            is_moving, np.arange(is_moving.size), self.rng.choice(np.flatnonzero(is_moving), is_moving.size)
        )
        return self._at_points(seen[-1].choices[kept], seen[-1].points[kept])
