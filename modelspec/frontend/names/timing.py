"""What a spec says of time: its clock, its lags, its latent series and its starts. It is read off the tree.

The spec is then put in one spelling. A LaTeX `u_t` becomes `u[t]`, and columns and definitions lose their `[t]`.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from modelspec import distributions
from modelspec.frontend.mistakes import Mistakes
from modelspec.frontend.names.equations import gather_equations
from modelspec.frontend.names.headers import exact_header, find_header
from modelspec.frontend.names.literal_lags import LiteralLags
from modelspec.frontend.names.time_subscripts import FIRST, is_fixed_time, offsets_in
from modelspec.messages import Problem, Span, SpecError
from modelspec.syntax import to_text, tree
from modelspec.tables import Table

type Line = tree.Tilde | tree.Assign

# Functions whose value is not per row, though their argument is.
_OVER_ROWS = ("mean", "sd", "var", "median", "sum", "prod", "min", "max", "length", "colMeans", "colSums")


@dataclass(frozen=True)
class Start:
    """A `line` that takes the place of the general one at some `times`. Its left side is the general line's."""

    line: Line
    times: tree.Expr


@dataclass(frozen=True)
class Timing:
    """`units` are the columns within which a lag of a per-row value looks back.

    `lagged` has the names that are read at an earlier time, and `series` the latent ones with their general lines.
    """

    clock: str
    by_position: bool
    units: tuple[str, ...]
    lagged: frozenset[str]
    lagged_rows: frozenset[str]  # those of them that are columns or definitions
    series: Mapping[str, tree.Tilde]
    starts: Mapping[str, list[Start]]
    lengths: tuple[str, ...]  # the single values of the data that say how long lags are

    def place_in(self, subscripts: tuple[tree.Expr, ...]) -> int | None:
        """Which subscript is the clock, a lag or a window."""
        return _clock_place(subscripts, self.clock)

    def lags_of(self, node: tree.Node) -> tuple[float, ...]:
        """How many steps back a lag reads, or the two ends of a window do. Empty for any other node."""
        if not isinstance(node, tree.Index) or (place := self.place_in(node.subscripts)) is None:
            return ()
        if not isinstance(node.base, tree.Name) or node.base.id not in self.lagged:
            return ()
        lags = tuple(offset.back for offset in offsets_in(node.subscripts[place]))
        return () if lags == (0,) else lags

    def is_fixed(self, node: tree.Index) -> bool:
        """Whether it reads a series at a time that is written out, as `level[first]` does."""
        return _base_name(node) in self.series and self.place_in(node.subscripts) is None

    def starts_of(self, names: Iterable[str]) -> list[Start]:
        return [start for name in names for start in self.starts.get(name, ())]

    def start_of(self, name: str, span: Span) -> Start | None:
        """The start that the line of `name` at `span` is, if it is one."""
        return next((start for start in self.starts.get(name, ()) if start.line.span == span), None)


def find_timing(spec: tree.Spec, table: Table) -> tuple[tree.Spec, Timing | None]:
    """The spec in one spelling, and its timing. A spec with no lag is left as it is.

    The language's first edition had no time, and `x[k - 1]` was a position there.
    """
    if spec.edition == 1:
        return spec, None
    literal, lengths = _with_literal_lags(_with_units_apart(spec, table), table)
    names = _Names(literal, table)
    _check_left_sides(names)
    lags = list(names.lags())
    if not lags:
        return spec, None
    clock, first_lag = lags[0]
    for other, node in lags:
        if other != clock:
            message = f"`{to_text(node)}` counts time in `{other}`, but `{to_text(first_lag)}` counts it in `{clock}`."
            raise SpecError(Problem("two-clocks", message, node.span, "Use one clock in a model."), spec.source)
    lagged = frozenset(_base_name(node) for _, node in lags)
    spec = _with_latex_times(literal, table, clock, [node for _, node in lags])
    names = _Names(spec, table)
    on_rows = [node for _, node in lags if _base_name(node) in names.definitions or names.is_column(_base_name(node))]
    units = _row_units(spec, names, clock, on_rows)
    series = _series(names, clock, lagged)
    spec, starts = _Respelling(names, clock, units, lagged, series).of(spec)
    general = {
        name: line
        for line in spec.statements
        if isinstance(line, tree.Tilde)
        for name in series.intersection(_targets(line))
        if all(start.line is not line for start in starts.get(name, ()))
    }
    by_position = not names.is_column(clock)
    lagged_rows = frozenset(map(_base_name, on_rows))
    return spec, Timing(clock, by_position, units, lagged, lagged_rows, general, starts, lengths)


