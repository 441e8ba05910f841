"""The terms that are the same for every group: their part of the linear predictor, and their priors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from modelspec.formulas.centring import centre, size_of, split_slopes
from modelspec.formulas.design import Block, Factors, blocks_of, check_aliasing
from modelspec.formulas.draft import SpecDraft
from modelspec.formulas.scales import PriorScale
from modelspec.formulas.terms import Term
from modelspec.formulas.variables import FACTOR_CALLS, call_name
from modelspec.formulas.wording import round_scale, rounded, weighted_sum
from modelspec.syntax import to_text, tree

CONTRAST = 2  # a difference between labels is like one between a low and a high value: 2 sds (Gelman 2008)

type Homes = dict[Block, tuple[str, Block]]  # for each piece, the parameter that holds it: its name and its block


@dataclass(frozen=True)
class PredictorTarget:
    """What a linear predictor is for. `prefix` goes in its names; it `shares_keys` of `priors` with the mean's.

    An ordinal outcome's has the name of its `cutpoints`, which take the place of the intercept.
    """

    prefix: str = ""
    shares_keys: bool = True
    cutpoints: str | None = None

    def keys(self, *keys: str) -> list[str]:
        """The keys of `priors` that mean, for this predictor, what `keys` do for the mean's."""
        prefixed = [f"{self.prefix}_{key}" for key in keys if self.prefix]
        return [*prefixed, *keys] if self.shares_keys else prefixed


class CoefficientBlocks:
    """The blocks of a formula's terms, once none of them is found to be aliased.

    The priors are for their `pieces`: a block itself, or the two that it is split into.
    """

    def __init__(self, draft: SpecDraft, terms: Sequence[Term], has_intercept: bool) -> None:
        self.draft = draft
        self.blocks = blocks_of(draft, terms, has_intercept)
        self.pieces = {block: split_slopes(block, self.blocks) or (block,) for block in self.blocks}
        pieces = [piece for block in self.blocks for piece in self.pieces[block]]
        self.centring = centre(pieces, len(draft.rows))
        check_aliasing(pieces, [self.centring.residuals[piece] for piece in pieces])

    @property
    def variance(self) -> float:
        """What the priors add to the variance of an average row's predictor, in squared units, at width 1."""
        total = 0.0
        for block, residual in self.centring.residuals.items():
            has_coefficient = block.is_free.ravel()[block.cells]
            total += (size_of(residual * has_coefficient) * self._sd(block)) ** 2
        return total

    def write(self, target: PredictorTarget, scale: PriorScale, width: float) -> list[str]:
        """Add the priors and the reference levels to the draft, and return the terms of the sum."""
        names = {block: self._name(block, target) for block in self.blocks}
        homes: Homes = {}
        for block, name in names.items():
            homes |= self._homes(block, name, target)
        terms = []
        for block, name in names.items():
            pieces = self.pieces[block]
            if homes[pieces[0]][1] is block:
                self._add_prior(pieces[0], homes, target, scale, width)
            else:
                total = " + ".join(_element(*homes[piece], piece.factor_set) for piece in pieces)
                self.draft.references.append(f"{_element(name, block, block.factor_set)} = {total}")
                self.draft.remarks.append(
                    f"The lines of {block.text} meet at 0, so their slopes can differ but little."
                )
                for piece in pieces:
                    self._add_prior(piece, homes, target, scale, width)
            if block.term or not target.cutpoints:
                parts = self._numbers(block, target)
                terms.append(" * ".join([_element(name, block, block.factor_set), *parts]))
        return terms

    def _name(self, block: Block, target: PredictorTarget) -> str:
        if block.term:
            return self.draft.names.fresh("b", target.prefix, block.stem)
        return target.cutpoints or self.draft.names.fresh(target.prefix, block.stem)

    def _homes(self, block: Block, name: str, target: PredictorTarget) -> Homes:
        """A split block's pieces get names of their own, unless the user gave a prior for the whole."""
        pieces = self.pieces[block]
        if len(pieces) == 1 or self.draft.given_key(*_prior_keys(block, name, target)):
            return dict.fromkeys(pieces, (name, block))
        kinds = zip(("base", "change"), pieces, strict=True)
        return {piece: (self.draft.names.fresh(kind, target.prefix, block.stem), piece) for kind, piece in kinds}

    def _sd(self, block: Block) -> float:
        """In units, at width 1."""
        is_contrast = bool(block.spanned) and not block.numbers
        return (CONTRAST if is_contrast else 1) / size_of(self.centring.residuals[block])

    def _add_prior(self, block: Block, homes: Homes, target: PredictorTarget, scale: PriorScale, width: float) -> None:
        sd = width * scale.unit * self._sd(block)
        mean = 0.0
        if block is self._level_block:
            residual = self.centring.residuals[block]
            mean = scale.centre * float(np.mean(residual / size_of(residual))) / size_of(residual)
        sign = -1 if target.cutpoints and not block.term else 1  # the predictor is taken from the cutpoints
        shares = [
            (-sign * share.weight, _element(*homes[share.block], share.varying))
            for share in self.centring.shares[block]
        ]
        default = f"Normal({weighted_sum(sign * rounded(mean, sd), shares)}, {round_scale(sd)})"
        name, home = homes[block]
        is_default = self.draft.add_prior(
            _element(name, home, home.factor_set), default, *_prior_keys(home, name, target)
        )
        if is_default and shares:
            self.draft.remarks.append("Each is for the effect where the other predictors are at their means.")
        self.draft.references += [f"{_element(name, home, spanned)} = 0" for spanned in home.spanned]

    @property
    def _level_block(self) -> Block:
        """The block that sets the outcome's level: the intercept, or what stands in for it."""
        return min(self.blocks, key=lambda block: bool(block.numbers))

    def _numbers(self, block: Block, target: PredictorTarget) -> list[str]:
        """The block's numbers as text. As in brms, a monotonic one has a simplex of its own in each term."""
        texts = []
        for part in block.numbers:
            text = part.text
            if part.steps:
                simplex = self.draft.names.fresh("simo", target.prefix, block.stem.removeprefix("mo_"))
                self.draft.add_prior(f"simplex[{part.steps}]: {simplex}", "Dirichlet(1)", [simplex], "simo")
                text = text.replace("\0", simplex)
            texts.append(text)
        return texts


def _element(name: str, block: Block, varying: Factors) -> str:
    """The coefficient, with the factors `varying` at their own label and the others at their reference."""
    subscripts = [factor.text if factor.text in varying else factor.reference_text for factor in block.factors]
    return f"{name}[{', '.join(subscripts)}]" if subscripts else name


def _prior_keys(block: Block, name: str, target: PredictorTarget) -> tuple[list[str], str | None]:
    """The keys of `priors` that mean the block, and its class."""
    return [name, *target.keys(*_term_keys(block))], "b" if block.term and target.shares_keys else None


def _term_keys(block: Block) -> list[str]:
    """A term as it is written, and without any `C()`, `poly()` or `mo()`."""
    if not block.term:
        return ["Intercept"]
    bare = []
    for part in block.term:
        while isinstance(part, tree.Call) and call_name(part) in (*FACTOR_CALLS, "poly", "mo") and part.arguments:
            part = part.arguments[0]
        bare.append(part)
    return [":".join(map(to_text, parts)) for parts in (block.term, bare)]
