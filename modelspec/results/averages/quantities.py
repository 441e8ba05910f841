"""What is averaged in each row: an expression, or the expected values of outcomes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from modelspec import ir
from modelspec.frontend import analyse_query
from modelspec.functions.operations import STEPS, Array
from modelspec.functions.ranges import BINARY
from modelspec.ir.facts.angles import circle_of
from modelspec.ir.facts.generating import generating_expressions
from modelspec.ir.labels import label_of
from modelspec.messages import Problem, SpecError, names
from modelspec.predict.on_rows import with_causes_apart
from modelspec.predict.other_rows import upstream_columns
from modelspec.results.questions.gaps import keeping_gaps
from modelspec.results.questions.given_table import holding_outcomes
from modelspec.results.questions.wording import learnt_remarks
from modelspec.simulate.forward import Forward
from modelspec.simulate.moments import category_chances, category_labels
from modelspec.simulate.outcomes import outcome_mean
from modelspec.tables import Label, Table

type Moment = Callable[[ir.Outcome, ir.Evaluator], ir.Pooled]


@dataclass(frozen=True, eq=False)
class Quantities:
    """The variables `names` of `model`. An outcome stands for its mean, or if it is `categorical` for its chances."""

    model: ir.Model
    names: tuple[str, ...]
    text: str
    categorical: frozenset[str] = frozenset()
    notes: tuple[str, ...] = ()

    @property
    def outcomes(self) -> list[str]:
        return [name for name in self.names if isinstance(self.model.owners[name], ir.Outcome)]

    def axis(self, model: ir.Model) -> str | None:
        """Their rows, in the model as fitted or on other rows."""
        axes = {model.row_axis(model.dims_of(name)) for name in self.names}
        if len(axes) > 1:
            fix = f'Name one, as in `of="{self.names[0]}"`.'
            raise _refusal(f"The outcomes {names(self.names)} don't have the same rows.", fix)
        return axes.pop()

    def labels(self) -> tuple[list[str], list[tuple[Label, ...]]]:
        """What tells a row's elements apart, and the labels of each."""
        each = {name: self._labels(name) for name in self.names}
        if len(each) == 1:
            return each[self.names[0]]
        found = [f"{name}[{', '.join(map(str, cell))}]" if cell else name for name in each for cell in each[name][1]]
        return ["outcome"], [(label,) for label in found]

    def _labels(self, name: str) -> tuple[list[str], list[tuple[Label, ...]]]:
        model, owner = self.model, self.model.owners[name]
        axes = [model.axes[dim] for dim in model.dims_of(name) if model.axes[dim].kind != "rows"]
        labels = {axis.name: axis.labels.tolist() for axis in axes}
        if name in self.categorical and isinstance(owner, ir.Outcome):
            labels[name] = category_labels(model, owner)
        return list(labels), list(product(*labels.values()))

    def values(self, forward: Forward, moment: Moment = outcome_mean) -> Array:
        """(draws or 1, rows, elements). An outcome that isn't categorical gives its `moment`."""
        parts = [self._values(forward, name, moment) for name in self.names]
        if len(parts) == 1:
            return parts[0]
        return np.concatenate([np.broadcast_to(part, (forward.draws, *part.shape[1:])) for part in parts], axis=-1)

    def _values(self, forward: Forward, name: str, moment: Moment) -> Array:
        model, owner = forward.model, forward.model.owners[name]
        if isinstance(owner, ir.Outcome):
            forward.prepare(node.name for node in ir.nodes(*generating_expressions(owner)) if isinstance(node, ir.Ref))
            if name in self.categorical:
                values = np.stack(category_chances(owner, forward.evaluator), axis=-1)
            else:
                values = moment(owner, forward.evaluator)[name]
        else:
            values = forward.get([name])[name]
        dims = model.dims_of(name)
        axis = model.row_axis(dims)
        values = np.moveaxis(values, dims.index(axis) + 1, 1) if axis else values[:, None]
        return values.reshape(*values.shape[:2], -1)


def final_outcomes(model: ir.Model) -> list[str]:
    """The columns of the outcomes that no other line reads."""
    upstream = upstream_columns(with_causes_apart(model, None))
    return [column for outcome in model.outcomes for column in outcome.columns if column not in upstream]


def expected_outcomes(model: ir.Model, columns: list[str], fix: str) -> Quantities:
    """Their means, or the chances of their categories. `fix` is the advice for one that has neither."""
    if not columns:
        raise _refusal("The model has no outcome.", fix)
    columns, categorical = sorted(columns, key=lambda column: model.owners[column].span.start), set()
    for column in columns:
        outcome = model.owners[column]
        assert isinstance(outcome, ir.Outcome)
        if not all(ir.families_of(case.distribution) for case in outcome.cases):
            raise _refusal(f"`{column}` has a `custom` density, which gives no expected value.", fix)
        if column in ir.circles_of(model):
            raise _refusal(f"`{column}` is an angle, so a mean over rows would depend on where the circle is cut.", fix)
        if category_labels(model, outcome):
            categorical.add(column)
        is_binary = ir.families_of(outcome.cases[0].distribution)[0].record.support == BINARY
    kind = "probability of" if categorical == set(columns) else "expected"
    text = f"{kind} {' and '.join(columns)}"
    if len(columns) == 1 and is_binary and column in model.data:
        text = f"probability that {column} = {label_of(model.data[column].levels, 1)}"
    return Quantities(model, tuple(columns), text, frozenset(categorical))


def quantities_of(model: ir.Model, text: str | None, table: Table | None) -> Quantities:
    """What the user's `of` means, on the rows of `table`."""
    fix = 'Say what to average, as in `of="mu"`, or for an angle `of="cos(y)"`.'
    if text is None:
        return expected_outcomes(model, final_outcomes(model), fix)
    name = text.strip().strip("`")
    for outcome in model.outcomes:
        if name in outcome.columns:
            expected = expected_outcomes(model, [name], fix)
            is_ordinal = ir.families_of(outcome.cases[0].distribution)[0].record.is_ordinal
            if is_ordinal and (name not in model.data or model.data[name].levels is None):
                return replace(expected, categorical=frozenset(), text=f"expected {name}")
            return expected
    query = analyse_query(model, text, table)
    text, value = " ".join(text.split()), query.model.variables[query.name].expressions[0]
    if query.across:
        raise _refusal(f"`{text}` runs over the rows already.", "Give what one row has, or use `estimate`.")
    tests = [node for node in ir.nodes(value) if isinstance(node, ir.Apply) and node.operation in STEPS]
    if any(circle_of(query.model, part) for part in (value, *(side for test in tests for side in test.operands))):
        message = f"`{text}` reads an angle as a plain number, so its mean would depend on where the circle is cut."
        raise _refusal(message, "Average its sine and its cosine.")
    asked = query.model if table is None else holding_outcomes(query, table)
    asked = keeping_gaps(asked, [*query.derived, query.name], asked.variables_read(value) & asked.data.keys())
    notes = learnt_remarks({summary.text: summary.value for summary in query.learnt})
    return Quantities(asked, (query.name,), text, notes=tuple(notes))


def _refusal(message: str, fix: str) -> SpecError:
    return SpecError(Problem("cannot-average", message, fix=fix))
