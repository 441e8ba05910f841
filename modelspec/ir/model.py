"""The frozen, resolved model."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from modelspec.ir.distributions import Distribution, expressions_of
from modelspec.ir.expressions import Data, Expr, Ref, nodes
from modelspec.ir.linked_effects import LinkedEffects
from modelspec.ir.time import Clock
from modelspec.ir.unknown_functions import UnknownFunction
from modelspec.ir.written import WrittenLine
from modelspec.messages import Finding, Span
from modelspec.syntax.tree import Spec
from modelspec.tables import Column, Label


@dataclass(frozen=True, eq=False)
class Axis:
    """A named dimension. `labels` is a vector of numbers or of text.

    "rows" run along an outcome, and "missing" over a column's gaps; the labels of both are row numbers in
    the user's table. "labels" come from the index `column`. "positions" count from 1, or have names as well.
    "points" are the fitted inputs of a function.
    """

    name: str
    kind: Literal["rows", "missing", "labels", "positions", "points"]
    labels: NDArray
    column: str | None = None

    @property
    def size(self) -> int:
        return len(self.labels)

    @property
    def positions_or_labels(self) -> NDArray:
        """The coordinates, but positions by their numbers even where they have names."""
        return np.arange(1, self.size + 1) if self.kind == "positions" else self.coordinates

    @property
    def coordinates(self) -> NDArray:
        """The labels, but rows that a weight repeats are numbered as in the expanded table."""
        repeats = self.kind in ("rows", "missing") and np.any(self.labels[1:] == self.labels[:-1])
        return np.arange(1, self.size + 1) if repeats else self.labels


@dataclass(frozen=True, eq=False)
class Values:
    """Data as float64, NaN where missing. With `levels`, the values are positions in them.

    A column taken once for each label of some axes has the column's name as `source`, and those axes as `dims`.
    An outcome that the spec computes from other columns has that `formula`.
    """

    name: str
    values: NDArray[np.float64]
    dims: tuple[str, ...]
    levels: tuple[Label, ...] | None = None
    source: str | None = None
    formula: Expr | None = None


@dataclass(frozen=True)
class Parameter:
    """An unknown. `lower`, `upper` and `ordered` restrict it further than its prior, with no normalising term.

    One that `imputes` a column holds that column's missing values, and has a flat prior of its own. One that
    `stands_for` a typical or a new group's effect has no fitted draws: it is the mean of its prior, or is drawn.
    One that `gives` linked effects holds their weights. A latent `series` is flat here: factors hold its lines.
    Such a one is `whole` if they are discrete.
    """

    name: str
    dims: tuple[str, ...]
    prior: Distribution
    span: Span
    lower: float = -math.inf
    upper: float = math.inf
    ordered: bool = False  # along the last axis
    hidden: bool = False  # not the user's name: never shown
    imputes: str | None = None
    stands_for: Literal["typical", "new"] | None = None
    gives: LinkedEffects | None = None
    series: bool = False
    whole: bool = False

    @property
    def expressions(self) -> list[Expr]:
        return expressions_of(self.prior)


@dataclass(frozen=True)
class Definition:
    """`value` broadcasts to `dims`. A `stored` one appears in the draws.

    One that `is_parameter` is a parameter to the user, and has been expressed through hidden ones.
    """

    name: str
    dims: tuple[str, ...]
    value: Expr
    span: Span
    stored: bool = False
    is_parameter: bool = False

    @property
    def expressions(self) -> list[Expr]:
        return [self.value]


@dataclass(frozen=True)
class Case:
    """One `~` line of an outcome, for the rows where `where` is 1. `where` is on data alone."""

    distribution: Distribution
    span: Span
    where: Expr | None = None


@dataclass(frozen=True, eq=False)
class Outcome:
    """The likelihood of one column, or of several that are stacked along a last axis.

    Missing values add nothing, unless the parameter `imputed` fills them. The cases are distributions of
    `transform(value)`, or of `value - first_category`. One that is not `observed` can only be simulated.
    In a compressed model, the data `counts` say how many times each row's log density is added.
    """

    name: str
    columns: tuple[str, ...]
    dims: tuple[str, ...]
    cases: tuple[Case, ...]
    observed: bool = True
    transform: str | None = None  # a key of `functions.links.LINKS`
    first_category: int = 0
    imputed: str | None = None
    counts: str | None = None

    @property
    def span(self) -> Span:
        return self.cases[0].span

    @property
    def expressions(self) -> list[Expr]:
        found = [expression for case in self.cases for expression in expressions_of(case.distribution)]
        return found + [case.where for case in self.cases if case.where is not None]


@dataclass(frozen=True)
class Factor:
    """Adds the log density of `value` under `distribution`: a `~` line on a definition, or a second prior.

    One with the name of a latent `series` is the prior of some of its elements.
    """

    value: Expr
    distribution: Distribution
    span: Span
    series: str | None = None

    @property
    def expressions(self) -> list[Expr]:
        return [self.value, *expressions_of(self.distribution)]


@dataclass(frozen=True)
class Expectation:
    """An `expect` line. `condition` is 1 where it is met."""

    condition: Expr
    span: Span


type Variable = Parameter | Definition | Outcome


@dataclass(frozen=True, eq=False)
class Inputs:
    """With the spec, enough to analyse the model again: the columns that were read, under the spec's names.

    `learnt` holds the means, knots and so on that were taken from them, each by its place in the spec's text.
    The `weights` repeat the rows of `weighted_axis`.
    `by_group` has what an `a[g]` line summarises, once for each label: by its text, and then by the line's indexes.
    """

    columns: Mapping[str, Column] = field(default_factory=dict)
    weights: str | None = None
    dropna: bool = False
    learnt: Mapping[str, NDArray[np.float64]] = field(default_factory=dict)
    weighted_axis: str | None = None
    by_group: Mapping[str, Mapping[str, NDArray[np.float64]]] = field(default_factory=dict)
    headers: tuple[str, ...] = ()  # of the whole table, which a new name in the spec must avoid


@dataclass(frozen=True, eq=False)
class Model:
    """`variables` come after those they use. `spec.source` is the text that the spans point into.
    The spec's tree is kept only to be printed: `lines` says how it was written.

    `spare` holds label columns that the spec doesn't name, for the check on groups left out.
    """

    spec: Spec
    axes: Mapping[str, Axis]
    data: Mapping[str, Values]
    variables: Mapping[str, Variable]
    factors: tuple[Factor, ...] = ()
    expectations: tuple[Expectation, ...] = ()
    notes: tuple[Finding, ...] = ()
    inputs: Inputs = Inputs()
    lines: tuple[WrittenLine, ...] = ()
    spare: Mapping[str, Values] = field(default_factory=dict)
    functions: Mapping[str, UnknownFunction] = field(default_factory=dict)  # those that have a prior
    clock: Clock | None = None

    @cached_property
    def parameters(self) -> list[Parameter]:
        return [variable for variable in self.variables.values() if isinstance(variable, Parameter)]

    @cached_property
    def definitions(self) -> list[Definition]:
        return [variable for variable in self.variables.values() if isinstance(variable, Definition)]

    @cached_property
    def outcomes(self) -> list[Outcome]:
        return [variable for variable in self.variables.values() if isinstance(variable, Outcome)]

    @cached_property
    def densities(self) -> list[Parameter | Outcome | Factor]:
        """The parts that add to the log density."""
        return [*self.parameters, *self.outcomes, *self.factors]

    @cached_property
    def owners(self) -> dict[str, Variable]:
        """The variable behind each name that a `Ref` can hold."""
        return {**self.variables, **{column: outcome for outcome in self.outcomes for column in outcome.columns}}

    def fresh_name(self, wanted: str) -> str:
        """`wanted`, or a name like it that nothing else has."""
        taken = {stored_name(name) for name in (*self.owners, *self.data, *self.axes)}
        while stored_name(wanted) in taken:
            wanted += "_"
        return wanted

    @cached_property
    def users_parameters(self) -> list[Parameter | Definition]:
        """The parameters as the user knows them, in the order of the text."""
        own: list[Parameter | Definition] = [parameter for parameter in self.parameters if not parameter.hidden]
        own += [definition for definition in self.definitions if definition.is_parameter]
        return sorted(own, key=lambda one: one.span.start)

    @cached_property
    def shown(self) -> list[Parameter | Definition]:
        """What a posterior reports: the user's parameters, then stored definitions."""
        derived = [definition for definition in self.definitions if definition.stored and not definition.is_parameter]
        return [*self.users_parameters, *sorted(derived, key=lambda one: one.span.start)]

    def dims_of(self, name: str) -> tuple[str, ...]:
        owner = self.owners.get(name)
        if owner is None:
            return self.data[name].dims
        joint = isinstance(owner, Outcome) and name != owner.name
        return owner.dims[:-1] if joint else owner.dims

    def shape(self, dims: Iterable[str]) -> tuple[int, ...]:
        return tuple(self.axes[dim].size for dim in dims)

    def row_axis(self, dims: Iterable[str]) -> str | None:
        return next((dim for dim in dims if self.axes[dim].kind == "rows"), None)

    def ancestors(self, *roots: Expr, through: tuple[type, ...] = (Definition,)) -> set[str]:
        """The names of the variables and data that `roots` read, following variables of the kinds `through`."""
        found: set[str] = set()
        followed: set[str] = set()
        pending = list(roots)
        while pending:
            for node in nodes(pending.pop()):
                if isinstance(node, Data | Ref):
                    found.add(node.name)
                if isinstance(node, Ref) and node.name not in followed:
                    followed.add(node.name)
                    owner = self.owners[node.name]
                    if isinstance(owner, through):
                        pending += self.prior_expressions(owner) if isinstance(owner, Parameter) else owner.expressions
        return found

    def prior_expressions(self, parameter: Parameter) -> list[Expr]:
        """The arguments of its prior, which for a latent series are in its factors."""
        if not parameter.series:
            return parameter.expressions
        own = [factor for factor in self.factors if factor.series == parameter.name]
        return [expression for factor in own for expression in expressions_of(factor.distribution)]

    def observed(self, outcome: Outcome) -> NDArray[np.float64]:
        """An outcome's values as given, in the shape of its `dims`."""
        columns = [self.data[column].values for column in outcome.columns]
        return columns[0] if len(columns) == 1 else np.stack(np.broadcast_arrays(*columns), axis=-1)

    def resolved(self, expression: Expr) -> Expr:
        """The formula behind a definition's name, unless the name also spreads it over more axes."""
        while isinstance(expression, Ref):
            owner = self.owners[expression.name]
            if not isinstance(owner, Definition) or owner.value.rank != expression.rank:
                break
            expression = owner.value
        return expression

    def variables_read(self, *roots: Expr) -> set[str]:
        """The parameters and outcome columns that `roots` read, leaving out columns that they read as given."""
        owners = [self.owners.get(name) for name in self.ancestors(*roots)]
        every = nodes(*roots, *(owner.value for owner in owners if isinstance(owner, Definition)))
        return {one.name for one in every if isinstance(one, Ref) and not isinstance(self.owners[one.name], Definition)}

    def is_known(self, expression: Expr, memo: dict[Expr, bool] | None = None) -> bool:
        """Whether the data alone settle `expression`. `memo` keeps the answer for each of its parts."""
        memo = {} if memo is None else memo
        for node in () if expression in memo else nodes(expression):
            own = not (isinstance(node, Ref) and node.name in self._unknown)
            memo[node] = own and all(memo[operand] for operand in node.operands)
        return memo[expression]

    @cached_property
    def _unknown(self) -> set[str]:
        unknown: set[str] = set()
        for variable in self.variables.values():
            if isinstance(variable, Outcome):
                unknown.update(variable.columns if variable.imputed or not variable.observed else ())
            elif isinstance(variable, Parameter) or any(
                isinstance(node, Ref) and node.name in unknown for node in nodes(variable.value)
            ):
                unknown.add(variable.name)
        return unknown

    def text(self, span: Span) -> str:
        """What the user wrote at `span`, on one line."""
        return " ".join(self.spec.source[span.start : span.end].split())


def stored_name(name: str) -> str:
    """A variable's name in PyMC, ArviZ and netCDF, which reserve a few names, `/` and `:`."""
    is_reserved = name in ("chain", "draw", "sample", "summary", ".")
    return name + "_" if is_reserved else name.replace("/", "∕").replace(":", "꞉")
