"""A Normal stand-in for each choice of the parts of `Mixture` priors, such as spike or slab for each coefficient.

Each part is taken as Normal, and so is the rest of the density. Then every choice has a Normal posterior and a mass in
closed form. `jumping.py` proposes from these, and accepts by the true density, so they affect only its speed.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import ndtr

from modelspec import ir
from modelspec.engine.density import Coordinates, Density, Floats
from modelspec.inference.modes.landmarks import evaluator_at, overlaid
from modelspec.rewrites.editing import with_variables
from modelspec.simulate.freezing import freeze

type Choices = NDArray[np.intp]  # (walker, element): the part that each element is in

MOST_ELEMENTS = 100  # each jump factors a matrix of this size for each walker
MOST_COORDINATES = 400  # in all: the stand-in's covariance is dense
UNLIKE = 4.0  # a ratio of sds, or a distance in sds, from which NUTS seldom passes between two parts
REACH = 6.0  # sds, within which a narrow part's density counts
LEVELS = ndtr(np.array([-1.0, 0.0, 1.0]))  # of the quantiles that give a part's centre and sd


@dataclass(frozen=True, eq=False)
class Parts:
    """The arrays are (element, part), on the sampler's scale. Elements with fewer parts have some of no weight."""

    block: Coordinates
    log_weights: Floats
    centres: Floats
    sds: Floats
    lowers: Floats
    uppers: Floats

    @property
    def are_unlike(self) -> bool:
        narrowest = self.sds.min(axis=1)
        return bool((np.maximum(self.sds.max(axis=1), np.ptp(self.centres, axis=1)) > UNLIKE * narrowest).any())

    def of(self, choices: Choices) -> tuple[Floats, Floats]:
        """The centres and sds of the chosen parts."""
        elements = np.arange(self.block.size)
        return self.centres[elements, choices], self.sds[elements, choices]

    def are_outside(self, values: Floats, choices: Choices) -> np.ndarray:
        """For each element, whether its value is past an end of its part."""
        elements = np.arange(self.block.size)
        return (values < self.lowers[elements, choices]) | (values > self.uppers[elements, choices])

    def are_rough(self, values: Floats, choices: Choices) -> np.ndarray:
        """For each element, whether it is outside its part or passing over a much narrower one."""
        is_near = np.abs(values[..., None] - self.centres) < REACH * self.sds
        is_narrower = UNLIKE * self.sds < self.of(choices)[1][..., None]
        return (is_near & is_narrower).any(axis=-1) | self.are_outside(values, choices)

    def given(self, values: Floats, choices: Choices) -> tuple[Floats, Floats]:
        """The log chance of the `choices` given the elements' `values`, and its gradient."""
        scores = (values[..., None] - self.centres) / self.sds
        terms, slopes = self.log_weights - np.log(self.sds) - scores**2 / 2, -scores / self.sds
        terms -= terms.max(axis=-1, keepdims=True)
        chances = np.exp(terms)
        totals = chances.sum(axis=-1)
        chosen = np.arange(len(values))[:, None], np.arange(self.block.size), choices
        return (terms[chosen] - np.log(totals)).sum(axis=1), slopes[chosen] - np.vecdot(chances, slopes) / totals


def mixed_parameters(model: ir.Model) -> list[ir.Parameter]:
    """Those whose prior is a mixture of proper parts at known places, with each element in a part of its own."""

    def is_fixed(plain: ir.Plain) -> bool:
        family = plain.record
        is_placed = family.location is None or model.is_known(plain.arguments[family.location])
        return is_placed and family.proper and not family.rank and not family.support.whole

    def is_mixed(parameter: ir.Parameter) -> bool:
        parts = [part for _, part in _parts(parameter.prior)]
        is_plain = all(isinstance(ir.untruncated(part), ir.Plain) for part in parts)
        is_free = not parameter.ordered and parameter.name not in model.ancestors(*parameter.expressions)
        return len(parts) > 1 and is_plain and is_free and all(map(is_fixed, ir.families_of(parameter.prior)))

    return list(filter(is_mixed, model.parameters))


