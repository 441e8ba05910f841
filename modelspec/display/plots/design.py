"""The rows on which a curve is worked out: one predictor runs, and the others follow it or are held."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.checks.subsets import thinned
from modelspec.display.plots.canvas import groups_note, inapplicable, label
from modelspec.display.plots.columns import PlottedColumn, Response, responses
from modelspec.display.plots.new_groups import weighted_runs
from modelspec.display.plots.related_columns import Relation, is_settled_by, relations
from modelspec.display.plots.request import Sample
from modelspec.display.plots.sweeps import Members, Sweep
from modelspec.ir.facts.generating import generating_expressions
from modelspec.ir.facts.ties import ties_of
from modelspec.messages import DataError, listing
from modelspec.predict import Groups, SomeDraws, draws_on_rows
from modelspec.simulate.blocks import count_draws
from modelspec.stats.random_streams import generator
from modelspec.tables import Column, Table

POINTS = 80
GROUPS_AT_ONCE = 64  # 5 million values in an array
LINE_DRAWS = 250  # a thin line is only a mean, and this leaves 6% of a posterior sd in it


@dataclass(frozen=True, eq=False)
class GroupLines:
    """The mean of each of some groups of `column`, as (group, x). It is NaN beyond the group's own data."""

    column: str
    means: NDArray
    is_cut: bool