def _with_units_apart(spec: tree.Spec, table: Table) -> tree.Spec:
    """LaTeX's `y_{it-1}` as `y_{i,t-1}`. Otherwise `it` would be a clock that runs through all the units."""
    if "_{" not in spec.source:
        return spec
    variables = {name for line in spec.statements if not isinstance(line, tree.Expect) for name in _targets(line)}

    def change(node: Any) -> Any:
        match node:
            case tree.Index(_, (tree.Operation((tree.Name(both) as name, *terms)) as lag,)) if (
                len(both) == 2 and both[1] == "t" and both not in variables and not find_header(table, both)
            ):
                unit, clock = (replace(name, id=letter) for letter in both)
                return replace(node, subscripts=(unit, replace(lag, operands=(clock, *terms))))
        return _changed(node, change)

    return replace(spec, statements=tuple(map(change, spec.statements)))


def _with_literal_lags(spec: tree.Spec, table: Table) -> tuple[tree.Spec, tuple[str, ...]]:
    """The spec with a number for the length of each lag, and the names in the data that gave those."""
    indexes = [node for line in spec.statements for node in tree.walk(line) if isinstance(node, tree.Index)]
    if not any(isinstance(part, tree.Operation | tree.Slice) for index in indexes for part in index.subscripts):
        return spec, ()
    names = _Names(spec, table)
    definitions = {name: line.value for name, line in names.definitions.items() if len(names.lines[name]) == 1}
    lags = LiteralLags(table, definitions, frozenset(names.lines), names.is_series)

    def change(node: Any) -> Any:
        node = _changed(node, change)
        if isinstance(node, tree.Index):
            return replace(node, subscripts=tuple(lags.subscript(_base_name(node), part) for part in node.subscripts))
        return node

    literal = replace(spec, statements=tuple(map(change, spec.statements)))
    return literal, tuple(sorted(lags.data_read))


def _check_left_sides(names: "_Names") -> None:
    """Books often write `x[t + 1]` on the left, and `x[t]` on the right."""
    for name, lines in names.lines.items():
        for line in lines:
            for subscript in line.target.subscripts:
                if offset := next((own for own in offsets_in(subscript) if own.back and own.name != FIRST), None):
                    message = f"A line is for the present time, `{offset.name}`, or for a start."
                    fix = (
                        f"Shift every time in the line alike: `{name}[{offset.name}]` on the left, "
                        f"and `{name}[{offset.name} - 1]` for the step before."
                    )
                    raise SpecError(Problem("bad-lag", message, line.target.span, fix), names.spec.source)


def _clock_place(subscripts: tuple[tree.Expr, ...], clock: str) -> int | None:
    for place, subscript in enumerate(subscripts):
        if any(offset.name == clock for offset in offsets_in(subscript)):
            return place
    return None


def _base_name(node: tree.Index) -> str:
    return node.base.id if isinstance(node.base, tree.Name) else ""


def _targets(line: Line) -> list[str]:
    return [name.id for name in line.target.names]


def _is_definition(line: Line) -> bool:
    """quap writes definitions with `~`."""
    if isinstance(line, tree.Assign):
        return True
    if not isinstance(line.value, tree.Call):
        return True
    function = line.value.function.id
    return function in ("exp", "log", "inv_logit", "ifelse") and not distributions.is_distribution(function)