def parts_at(model: ir.Model, density: Density, point: Floats) -> Parts | None:
    """With the other parameters as at `point`. None if a part has no finite place, as outside a parameter's bounds."""
    evaluator, rows, block = evaluator_at(model, density, point), [], []
    for parameter in mixed_parameters(model):
        name, shape = ir.stored_name(parameter.name), model.shape(parameter.dims)
        own, columns = density.coordinates[name], []
        bounds = [ir.const(end) if np.isfinite(end) else None for end in (parameter.lower, parameter.upper)]
        for weight, part in _parts(parameter.prior):
            frozen = freeze(ir.Truncated(part, *bounds) if any(bounds) else part, evaluator, len(shape))
            values = np.concatenate([frozen.quantile(np.full((1, *shape), level)) for level in LEVELS])
            ends = np.broadcast_to(np.reshape(ir.static_bounds(part), (2, *[1] * len(shape))), (2, *shape))
            below, centre, above, *own_ends = overlaid(density, point, {name: np.concatenate([values, ends])})[:, own]
            log_weight = np.log(np.broadcast_to(ir.raise_rank(evaluator(weight), len(shape)), (1, *shape))).ravel()
            columns.append([log_weight, centre, np.abs(above - below) / 2, *np.sort(own_ends, axis=0)])
        rows.append(np.transpose(columns, (1, 2, 0)))
        block.append(own)
    most = max(row.shape[-1] for row in rows)
    for place, row in enumerate(rows):
        rows[place] = np.pad(row, [(0, 0), (0, 0), (0, most - row.shape[-1])], mode="edge")
        rows[place][0, :, row.shape[-1] :] = -np.inf
    parts = Parts(np.concatenate(block), *np.concatenate(rows, axis=1))
    is_usable = np.isfinite(parts.centres + np.log(parts.sds)).all() and not np.isnan(parts.log_weights).any()
    return parts if is_usable and parts.block.size <= MOST_ELEMENTS else None


def with_one_part(model: ir.Model, density: Density, parts: Parts) -> tuple[ir.Model, Choices]:
    """The model with only the widest part of each mixture, on the same coordinates; and which part that is."""
    choices, changed = np.zeros(parts.block.size, np.intp), []
    for parameter in mixed_parameters(model):
        own = np.isin(parts.block, density.coordinates[ir.stored_name(parameter.name)])
        choices[own] = widest = np.log(parts.sds[own]).mean(axis=0).argmax()
        lower, upper = ir.bounds_of(parameter)
        prior: ir.Distribution = ir.Mixture(ir.const(np.ones(1)), (_parts(parameter.prior)[widest][1],))
        if ir.bounds_of(replace(parameter, prior=prior)) != (lower, upper):  # as for a Uniform slab and a Normal spike
            points = np.zeros((2, density.size))
            points[:, parts.block] = parts.centres[:, widest] + np.outer([-1, 1], parts.sds[:, widest])
            ends = density.constrain(points)[ir.stored_name(parameter.name)]
            prior = ir.normal(ir.const(ends.mean(axis=0)), ir.const(np.ptp(ends, axis=0) / 2))
        changed.append(replace(parameter, prior=prior, lower=lower, upper=upper))
    return with_variables(model, *changed), choices


def _parts(prior: ir.Distribution) -> list[tuple[ir.Expr, ir.Distribution]]:
    """Each with its weight, before any truncation."""
    if isinstance(prior, ir.Mixture):
        picks = np.eye(len(prior.components))
        return [
            (ir.apply("sum", prior.weights * ir.const(pick)) * weight, part)
            for pick, component in zip(picks, prior.components, strict=True)
            for weight, part in _parts(component)
        ]
    if isinstance(prior, ir.Truncated):
        return [(weight, ir.Truncated(part, prior.lower, prior.upper)) for weight, part in _parts(prior.base)]
    return [(ir.const(1.0), prior)]


