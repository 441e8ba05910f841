"""Terms as coefficients: which labels are references, and which terms are aliased."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse

from modelspec.formulas.draft import SpecDraft
from modelspec.formulas.terms import Term, term_text
from modelspec.formulas.variables import Labels, Numbers, read_variable
from modelspec.frontend.mistakes import Mistake
from modelspec.functions.operations import Array
from modelspec.messages import listing
from modelspec.syntax import tree

MOST_COEFFICIENTS = 5000  # the test for aliasing takes their square in memory

# A column is aliased if those before it explain all but this share of its sum of squares. The ridge lets the
# factorisation pass such a column, and both are well above rounding error.
UNEXPLAINED, RIDGE = 1e-9, 1e-13

type Factors = frozenset[str]  # by their text


@dataclass(frozen=True, eq=False)
class Block:
    """One coefficient for each combination of the `factors`' labels, times the product of the `numbers`.

    A combination is fixed at 0 if the factors that are not at their reference all lie in one of the sets `spanned`,
    since earlier blocks then stand for it. That is treatment coding, as in R. The intercept has no `term`.
    """

    term: Term
    stem: str
    numbers: tuple[Numbers, ...]
    factors: tuple[Labels, ...]
    spanned: tuple[Factors, ...]

    @property
    def product(self) -> frozenset[str]:
        """What identifies the product of the numbers."""
        return frozenset(part.text for part in self.numbers)

    @property
    def factor_set(self) -> Factors:
        return frozenset(factor.text for factor in self.factors)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(factor.levels) for factor in self.factors)

    @property
    def text(self) -> str:
        return term_text(self.term) if self.term else "the intercept"

    @cached_property
    def is_free(self) -> NDArray[np.bool_]:
        """For each combination of labels, whether it has a coefficient of its own."""
        is_free = np.ones(self.shape, bool)
        for spanned in self.spanned:
            is_free[tuple(slice(None) if part.text in spanned else part.reference for part in self.factors)] = False
        return is_free

    @cached_property
    def cells(self) -> NDArray[np.intp]:
        """Each row's combination of labels, as a flat position."""
        return np.asarray(np.ravel_multi_index([factor.codes for factor in self.factors], self.shape))

    def values(self, rows: int) -> Array:
        return math.prod((part.values for part in self.numbers), start=np.ones(rows))

    def is_zero_at(self, varying: Factors) -> bool:
        """Whether all its coefficients are fixed where only the factors `varying` are off their reference."""
        return any(varying <= spanned for spanned in self.spanned)


def blocks_of(draft: SpecDraft, terms: Sequence[Term], has_intercept: bool) -> list[Block]:
    """A block for each term, or several where a part has several columns."""
    variables: dict[tree.Expr, Sequence[Labels | Numbers]] = {}
    blocks = [Block((), "Intercept", (), (), ())] if has_intercept else []
    earlier: dict[frozenset[str], list[Factors]] = {frozenset(): [frozenset()]} if has_intercept else {}
    count = 0
    for term in terms:
        variables |= {part: read_variable(draft, part) for part in term if part not in variables}
        for parts in product(*(variables[part] for part in term)):
            numbers = tuple(part for part in parts if isinstance(part, Numbers))
            factors = tuple(part for part in parts if isinstance(part, Labels))
            own = frozenset(factor.text for factor in factors)
            before = earlier.setdefault(frozenset(part.text for part in numbers), [])
            spanned = _largest([own & other for other in before])
            before.append(own)
            blocks.append(Block(term, "_".join(part.stem for part in parts), numbers, factors, spanned))
            count += math.prod(blocks[-1].shape)
            _check_block(blocks[-1], count)
    return blocks


def _largest(sets: list[Factors]) -> tuple[Factors, ...]:
    distinct = dict.fromkeys(sets)
    return tuple(candidate for candidate in distinct if not any(candidate < other for other in distinct))


def _check_block(block: Block, count: int) -> None:
    if count > MOST_COEFFICIENTS:
        message = f"With {block.text} there are {count:,} coefficients, and the limit is {MOST_COEFFICIENTS:,}."
        raise Mistake("too-large", message, block.term[0].span, "For a column with many labels, write `(1 | g)`.")
    if len(block.factor_set) < len(block.factors) or block.is_zero_at(block.factor_set):
        raise aliased(block, "it repeats a column of labels")


def aliased(block: Block, reason: str) -> Mistake:
    message = f"The term {block.text} is aliased: {reason}, so the data can't give it an effect of its own."
    return Mistake("aliased-term", message, block.term[0].span, "Leave it out, or leave out what it repeats.")


def check_aliasing(blocks: Sequence[Block], columns: Sequence[Array]) -> None:
    """Refuse the first block that those before it explain. `columns` span what the blocks' own numbers do."""
    if not blocks:
        return
    matrices = [_matrix(block, values) for block, values in zip(blocks, columns, strict=True)]
    design = sparse.hstack(matrices, format="csc")
    owners = [(block, cell) for block in blocks for cell in np.argwhere(block.is_free)]
    if design.nnz > 0.25 * math.prod(design.shape):  # where a dense product is the quicker
        design = design.toarray()
    gram = sparse.csc_array(design.T @ design).toarray()
    lengths = np.sqrt(gram.diagonal())
    if len(empty := np.flatnonzero(lengths == 0)):
        block, cell = owners[empty[0]]
        raise aliased(block, f"no row has {_cell_text(block, cell)}" if block.factors else "it is 0 in every row")
    gram /= np.outer(lengths, lengths)
    factor, failed_at = linalg.lapack.dpotrf(gram + RIDGE * np.eye(len(gram)), lower=True)
    explained = factor.diagonal() ** 2 < UNEXPLAINED
    if failed_at:
        explained[failed_at - 1 :] = True
    if explained.any():
        first = int(explained.argmax())
        weights = linalg.cho_solve((factor[:first, :first], True), gram[:first, first])
        sources = dict.fromkeys(owners[at][0].text for at in np.flatnonzero(abs(weights) > 1e-4))
        block = owners[first][0]
        sources.pop(block.text, None)
        if block.factors and len(unseen := np.setdiff1d(np.arange(block.is_free.size), block.cells)):
            raise aliased(block, f"no row has {_cell_text(block, np.array(np.unravel_index(unseen[0], block.shape)))}")
        raise aliased(block, f"it follows from {listing(list(sources)) or 'its own other columns'}")


def _matrix(block: Block, values: Array) -> sparse.csc_array:
    """The block's columns, for its free coefficients. Their size is dropped, so that squares can't overflow."""
    cells = np.broadcast_to(block.cells, values.shape)
    entries = values / (abs(values).max() or 1), (np.arange(len(values)), cells)
    return sparse.csc_array(entries, (len(values), block.is_free.size))[:, np.flatnonzero(block.is_free)]


def _cell_text(block: Block, cell: NDArray[np.intp]) -> str:
    parts = [f"`{factor.stem}` {factor.levels[at]}" for factor, at in zip(block.factors, cell, strict=True)]
    return " with ".join(parts) + (" and a value other than 0" if block.numbers else "")