class _Names:
    """A first look at what the spec's names are, which is all that can be had before its times are known."""

    def __init__(self, spec: tree.Spec, table: Table) -> None:
        self.spec, self.table = spec, table
        self.lines: dict[str, list[Line]] = {}
        for line in gather_equations(spec.statements, Mistakes(spec.source))[0]:  # a state is one definition
            for name in () if isinstance(line, tree.Expect) else _targets(line):
                assert not isinstance(line, tree.Expect)
                self.lines.setdefault(name, []).append(line)
        self.general = {
            name: [line for line in lines if not any(map(is_fixed_time, line.target.subscripts))]
            for name, lines in self.lines.items()
        }
        self.definitions = {
            name: line for name, lines in self.general.items() for line in lines if _is_definition(line)
        }

    def is_column(self, name: str) -> bool:
        return self._header(name) is not None

    def _header(self, name: str) -> str | None:
        return exact_header(self.table, name) if name in self.lines else find_header(self.table, name, self.lines)

    def _length(self, name: str) -> int | None:
        header = self._header(name)
        shape = self.table.column(header, may_be_infinite=True).values.shape if header else ()
        return shape[0] if shape and (shape[0] > 1 or name in self.lines) else None

    def lags(self) -> Iterator[tuple[str, tree.Index]]:
        """Each lag or window, with its clock. A read of the future counts where it could not be a position."""
        candidates = []
        for line in self.spec.statements:
            for node in tree.walk(line):
                if isinstance(node, tree.Index) and isinstance(node.base, tree.Name):
                    for offsets in map(offsets_in, node.subscripts):
                        if any(offset.back for offset in offsets) and self.is_series(node.base.id, offsets[0].name):
                            candidates.append((offsets[0].name, max(offset.back for offset in offsets), node))
        clocks = {clock for clock, back, _ in candidates if back > 0}
        for clock, back, node in candidates:
            if clock in clocks or not self._is_position(_base_name(node), clock, back):
                yield clock, node

    def _is_position(self, name: str, index: str, back: float) -> bool:
        """Whether `name[index + k]` stays within the rows, as it does for an index that counts from 0."""
        header, length = self._header(index), self._length(index)
        if header is None or length is None or not (self.is_column(name) or name in self.definitions):
            return False
        return not (self.table.column(header).values - back > length).any()

    def is_series(self, name: str, clock: str) -> bool:
        """Whether `name` runs along the times of `clock`, and so is no vector of positions."""
        length = self._length(clock)
        if clock in self.lines or clock == FIRST or (self.is_column(clock) and length is None):
            return False
        if any(tree.Name(clock) in line.target.subscripts for line in self.lines.get(name, ())):
            return True
        if any(other.startswith(f"{name}_") and other.endswith(f"_{clock}") for other in self.lines):
            return name not in self.lines or not self.general[name]  # LaTeX
        if self.is_column(name):
            return self._length(name) is not None and length in (None, self._length(name))
        if name in self.definitions:
            return self._is_per_row(tree.Name(name), clock, set())
        return length is None and any(tree.Name("i") in line.target.subscripts for line in self.lines.get(name, ()))

    def _is_per_row(self, node: tree.Expr, clock: str, seen: set[str]) -> bool:
        parts: tuple[tree.Expr, ...] = ()
        match node:
            case tree.Name(name) if name in self.definitions and name not in seen:
                seen.add(name)
                target = self.definitions[name].target
                if target.declaration or any(subscript != tree.Name("i") for subscript in target.subscripts):
                    return tree.Name(clock) in target.subscripts
                parts = (self.definitions[name].value,)
            case tree.Name(name):
                length = self._length(name)
                return name == clock or (length is not None and self._length(clock) in (None, length))
            case tree.Index(base, subscripts):
                is_whole = subscripts[0] in (tree.Name("i"), tree.Slice(None, None))
                parts = (base, *subscripts) if is_whole else subscripts
            case tree.Slice(first, last):
                parts = tuple(filter(None, (first, last)))
            case tree.Call(function, arguments) if function.id in _OVER_ROWS and len(arguments) == 1:
                indexes = [part for part in tree.walk(node) if isinstance(part, tree.Index)]
                return any(_clock_place(index.subscripts, clock) is not None for index in indexes)
            case tree.Call(_, parts) | tree.Operation(parts) | tree.Applied(_, _, parts):
                pass
            case tree.Unary(_, operand):
                parts = (operand,)
        return any(self._is_per_row(part, clock, seen) for part in parts)

    def read_by(self, name: str) -> list[tree.Node]:
        """The nodes on the right of `name`'s lines, and of the definitions that they use."""
        found: list[tree.Node] = []
        pending, seen = [name], {name}
        while pending:
            for line in self.lines[pending.pop()]:
                nodes = list(tree.walk(line.value))
                used = {node.id for node in nodes if isinstance(node, tree.Name)} & self.definitions.keys()
                found += nodes
                pending += used - seen
                seen |= used
        return found


def _row_units(spec: tree.Spec, names: _Names, clock: str, lags: list[tree.Index]) -> tuple[str, ...]:
    """The columns beside the clock in the lags of per-row values, which must all name the same ones."""
    found: dict[frozenset[str], tree.Index] = {}
    for node in lags:
        others = [subscript for subscript in node.subscripts if isinstance(subscript, tree.Name)]
        for unit in others:
            if not names.is_column(unit.id):
                message = f"`{unit.id}` says whose past `{to_text(node)}` is, but it is not in the data."
                fix = f"Name the column of units, as in `{_base_name(node)}[subject, {clock} - 1]`."
                raise SpecError(Problem("unknown-name", message, unit.span, fix), spec.source)
        if others:
            found.setdefault(frozenset(unit.id for unit in others), node)
    if len(found) > 1:
        first, second, *_ = found.values()
        message = f"`{to_text(first)}` and `{to_text(second)}` look back within different units."
        raise SpecError(Problem("two-clocks", message, second.span, "Give every lag the same units."), spec.source)
    return tuple(sorted(next(iter(found), ())))


