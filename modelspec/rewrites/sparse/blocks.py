"""Which parameters are taken together as one block of latent values."""

from collections.abc import Iterator
from functools import cache
from itertools import combinations

import numpy as np

from modelspec import ir
from modelspec.ir.facts.linear_form import LinearReader
from modelspec.ir.facts.linear_terms import Linear
from modelspec.rewrites.editing import is_unconstrained
from modelspec.rewrites.reparameterise.non_centring import has_standard_prior, has_unknown_scale
from modelspec.rewrites.reparameterise.probing import Probe, find_probes
from modelspec.rewrites.sparse.affine import Block
from modelspec.rewrites.sparse.residuals import Residuals, factor_residuals, outcome_residuals, prior_residuals

MOST_JOINED = 40  # parameters that are considered for a block, besides those whose elements are tied


class Structure:
    """What a model's lines say of its latent values. `tied` are the vectors whose own elements a line ties together.

    With `every_effect`, so are all Normal vectors with an unknown scale.
    """

    def __init__(self, model: ir.Model, every_effect: bool = False) -> None:
        self.model, self.read = model, LinearReader(model)
        self.residuals = list(factor_residuals(self.read))
        self.lines, self.probes = cache(self._lines), cache(self._probes)
        free = sorted(filter(is_unconstrained, model.parameters), key=lambda parameter: -self._size(parameter))
        effects = normal_effects(model) if every_effect else []
        self.tied = [parameter for parameter in free if parameter in effects or self._is_tied(parameter)]
        others = [parameter for parameter in free if ir.is_normal(parameter.prior) and parameter not in self.tied]
        self._others = others[:MOST_JOINED]
        if self.tied:
            self.residuals += [*prior_residuals(self.read, [*self.tied, *self._others]), *outcome_residuals(self.read)]

    def blocks(self) -> Iterator[list[Block]]:
        """For each set of tied vectors that are linear together: their block with all that can join, then without."""
        taken: list[ir.Parameter] = []
        for seed in self.tied:
            if seed not in taken:
                core = self._grown(Block(self.read, [seed]), [other for other in self.tied if other not in taken])
                whole = self._grown(core, [other for other in self._others if other not in taken])
                taken += whole.parameters
                yield [whole] if whole is core else [whole, core]

    def _lines(self, block: Block) -> list[Residuals]:
        """Those whose residuals read the block and are linear in it, and whose scales don't."""
        found = [line for line in self.residuals if reads_linearly(block, line.linear)]
        return [line for line in found if not block.is_read_by(line.scale)]

    def unexplained(self, block: Block) -> list[ir.Parameter | ir.Factor | ir.Case]:
        """The other parts of the density that read the block."""
        model, explained = self.model, {id(line.source) for line in self.lines(block)}
        parts: list[ir.Parameter | ir.Factor | ir.Case] = []
        for part in model.densities:
            if isinstance(part, ir.Outcome):
                parts += [case for case in part.cases if block.is_read_by(*ir.expressions_of(case.distribution))]
            elif block.is_read_by(*part.expressions) or (part in block.parameters and part.expressions):
                parts.append(part)
        return [part for part in parts if id(part) not in explained]

    def outcomes_left(self, block: Block) -> list[ir.Outcome]:
        """The outcomes that read the block in some other way."""
        cases = self.unexplained(block)
        return [outcome for outcome in self.model.outcomes if any(case in cases for case in outcome.cases)]

    def _probes(self, block: Block) -> list[Probe]:
        """The parts of those outcomes that are linear in the block."""
        return find_probes(
            self.model, self.read, lambda linear: reads_linearly(block, linear), self.outcomes_left(block)
        )

    def _size(self, parameter: ir.Parameter) -> int:
        return int(np.prod(self.model.shape(parameter.dims)))

    def _is_tied(self, parameter: ir.Parameter) -> bool:
        if not parameter.dims:
            return False
        block = Block(self.read, [parameter])
        for line in self.residuals:
            if line.kept.size == 1 and not parameter.series:  # one sum over a vector is no structure
                continue
            pieces = block.pieces(line.linear)
            own = [piece for piece in pieces or () if (piece.column < block.size).any()]
            for first, second in combinations(own, 2):
                if ((first.column != second.column) & (first.weight * second.weight != 0)).any():
                    return not block.is_read_by(line.scale)
        return False

    def _grown(self, block: Block, candidates: list[ir.Parameter]) -> Block:
        """A second pass finds a parameter that only a later member reads, as a group's mean is."""
        for candidate in [*candidates, *candidates]:
            if candidate not in block.parameters:
                larger = Block(self.read, [*block.parameters, candidate])
                block = larger if self._can_join(block, larger, candidate) else block
        return block

    def _can_join(self, block: Block, larger: Block, candidate: ir.Parameter) -> bool:
        """All that was linear must stay so, and the newcomer must bring in no line that isn't."""
        linears = [line.linear for line in self.lines(block)] + [probe.linear for probe in self.probes(block)]
        if not all(reads_linearly(larger, linear) for linear in linears):
            return False
        alone, after = Block(self.read, [candidate]), self.unexplained(larger)
        if candidate in self.tied:
            was_explained = {id(line.source) for line in (*self.lines(block), *self.lines(alone))}
            return was_explained.isdisjoint(map(id, after))
        return len(after) == len(self.unexplained(block)) and any(reads_linearly(alone, linear) for linear in linears)


def normal_effects(model: ir.Model) -> list[ir.Parameter]:
    """The Normal vectors that have an unknown scale, in their prior or as a factor."""
    vectors = [parameter for parameter in model.parameters if parameter.dims and ir.is_normal(parameter.prior)]
    return [vector for vector in vectors if has_unknown_scale(model, vector) or has_standard_prior(vector)]


def noise_follows_an_effect(model: ir.Model) -> bool:
    """Whether a Normal outcome's sd reads such a vector, so that no fixed weights for its rows can be right."""
    lines = [case.distribution for outcome in model.outcomes for case in outcome.cases]
    sds = [line.arguments[1] for line in lines if isinstance(line, ir.Plain) and line.record.is_normal]
    return not model.ancestors(*sds).isdisjoint(effect.name for effect in normal_effects(model))


def reads_linearly(block: Block, linear: Linear) -> bool:
    return any((piece.column < block.size).any() for piece in block.pieces(linear) or ())
