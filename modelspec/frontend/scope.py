"""One reading of a spec: its state, and the steps that every rule for an expression or a line shares."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from modelspec import ir
from modelspec.frontend.mistakes import Mistake, Mistakes
from modelspec.frontend.names.roles import Roles
from modelspec.frontend.shapes import Dim, Dims, NeedsIndex, Typed
from modelspec.frontend.state import Assumptions, Context, Draft, Given, Uses
from modelspec.frontend.timeline import Timeline
from modelspec.messages import Finding, Severity, Span
from modelspec.syntax import tree


@dataclass
class Scope(ABC):
    """The state of one reading. `frontend.state` describes its parts."""

    given: Given
    roles: Roles
    mistakes: Mistakes
    assumed: Assumptions = field(default_factory=Assumptions)
    context: Context = field(default_factory=Context)
    draft: Draft = field(default_factory=Draft)
    uses: Uses = field(default_factory=Uses)
    symbols: dict[str, Typed] = field(default_factory=dict)  # what each name read so far stands for
    timeline: Timeline | None = None

    @abstractmethod
    def read(self, node: tree.Expr) -> Typed:
        """Read an expression that may hold labels."""

    def number(self, node: tree.Expr) -> Typed:
        """Read an expression that must hold numbers."""
        typed = self.read(node)
        if typed.levels is None:
            return typed
        first = typed.levels[0] if typed.levels else ""
        name = typed.text[1:-1]
        message = f"{typed.text} holds labels, such as {first!r}, so it can't be used as a number."
        fix = f'Use it as an index, `a[{name}]` with `a[{name}] ~ ...`, or compare it: `({name} == "{first}")`.'
        if column := self.given.columns.get(typed.column or ""):
            message = " ".join([message, *column.notes])
        raise Mistake("labels-as-number", message, node.span, fix)

    @contextmanager
    def setting(self, **changes: Any) -> Iterator[None]:
        """Read inside the block with these fields of the context changed. Another `grouping` has no `cells`."""
        outer = self.context
        if "grouping" in changes:
            changes.setdefault("cells", None)
        self.context = replace(outer, **changes)
        try:
            yield
        finally:
            self.context = outer

    def keys(self, dims: Dims) -> tuple[str, ...]:
        """Names for `dims` to go by until the model is assembled."""
        for dim in dims:
            if dim.key not in self.draft.dims:
                self.draft.dims[dim.key] = dim
                self.draft.axes[dim.key] = dim.axis or ir.Axis(dim.key, "positions", np.broadcast_to(0, dim.size))
        return tuple(dim.key for dim in dims)

    def value(self, typed: Typed) -> NDArray[np.float64]:
        """The value of an expression on data alone."""
        return np.broadcast_to(self.evaluate(typed.expr), typed.shape)

    def evaluate(self, expression: ir.Expr) -> NDArray[np.float64]:
        if isinstance(expression, ir.Const):
            return expression.value
        evaluator = ir.Evaluator(self.model)
        evaluator.values = self.draft.computed
        return evaluator(expression)[0]

    def learn(self, statistic: str, node: tree.Expr, compute: Callable[[], ArrayLike]) -> ir.Const:
        """A statistic of `node`, as a constant of the model. That of a saved fit is not computed again."""
        key = self.learnt_key(statistic, node)
        constant = ir.const(self.given.learnt[key] if key in self.given.learnt else compute())
        self.draft.learnt[key] = constant.value
        return constant

    def learnt_key(self, statistic: str, node: tree.Expr) -> str:
        return f"{statistic} of {node.span.start}:{node.span.end}"  # part of the saved format

    def columns_in(self, *roots: ir.Expr) -> set[str]:
        """The columns that expressions read, directly or through definitions. Outcomes may be still to come."""
        names, pending = set[str](), list(roots)
        while pending:
            found = {node.name for node in ir.nodes(pending.pop()) if isinstance(node, ir.Data | ir.Ref)} - names
            names |= found
            pending += [one.value for name in found if isinstance(one := self.draft.variables.get(name), ir.Definition)]
        return names & self.draft.data.keys()

    @property
    def model(self) -> ir.Model:
        """The model so far."""
        clock = self.timeline.clock if self.timeline else None
        return ir.Model(self.given.spec, self.draft.axes, self.draft.data, self.draft.variables, clock=clock)

    def declare(self, name: str, dims: Dims) -> Typed:
        """Make `name` an unknown."""
        self.symbols[name] = Typed(ir.Ref(name, rank=len(dims)), dims, known=False)
        return self.symbols[name]

    @contextmanager
    def collecting(self, span: Span | None = None) -> Iterator[None]:
        """Record a mistake raised inside, and carry on after the block."""
        with self.mistakes.collecting(span):
            try:
                yield
            except NeedsIndex as mistake:
                raise self._without_index(mistake) from None
            except RecursionError:
                raise Mistake("too-deep", "This is nested too deeply.", span, "Split it into definitions.") from None

    def _without_index(self, mistake: NeedsIndex) -> Mistake:
        """Name the labelled variable that stands bare, looking through definitions that have no index."""
        node, bare = mistake.labelled.node, None
        while node is not None and (found := self._bare_name(node, mistake.axis)):
            bare, line = found, self.roles.definitions.get(found.id)
            node = line.value if line and not line.target.subscripts else None
        column = mistake.axis.column
        if bare is None or not self.roles.lines(bare.id):
            message = f"{mistake.labelled.text} has one value for each label of `{column}`, and here it meets the rows."
            return Mistake("needs-index", message, mistake.labelled.span, f"Give it its index, `[{column}]`.")
        message = (
            f"`{bare.id}` has one value for each label of `{column}` (line {self.roles.lines(bare.id)[0].span.line}), "
            "so it needs its index here."
        )
        return Mistake("needs-index", message, bare.span, f"Write `{bare.id}[{column}]`.")

    def _bare_name(self, node: tree.Expr, axis: ir.Axis) -> tree.Name | None:
        indexed = {id(one.base) for one in tree.walk(node) if isinstance(one, tree.Index)}
        for one in tree.walk(node):
            symbol = self.symbols.get(one.id) if isinstance(one, tree.Name) and id(one) not in indexed else None
            if symbol and isinstance(one, tree.Name) and any(dim.axis is axis for dim in symbol.dims):
                return one
        return None

    def whole_number(self, node: tree.Expr, what: str, least: int = 1) -> int:
        typed = self.number(node)
        value = float(self.value(typed)) if typed.known and not typed.dims else np.nan
        if not (value >= least and value.is_integer()):
            found = (
                f"{value:g}" if np.isfinite(value) else typed.describe() if typed.known else "not known from the data"
            )
            message = f"{what} must be a whole number, {least} or more, but {typed.text} is {found}."
            raise Mistake("not-a-size", message, node.span, "Use a number, or a single value from the data.")
        return int(value)

    def shaped(self, node: tree.Expr, shape: tuple[int, ...]) -> Typed:
        """Read `node` where a value of `shape` belongs: an undeclared parameter takes that size."""
        if isinstance(node, tree.Name) and node.id in self.draft.sized_by_use:
            now = self.symbols[node.id].shape
            if shape and now != shape and (not now or (len(now) == len(shape) and np.all(np.less_equal(now, shape)))):
                self.assumed = self.assumed.with_size(node.id, shape)
                dims = tuple(map(Dim, shape))
                return Typed(ir.Ref(node.id, rank=len(dims)), dims, known=False, node=node)
        return self.number(node)

    def fresh_name(self, wanted: str) -> str:
        """`wanted`, or a name like it that nothing else has."""
        name = ir.stored_name(wanted)
        while (
            self.roles.is_variable(name)
            or name in self.draft.variables
            or name in self.draft.axes
            or name in self.roles.gaps
        ):
            name += "_"
        return name

    def note(self, code: str, message: str, span: Span | None = None, severity: Severity = "note") -> None:
        self.draft.notes.append(Finding(code, severity, message, span.line if span else None))