def _series(names: _Names, clock: str, lagged: frozenset[str]) -> set[str]:
    """The unobserved variables along the clock that have a start, or whose priors read the past or another series."""
    used = {node.id for name in names.lines for node in names.read_by(name) if isinstance(node, tree.Name)}
    reads = {
        name: names.read_by(name)
        for name, lines in names.general.items()
        if name in used and name not in names.definitions and not names.is_column(name)
        if any(tree.Name(clock) in line.target.subscripts for line in lines)
    }
    series = {name for name in reads if len(names.general[name]) < len(names.lines[name])}
    for name, nodes in reads.items():
        for node in nodes:
            if isinstance(node, tree.Index) and _base_name(node) in lagged:
                offsets = [offset for subscript in node.subscripts for offset in offsets_in(subscript)]
                if any(offset.name == clock and offset.back for offset in offsets):
                    series.add(name)
    while more := {name for name in reads.keys() - series if any(tree.Name(own) in reads[name] for own in series)}:
        series |= more
    return series


def _changed(node: Any, change: Callable[[Any], Any]) -> Any:
    """`node` with `change` applied to each node directly below it, but not to the name of a function or a link."""
    parts = {}
    for part in fields(node):
        value = getattr(node, part.name)
        if isinstance(value, tuple) and part.name != "names":
            parts[part.name] = tuple(change(item) if isinstance(item, tree.Node) else item for item in value)
        elif isinstance(value, tree.Node) and part.name not in ("function", "wrapper"):
            parts[part.name] = change(value)
    return replace(node, **parts)


def _with_latex_times(spec: tree.Spec, table: Table, clock: str, lags: list[tree.Index]) -> tree.Spec:
    """`u_year`, `u_id_year` and `u_1860` with subscripts, where `u` is a series or a column."""
    names = _Names(spec, table)
    units = {subscript.id for node in lags for subscript in node.subscripts if isinstance(subscript, tree.Name)}
    timed = {_base_name(node) for node in lags}
    factors = {
        operand.id
        for line in spec.statements
        for node in tree.walk(line)
        if isinstance(node, tree.Operation) and "*" in node.operators and tree.Name(clock) in tree.walk(node)
        for operand in node.operands
        if isinstance(operand, tree.Name) and not any(isinstance(part, tree.Index) for part in tree.walk(node))
    }

    def split(name: tree.Name) -> tuple[str, list[str]]:
        stem, _, time = name.id.rpartition("_")
        if time.endswith(clock) and time.removesuffix(clock) in units:  # `y_{it}`
            return stem, [time.removesuffix(clock), clock]
        words = [time]
        while unit := next((unit for unit in sorted(units) if stem.endswith(f"_{unit}")), None):
            stem, words = stem.removesuffix(f"_{unit}"), [unit, *words]
        return stem, words

    for name, lines in names.lines.items():
        stem, words = split(tree.Name(name))
        if words[-1] == clock and stem and stem not in names.lines and name not in factors:
            is_latex = "\\" in spec.source[lines[0].span.start : lines[0].span.end]
            reads = {node.id for node in names.read_by(name) if isinstance(node, tree.Name)}
            reads_time = clock in reads or any(read.endswith(f"_{clock}") for read in reads)
            if name in names.definitions or reads_time or (is_latex and len(clock) == 1):
                timed.add(stem)

    def subscripted(name: tree.Name) -> tuple[tree.Name, tuple[tree.Expr, ...]] | None:
        stem, words = split(name)
        is_start = words[-1] == FIRST or words[-1].isdecimal()
        if names.is_column(name.id) or name.id in factors.intersection(names.lines) or not stem:
            return None
        if words[-1] == clock and (stem in timed or names.is_column(stem)):
            pass
        elif not (is_start and stem in timed and not any(line.target.subscripts for line in names.lines.get(stem, ()))):
            return None
        elif names.is_column(stem) and f"{stem}_{clock}" not in names.lines and name.id in names.lines:
            return None  # a coefficient, such as `x_1`
        parts = (tree.Number(float(word)) if word.isdecimal() else tree.Name(word) for word in words)
        return replace(name, id=stem), tuple(replace(part, span=name.span) for part in parts)

    def change(node: Any) -> Any:
        match node:
            case tree.Index(tree.Name() as name, subscripts) if found := subscripted(name):
                return tree.Index(found[0], (*map(change, subscripts), *found[1]), span=node.span)
            case tree.Name() if found := subscripted(node):
                return tree.Index(*found, span=node.span)
            case tree.Target((name,), subscripts) if found := subscripted(name):
                return replace(node, names=(found[0],), subscripts=(*subscripts, *found[1]))
        return _changed(node, change)

    return replace(spec, statements=tuple(map(change, spec.statements)))


