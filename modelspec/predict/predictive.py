"""A posterior carried over to new rows and labels, and run forwards in blocks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.inference.posterior import Posterior
from modelspec.ir import Pooled
from modelspec.ir.facts.new_points import is_extension
from modelspec.messages import DataError, Problem, listing
from modelspec.native import bulk
from modelspec.predict.other_rows import Rebound
from modelspec.predict.other_rows.new_elements import REFIT, extended
from modelspec.process import MOST_THREADS, usable_cores
from modelspec.simulate.blocks import check_cells, in_blocks, widest
from modelspec.simulate.errors import CannotSimulate
from modelspec.simulate.forward import Forward, shown_name
from modelspec.simulate.gaps import joint_line
from modelspec.stats.random_streams import generator

type Task = Callable[[Forward], Pooled]
type Rows = slice

ROW_BLOCK_CELLS = 2**18  # small enough to stay in cache
PROCESS_BLOCK_CELLS = 2**22  # each block of new points factorises a Gaussian process's matrix again for each draw
MOST_ROWS_UNMERGED = 1000  # so few take a tenth of a second, and each row's summary is then that of its own draws


@dataclass(frozen=True, eq=False)
class SomeDraws:
    """Draws of a model's parameters that are not a whole posterior: some of one, or the prior's."""

    model: ir.Model
    pooled: Pooled
    chains_and_draws: tuple[int, int]
    seed: int


class DrawsByRow(ABC):
    """Draws on the rows of `model`, to be had a block of rows at a time."""

    model: ir.Model
    rebound: Rebound
    chains_and_draws: tuple[int, int]
    draws: int

    @abstractmethod
    def run(self, task: Task, axis: str | None = None, rows: Rows | None = None, draws: int | None = None) -> Pooled:
        """`task` on some `rows` of `axis` or on all, for the first `draws` or for all."""

    @abstractmethod
    def is_tied(self, axis: str) -> bool:
        """Whether the rows along `axis` must all be worked out together."""

    def merged(self, axis: str | None) -> tuple["DrawsByRow", Rows | NDArray[np.intp]]:
        """The draws with one row standing for all that are like it, where that is worthwhile, and each row's place."""
        return self, slice(None)

    @property
    def block_cells(self) -> int:
        """Draws times rows in one block."""
        return ROW_BLOCK_CELLS

    def each_block[T](self, axis: str | None, task: Task, use: Callable[[Rows, Pooled], T]) -> list[T]:
        """`use(rows, what task gave for them)` for each block of rows, on several threads."""
        return list(self.blocks(axis, task, use))

    def blocks[T](self, axis: str | None, task: Task, use: Callable[[Rows, Pooled], T]) -> Iterator[T]:
        """As `each_block`, one at a time and in order."""
        size = self.model.axes[axis].size if axis else 1
        step = max(1, self.block_cells // self.draws)

        def block(rows: Rows | None) -> T:
            with bulk.job_of(size * self.draws):
                return use(rows or slice(0, size), self.run(task, axis, rows))

        if axis is None or self.is_tied(axis) or size <= 2 * step:
            yield block(None)
            return
        from modelspec.engine.blas import one_blas_thread  # it loads SciPy's BLAS, which a short table can do without

        blocks = [slice(start, min(start + step, size)) for start in range(0, size, step)]
        np.empty(12 * ROW_BLOCK_CELLS)  # once glibc has freed this much, it stops unmapping each block's memory
        with one_blas_thread(), ThreadPoolExecutor(min(MOST_THREADS, usable_cores())) as pool:  # blocks fill the cores
            yield block(blocks[0])
            yield from pool.map(block, blocks[1:])


class Predictive(DrawsByRow):
    """The draws of `model`, which is on the rows that were asked about.

    Each block of rows has its own random stream, so the draws don't depend on what is asked of them.
    """

    def __init__(self, posterior: Posterior | SomeDraws, rebound: Rebound, seed: int | None) -> None:
        if seed is None:
            seed = _mixed_with_data(posterior.seed, rebound)
        self.rebound, self.model, self.seed = rebound, rebound.model, seed
        self.chains_and_draws = posterior.chains_and_draws
        self.draws = self.chains_and_draws[0] * self.chains_and_draws[1]
        fitted, changed = posterior.pooled, rebound.moved | rebound.grown
        kept = [one for one in self.model.parameters if changed.isdisjoint(one.dims) and not one.stands_for]
        self.values = {one.name: fitted[one.name] for one in kept}
        redrawn = [
            one for one in self.model.parameters if one.name in rebound.needs.variables.keys() - self.values.keys()
        ]
        with self._explaining():
            for parameter in redrawn:
                self._check_can_draw(parameter)
                if rebound.moved.isdisjoint(parameter.dims) and not parameter.stands_for:
                    forward = Forward(self.model, self.values, self.draws, generator(seed, "new groups"), rebound.held)
                    self.values[parameter.name] = extended(forward, parameter, fitted[parameter.name])

    def get(self, names: Sequence[str]) -> Pooled:
        """All the draws of some variables, for all the rows."""
        check_cells(self.model, names, self.draws, "Ask about fewer rows, or use `predict(...).summary()`.")
        return self.run(lambda forward: forward.get(names))

    def parameters(self) -> Pooled:
        """The draws of every parameter; NaN for one that would be drawn afresh, and that nothing needs."""
        model, needs = self.model, self.rebound.needs
        used = {*needs.variables, *(outcome.imputed for outcome in model.outcomes if outcome.name in needs.with_gaps)}
        values, fresh = {}, []
        for parameter in model.parameters:
            values[parameter.name] = np.broadcast_to(np.nan, (self.draws, *model.shape(parameter.dims)))
            if parameter.name in used and parameter.name not in self.values:
                fresh.append(parameter.name)
        values |= self.values
        if fresh:
            values |= self.run(lambda forward: forward.get(fresh))
        return values

    def run(self, task: Task, axis: str | None = None, rows: Rows | None = None, draws: int | None = None) -> Pooled:
        model, values = self.model, self.values
        if axis is not None and rows is not None:
            index = np.arange(rows.start, rows.stop)
            values = ir.take_draws(model, axis, index, values | self._shared)
            model = ir.take_rows(model, axis, index)
        rng = generator(self.seed, f"prediction {axis} {rows.start if rows else 0}")
        width = widest(model, self.rebound.needs.variables.keys() - values.keys())
        with self._explaining():
            return in_blocks(
                {name: value[:draws] for name, value in values.items()},
                draws or self.draws,
                width,
                lambda block, count: task(Forward(model, block, count, rng, self.rebound.held)),
            )

    def evaluator(self, names: list[str]) -> ir.Evaluator:
        """With all that `names` need drawn, for all the rows and draws at once."""
        forward = Forward(self.model, self.values, self.draws, generator(self.seed, "prediction"), self.rebound.held)
        with self._explaining():
            forward.prepare(names)
        return forward.evaluator

    def is_tied(self, axis: str) -> bool:
        return axis in self.rebound.tied

    def merged(self, axis: str | None) -> tuple[DrawsByRow, Rows | NDArray[np.intp]]:
        size = self.model.axes[axis].size if axis else 1
        alike = self.rebound.alike_rows(axis) if axis and size > MOST_ROWS_UNMERGED else None
        if axis is None or alike is None or len(alike) > size / 2:
            return super().merged(axis)
        fewer = copy(self)
        fewer.model = ir.take_rows(self.model, axis, alike.example)
        return fewer, alike.of_row

    @property
    def block_cells(self) -> int:
        has_process = any(map(is_extension, ir.nodes(*self.rebound.needs.expressions)))
        return PROCESS_BLOCK_CELLS if has_process else ROW_BLOCK_CELLS

    @cached_property
    def _shared(self) -> Pooled:
        """The definitions that all blocks read alike."""
        model, needed = self.model, self.rebound.needs.variables
        alike = set(self.values) - {one.name for one in model.parameters if model.row_axis(one.dims) or one.imputes}
        alike |= {name for name, one in model.data.items() if not model.row_axis(one.dims)}
        read: set[str] = set()
        for one in (one for one in model.variables.values() if one.name in needed):
            inputs = {node.name for node in ir.nodes(*one.expressions) if isinstance(node, ir.Ref | ir.Data)}
            if isinstance(one, ir.Definition) and not model.row_axis(one.dims) and inputs <= alike:
                alike.add(one.name)
            elif one.name not in self.values:
                read |= inputs
        names = [one.name for one in model.definitions if one.name in read & alike]
        width = widest(model, alike & needed.keys())
        return in_blocks(self.values, self.draws, width, lambda block, _: _variables(ir.Evaluator(model, block), names))

    def _check_can_draw(self, parameter: ir.Parameter) -> None:
        model, name = self.model, shown_name(self.model, parameter)
        if not all(model.shape(parameter.dims)) or joint_line(model, parameter):
            return
        for factor in model.factors:
            if parameter.name in model.ancestors(factor.value):
                what = f"the missing values of `{parameter.imputes}`" if parameter.imputes else f"`{name}`"
                raise CannotSimulate(f"this line bears on {what} together with other values", factor.span)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except CannotSimulate as error:
            raise error.as_mistake(self.model, REFIT) from None
        except ValueError as error:
            changed = sorted(self.rebound.grown | self.rebound.moved)
            if "broadcast" not in str(error) or not changed:
                raise
            names = listing([f"`{self.model.axes[axis].column or axis}`" for axis in changed], last="or")
            message = f"The model has a vector with one value for each fitted {names}, and so none for a new one."
            raise DataError(Problem("coupled", message, fix=REFIT)) from None


def _mixed_with_data(seed: int, rebound: Rebound) -> int:
    """A seed with which a call can be repeated, while other data get other noise."""
    checksum = 0
    for name in sorted(rebound.needs.data):
        checksum = crc32(rebound.model.data[name].values.tobytes(), checksum)
    return seed * 2**32 + checksum


def _variables(evaluator: ir.Evaluator, names: list[str]) -> Pooled:
    return {name: evaluator.variable(name) for name in names}