@dataclass(frozen=True, eq=False)
class Design:
    """What the panels share. Columns that are `following` others vary with them, and the rest are held.

    Effects with a hierarchy are as `groups` says, unless they are indexed by the columns that are `kept`.
    """

    sample: Sample
    response: Response
    x: PlottedColumn
    splits: tuple[PlottedColumn, ...]  # into panels and colours
    groups: Groups
    seed: int

    @cached_property
    def others(self) -> dict[str, PlottedColumn]:
        return {name: column for name, column in self.response.predictors.items() if name != self.x.name}

    @cached_property
    def following(self) -> dict[str, Relation]:
        found = relations(self.response.predictors[self.x.name], self.others)
        return {name: relation for name, relation in found.items() if name not in self.split_names}

    @property
    def split_names(self) -> set[str]:
        return {split.name for split in self.splits}

    @cached_property
    def kept(self) -> set[str]:
        """What the plot runs along or is split by, and the labels that those settle: a chick's diet."""
        return {self.x.name, *self.following, *(name for split in self.splits for name in self._settled_by(split))}

    def _settled_by(self, labels: PlottedColumn) -> set[str]:
        return {labels.name, *(name for name, other in self.others.items() if is_settled_by(labels, other))}

    @cached_property
    def group_columns(self) -> list[str]:
        """The columns whose effects are typical, or are averaged over."""
        return [name for name in self.response.replaced_columns(self.kept) if name in self.others]

    @cached_property
    def line_column(self) -> PlottedColumn | None:
        """The groups to draw as thin lines: the finest within which `x` varies."""
        if self.response.categories and not self.response.is_ordinal:
            return None
        columns = [self.others[name] for name in self.group_columns]
        columns = [column for column in columns if len(column.distinct) < len(column.values)]
        columns = [column for column in columns if not is_settled_by(column, self.x)]
        return max(columns, key=lambda column: len(column.distinct), default=None)

    @cached_property
    def nested(self) -> dict[str, PlottedColumn]:
        """For an index with no hierarchy, the labels in the plot that it lies within: a chick's diet."""
        indexes = {axis.column for axis in self.response.model.axes.values()} - self.kept - set(self.group_columns)
        shown = [column for column in (*self.splits, self.x) if column.is_label]
        return {
            name: outer
            for name, inner in self.others.items()
            for outer in shown
            if name in indexes and is_settled_by(inner, outer)
        }

    @cached_property
    def values(self) -> dict[str, NDArray]:
        """The draws, with each nested effect at the mean of those that share its outer label."""
        model, values = self.response.model, dict(self.sample.values)
        for parameter in model.parameters:
            for place, dim in enumerate(parameter.dims, start=1):
                name = model.axes[dim].column
                if name not in self.nested or parameter.name not in values:
                    continue
                outer = self.nested[name].values
                positions = ir.known_value(model, ir.Lookup(dim, ir.Data(name, rank=1), name, rank=1))
                effects = np.moveaxis(values[parameter.name], place, 0).copy()
                for code in self.nested[name].distinct:
                    members = np.unique(positions[(outer == code) & ~np.isnan(positions)]).astype(np.intp)
                    effects[members] = effects[members].mean(axis=0)
                values[parameter.name] = np.moveaxis(effects, 0, place)
        return values

    @property
    def notes(self) -> list[str]:
        following = [label(name, 24) for name, relation in self.following.items() if self.x.name in relation.sources]
        if self.groups == "typical":
            groups = [groups_note("typical", [*self.group_columns, *self.nested])]
        else:
            groups = [groups_note(self.groups, self.group_columns), groups_note("typical", list(self.nested))]
        return [f"with {listing(following, 3)} following {label(self.x.name, 24)}" if following else "", *groups]

    def sweep(self, rows: NDArray, panel: NDArray) -> Sweep:
        """The curve for `rows`, which are among those of its `panel`."""
        response, x = self.response, self.x
        grid = np.unique(x.values[rows]) if x.is_label else np.linspace(x.distinct[0], x.distinct[-1], POINTS)
        if x.is_label and len(grid) == rows.sum() and not self._has_gaps(rows):
            # Each label has one row, so nothing need be held.
            index, held = np.flatnonzero(rows)[np.argsort(x.values[rows])], {}
        else:
            index, held = np.full(len(grid), _middle_row(response, panel)), self._held(rows, panel)
        columns = {name: column.values[index] for name, column in response.predictors.items()} | {x.name: grid}
        columns |= {name: np.full(len(grid), value) for name, value in held.items()}
        for name, outer in self.nested.items():
            if outer is x:
                columns[name] = np.array([self.others[name].typical(rows & (x.values == at)) for at in grid])
        alone = np.ones((1, len(grid)))
        typical = next(self._members(index, columns, "typical", self.kept, alone))
        direct = _read_directly(typical.response)
        unread = {name for name in self.group_columns if name not in direct or _is_tied(response, name)}
        held = {name: value for name, value in held.items() if name not in unread and name not in self.nested}
        texts = {name: self.others[name].text(value) for name, value in held.items() if name not in self.split_names}
        if response.trials is not None and np.ptp(response.trials) and not np.ptp(response.trials[index]):
            texts[response.trials_name] = f"{response.trials[index[0]]:g}"
        matches = [self.others[name].values == value for name, value in held.items() if self.others[name].is_label]
        alike = np.logical_and.reduce([rows, *matches])

        members: Callable[[], Iterable[Members]]
        if self.groups == "typical" or not self.group_columns:
            members = partial(iter, [typical])
        elif self.groups == "new":
            members = partial(self._members, index, columns, "new", self.kept, alone)
        else:
            labels, weights = self._fitted_groups(alike if alike.any() else rows, grid)
            members = partial(self._fitted_members, index, columns, labels, weights)
        return Sweep(rows, grid, members, texts, alike, index, columns)

    def lines(self, sweep: Sweep, most: int) -> GroupLines | None:
        """Up to `most` of the groups that have rows like the sweep's, each with its own effects and columns."""
        column = self.line_column
        rows = sweep.alike & ~np.isnan(column.values) if column else np.zeros(1, bool)
        if column is None or not most or not rows.any():
            return None
        every = np.unique(column.values[rows])
        labels = np.sort(generator(self.seed, "plot lines").permutation(every)[:most])
        own_rows = [rows & (column.values == value) for value in labels]
        settled = self._settled_by(column) - self.following.keys() - self.nested.keys()
        own = {name: np.array([self.others[name].typical(group) for group in own_rows]) for name in settled}
        columns = {name: np.tile(values, len(labels)) for name, values in sweep.columns.items()}
        columns |= {name: np.repeat(values, len(sweep.x)) for name, values in own.items()}
        weights = np.ones((len(labels), len(sweep.x)))
        members = next(self._members(sweep.index, columns, "typical", self.kept | settled, weights, LINE_DRAWS))
        means = members.means()[""]
        circle = ir.circles_of(self.response.model).get(self.response.name)
        means = circle.mean(means, axis=0) if circle else means.mean(axis=0)
        lower, upper = np.array([[self.x.values[group].min(), self.x.values[group].max()] for group in own_rows]).T
        is_within = (sweep.x >= lower[:, None]) & (sweep.x <= upper[:, None])
        return GroupLines(column.name, np.where(is_within, means, np.nan), len(labels) < len(every))

    def _fitted_groups(self, rows: NDArray, grid: NDArray) -> tuple[NDArray, NDArray]:
        """Each combination of groups among `rows`, and its share of them at each `x`.

        Along a label of the groups themselves, such as a chick's diet, each group counts only under its own.
        """
        columns = [self.others[name] for name in self.group_columns]
        rows = rows & ~np.isnan(sum(column.values for column in columns))
        stacked = np.column_stack([column.values[rows] for column in columns])
        labels, which = np.unique(stacked, axis=0, return_inverse=True)
        counts = np.zeros((len(labels), len(grid)))
        if self.x.is_label and any(is_settled_by(column, self.x) for column in columns):
            np.add.at(counts, (which, np.searchsorted(grid, self.x.values[rows])), 1)
        else:
            counts += np.bincount(which)[:, None]
        return labels, counts / counts.sum(axis=0)

    def _fitted_members(
        self, index: NDArray, columns: dict[str, NDArray], labels: NDArray, weights: NDArray
    ) -> Iterator[Members]:
        for start in range(0, len(labels), GROUPS_AT_ONCE):
            block = slice(start, start + GROUPS_AT_ONCE)
            own = dict(zip(self.group_columns, np.repeat(labels[block], len(index), axis=0).T, strict=True))
            yield from self._members(index, columns | own, "typical", {*self.kept, *own}, weights[block])

    def _has_gaps(self, rows: NDArray) -> bool:
        return any(np.isnan(other.values[rows]).any() for other in self.others.values())

    def _held(self, rows: NDArray, panel: NDArray) -> dict[str, float]:
        """The typical value of each column. A group that is held has its own values of the columns of groups.

        The curves of a panel share these values, so that they differ only by their colour and what goes with it.
        """
        model, held = self.response.model, {}
        for name, other in self.others.items():
            if name not in self.following:
                is_own = any(is_settled_by(split, other) or is_settled_by(other, split) for split in self.splits)
                held[name] = other.typical(rows if is_own or name in self.split_names else panel)
        for table in model.data.values():
            indexes = {model.axes[dim].column or "" for dim in table.dims}
            if (
                table.source in held
                and table.name in self.response.reads
                and indexes <= held.keys() - set(self.group_columns)
            ):
                own = np.logical_and.reduce([self.others[name].values == held[name] for name in indexes])
                held[table.source] = self.others[table.source].typical(own)
        return held

    def _members(
        self,
        index: NDArray,
        columns: dict[str, NDArray],
        groups: Groups,
        kept: set[str],
        weights: NDArray,
        most_draws: int | None = None,
    ) -> Iterator[Members]:
        """The model on a copy of the fitted rows `index` for each row of `weights`, with `columns` in their place.

        New groups take several runs, and others one.
        """
        response, index = self.response, np.resize(index, weights.size)
        columns = {name: np.resize(values, weights.size) for name, values in columns.items()}
        for name, relation in self.following.items():
            columns[name] = relation.compute(*(columns[source] for source in relation.sources))
        predicted = set(response.outcome.columns) - response.reads
        given = {
            name: replace(values, formula=None)  # a computed outcome is varied as it stands
            for name, values in response.model.data.items()
            if values.dims == (response.axis,) and name not in predicted
        }
        table = Table(
            (name, Column(name, columns.get(name, values.values[index]), values.levels))
            for name, values in given.items()
        )
        model = replace(response.model, data={**response.model.data, **given}, inputs=ir.Inputs())
        values = thinned(self.values, most_draws) if most_draws else self.values
        draws = SomeDraws(model, values, (1, count_draws(values) if most_draws else self.sample.draws), self.seed)
        try:
            predictive = draws_on_rows(draws, [response.name], table, groups=groups, kept=kept, seed=self.seed)
            (swept,) = responses(predictive.model, [response.outcome], response.name)
            runs = weighted_runs(predictive, swept) if groups == "new" else [(predictive.evaluator([swept.name]), 1.0)]
            for evaluator, weight in runs:
                yield Members(swept, evaluator, weight * weights)
        except DataError as error:
            reason = error.problems[0].message
            raise inapplicable(f"The model has no curve along `{self.x.name}`. {reason}", "Try another `x`.") from None


def _middle_row(response: Response, rows: NDArray) -> int:
    """One of `rows` with the median number of trials."""
    candidates = np.flatnonzero(rows)
    if response.trials is not None and response.trials.ndim:
        candidates = candidates[np.argsort(response.trials[candidates])]
    return int(candidates[len(candidates) // 2])


def _read_directly(response: Response) -> set[str]:
    return response.model.ancestors(*generating_expressions(response.outcome))


def _is_tied(response: Response, column: str) -> bool:
    """Effects whose labels are tied together are still looked up, though all are at the centre."""
    return any(response.model.axes[axis].column == column for axis in ties_of(response.model).in_fit)