class _Respelling:
    """Takes `[t]` and `[id, t]` off what is per row, and sets the starts apart."""

    def __init__(
        self, names: _Names, clock: str, units: tuple[str, ...], lagged: frozenset[str], series: set[str]
    ) -> None:
        self.names, self.clock, self.units, self.lagged, self.series = names, clock, units, lagged, series
        self.used = {node.id for name in names.lines for node in names.read_by(name) if isinstance(node, tree.Name)}
        self.starts: dict[str, list[Start]] = {}

    def of(self, spec: tree.Spec) -> tuple[tree.Spec, dict[str, list[Start]]]:
        statements = [new for line in spec.statements for new in self._lines(line)]
        return replace(spec, statements=tuple(statements)), self.starts

    def _is_per_row(self, name: str) -> bool:
        """An unobserved name that nothing reads is an outcome to be simulated."""
        return name in self.names.definitions or self.names.is_column(name) or name not in self.used

    def _without_time(self, subscripts: tuple[tree.Expr, ...]) -> tuple[tree.Expr, ...]:
        """What is left picks among a row's own values."""
        return tuple(part for part in subscripts if not isinstance(part, tree.Name) or part.id in self.names.lines)

    def _expression(self, node: Any) -> Any:
        node = _changed(node, self._expression)
        if not isinstance(node, tree.Index) or tree.Name(self.clock) not in node.subscripts:
            return node
        if not self._is_per_row(name := _base_name(node)) or not name:
            return node
        if name not in self.lagged and not self.names.is_series(name, self.clock):
            return node  # a table, of which each time picks an entry
        rest = self._without_time(node.subscripts)
        return replace(node, subscripts=(tree.Slice(None, None), *rest)) if rest else node.base

    def _lines(self, line: tree.Statement) -> list[tree.Statement]:
        line = _changed(line, lambda part: part if isinstance(part, tree.Target) else self._expression(part))
        if isinstance(line, tree.Expect):
            return [line]
        assert isinstance(line, tree.Tilde | tree.Assign)
        target, name = line.target, line.target.names[0].id
        place = _clock_place(target.subscripts, self.clock)
        times = [subscript for subscript in target.subscripts if is_fixed_time(subscript)]
        if times and place is None and self._has_starts(name):
            return self._start(line, times[-1])
        if place is not None and self._is_per_row(name):
            return [replace(line, target=replace(target, subscripts=self._without_time(target.subscripts)))]
        return [line]

    def _has_starts(self, name: str) -> bool:
        general = self.names.general[name]
        if not general:
            return False
        is_timed = any(tree.Name(self.clock) in line.target.subscripts for line in general)
        return is_timed or name in self.lagged or self.names.is_column(name)

    def _start(self, line: Line, times: tree.Expr) -> list[tree.Statement]:
        """The random start of a definition is a parameter of its own, `x_first`."""
        target, lines = line.target, list[tree.Statement]()
        is_only_defined = all(map(_is_definition, self.names.general[target.names[0].id]))
        if isinstance(line, tree.Tilde) and not _is_definition(line) and is_only_defined:
            suffix = "_".join(filter(str.isalnum, to_text(times).replace('"', " ").replace("-", " ").split()))
            own = replace(target.names[0], id=f"{target.names[0].id}_{suffix}")
            units = tuple(subscript for subscript in target.subscripts if subscript is not times)
            lines.append(replace(line, target=replace(target, names=(own,), subscripts=units)))
            value = tree.Index(own, units, span=own.span) if units else own
            line = tree.Assign(replace(target, wrapper=None), value, span=line.span)
        elif _is_definition(line):
            line = tree.Assign(target, line.value, getattr(line, "operator", "="), span=line.span)
        subscripts: tuple[tree.Expr, ...] = ()
        if target.names[0].id in self.series:
            subscripts = self.names.general[target.names[0].id][0].target.subscripts
        line = replace(line, target=replace(line.target, subscripts=subscripts))
        for name in target.names:
            self.starts.setdefault(name.id, []).append(Start(line, times))
        return [*lines, line]