@dataclass(frozen=True, eq=False)
class StandIn:
    """Apart from the parts' priors, the log density of the block is taken as `pull @ u - u @ information @ u / 2`.

    There `u` is the block less `centre`. The `rest` are `centre + slopes @ u + spread @ scores`.
    """

    parts: Parts
    rest: Coordinates
    centre: Floats
    information: Floats
    pull: Floats
    slopes: Floats
    spread: Floats

    @classmethod
    def from_normal(cls, parts: Parts, choices: Choices, centre: Floats, basis: Floats) -> "StandIn":
        """From the posterior under one choice of parts, as a Normal with the covariance `basis @ basis.T`."""
        size, rest = parts.block.size, np.setdiff1d(np.arange(centre.size), parts.block)
        factor = np.linalg.qr(basis[np.concatenate([parts.block, rest])].T, mode="r").T
        inverse, (centres, sds) = np.linalg.inv(factor[:size, :size]), parts.of(choices)
        values, vectors = np.linalg.eigh(inverse.T @ inverse * sds * sds[:, None] - np.eye(size))
        information = (vectors * values.clip(min=0)) @ vectors.T / sds / sds[:, None]
        pull = (centre[parts.block] - centres) / sds**2
        return cls(parts, rest, centre, information, pull, factor[size:, :size] @ inverse, factor[size:, size:])

    def normals(self, choices: Choices) -> tuple[Floats, Floats]:
        """For each row of `choices`, the mean of `u`, and a triangular factor of its covariance."""
        centres, sds = self.parts.of(choices)
        precision = self.information * sds[:, None] * sds[..., None] + np.eye(sds.shape[1])
        factors = sds[..., None] * np.linalg.inv(np.linalg.cholesky(precision)).mT
        offsets = centres - self.centre[self.parts.block]
        pulls = self.pull - offsets @ self.information
        return offsets + np.matvec(factors, np.vecmat(pulls, factors)), factors

    def redrawn(
        self, choices: Choices, means: Floats, factors: Floats, elements: Coordinates, rng: Generator
    ) -> Choices:
        """New choices for the `elements` in turn, each given the others, with the values integrated out.

        `means` and `factors` are the `normals` of `choices`.
        """
        choices, means, covariances = choices.copy(), means.copy(), factors @ factors.mT
        offsets, walkers = self.parts.centres - self.centre[self.parts.block, None], np.arange(len(choices))
        noises = rng.gumbel(size=(len(elements), len(choices), offsets.shape[1]))
        for element, noise in zip(elements, noises, strict=True):
            centres, variances, old = offsets[element], self.parts.sds[element] ** 2, choices[:, element]
            variance, mean = covariances[:, element, element], means[:, element]
            precision = (1 / variance - 1 / variances[old]).clip(min=0)[:, None]  # of all but its own prior
            pull = (mean / variance - centres[old] / variances[old])[:, None]
            growth = 1 + precision * variances
            fits = (2 * pull * centres + pull**2 * variances - precision * centres**2) / growth - np.log(growth)
            new = (self.parts.log_weights[element] + fits / 2 + noise).argmax(axis=1)
            new_variance = (variances / growth)[walkers, new]
            new_mean = ((centres + pull * variances) / growth)[walkers, new]
            along = covariances[:, element] / variance[:, None]
            means += along * (new_mean - mean)[:, None]
            covariances += (along * (new_variance - variance)[:, None])[..., None] * along[:, None]
            choices[:, element] = new
        return choices

    def log_masses(self, choices: Choices, means: Floats, factors: Floats) -> Floats:
        """Of each row of `choices`, whose `normals` these are, but for one constant."""
        centres, sds = self.parts.of(choices)
        scores = (means + self.centre[self.parts.block] - centres) / sds
        priors = self.parts.log_weights[np.arange(sds.shape[1]), choices] - scores**2 / 2
        widths = np.log(np.diagonal(factors, axis1=1, axis2=2) / sds)
        return (priors + widths).sum(axis=1) + np.vecdot(means, self.pull - means @ self.information / 2)
