"""The priors that have a `?`, and the model in which each `?` is a number that can be changed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from modelspec import distributions, ir
from modelspec.distributions.families.real import NORMAL
from modelspec.distributions.records import Argument
from modelspec.frontend import analyse
from modelspec.frontend.names.roles import links_effects, wrapper_of
from modelspec.messages import Problem, Span, SpecError
from modelspec.syntax import tree
from modelspec.tables import Table

type Numbers = dict[str, float]  # by the name of the hole

# No range of values can settle how evenly a prior on matrices or shares spreads.
CONVENTIONAL_FOR_STRUCTURES = 2.0  # LKJCorr and Dirichlet


@dataclass(frozen=True)
class OpenArgument:
    span: Span
    argument: Argument
    conventional: float | None

    @property
    def name(self) -> str:
        """That of the data which stands for it. No spec can use such a name."""
        return f"?`{self.span.start}"


@dataclass(frozen=True, eq=False)
class OpenPrior:
    """One line with a `?`. It is the prior of the `parameters`, which the user knows as `name`."""

    name: str
    span: Span
    holes: tuple[OpenArgument, ...]
    distribution: ir.Plain
    parameters: tuple[ir.Parameter, ...]

    @property
    def family(self) -> distributions.Family:
        return distributions.FAMILIES[self.distribution.family]

    @property
    def free(self) -> list[OpenArgument]:
        return [hole for hole in self.holes if hole.conventional is None]

    def is_among(self, names: set[str]) -> bool:
        return any(parameter.name in names for parameter in self.parameters)


def with_placeholders(
    spec: tree.Spec, table: Table, weights: str | None, dropna: bool
) -> tuple[ir.Model, list[OpenPrior]]:
    found = {line.span: (line, own) for line in spec.statements if (own := _holes_of(line, spec.source))}
    holes = {hole.span: hole for _, some in found.values() for hole in some}
    start = {name: value for _, some in found.values() for name, value in _valid_values(some)}
    statements = tuple(_replaced(line, holes) if line.span in found else line for line in spec.statements)
    if not found:
        return ir.Model(spec, {}, {}, {}), []
    model = analyse(replace(spec, statements=statements), table.with_values(start), weights=weights, dropna=dropna)
    return model, [_open_prior(model, line, some) for line, some in found.values()]


def filled(source: str, priors: list[OpenPrior], numbers: Numbers) -> str:
    for hole in sorted((hole for prior in priors for hole in prior.holes), key=lambda one: -one.span.start):
        text = np.format_float_positional(numbers[hole.name] + 0.0, precision=12, fractional=False, trim="-")
        source = source[: hole.span.start] + text + source[hole.span.end :]
    return source


def _misplaced(span: Span, source: str, why: str = "a whole argument of a parameter's prior") -> SpecError:
    fix = "Write a number here. Or make it a parameter, with a prior such as `s ~ Exponential(?)`."
    return SpecError(Problem("misplaced-hole", f"A `?` can only stand for {why}.", span, fix), source)


def _holes_of(line: tree.Statement, source: str) -> tuple[OpenArgument, ...]:
    spans = [node.span for node in tree.walk(line) if isinstance(node, tree.Hole)]
    if not spans:
        return ()
    if isinstance(line, tree.Tilde) and isinstance(line.value, tree.Call) and links_effects(line.value):
        return (_sd_of_linked_effects(line.value, spans, source),)
    if not (isinstance(line, tree.Tilde) and isinstance(line.value, tree.Call)) or wrapper_of(line.value):
        raise _misplaced(spans[0], source)
    binding = distributions.bind(line.value)
    if isinstance(binding, Problem):
        raise SpecError(replace(binding, span=binding.span or line.span), source)
    family, holes = binding.family, []
    for argument, value in zip(binding.form.arguments, binding.values, strict=True):
        if isinstance(value, tree.Hole):
            structured = CONVENTIONAL_FOR_STRUCTURES if family.support.structure else None
            holes.append(OpenArgument(value.span, argument, structured or argument.conventional))
    if others := [span for span in spans if span not in {hole.span for hole in holes}]:
        raise _misplaced(others[0], source)
    if family.support.whole or (family.rank and not family.support.structure):
        raise _misplaced(spans[0], source, f"an argument of a plain, continuous prior, which {family.name} is not")
    return tuple(holes)


def _sd_of_linked_effects(prior: tree.Call, spans: list[Span], source: str) -> OpenArgument:
    """It is that of their weights, which are Normal."""
    named = [keyword.value for keyword in prior.keywords if keyword.name in ("sd", "sigma")]
    if [node.span for node in named or prior.arguments[-1:] if isinstance(node, tree.Hole)] != spans:
        raise _misplaced(spans[0], source, f"the whole sd of {prior.function.id}")
    return OpenArgument(spans[0], NORMAL.arguments[1], None)


def _valid_values(holes: tuple[OpenArgument, ...]) -> Iterator[tuple[str, float]]:
    """Values that analysis accepts: a mean above its mode and its sd, and bounds in order."""
    usual = {"lower": -1e100, "upper": 1e100, "mean": 0.5, "mode": 1e-100, "sd": 1e-100, "var": 1e-100}
    for hole in holes:
        within = hole.argument.range
        above_mode = hole.argument.name == "mean" and within.lower == 0 and within.upper > 1
        value = 1e10 if above_mode else usual.get(hole.argument.name, 0.5 if within.upper == 1 else 3.0)
        yield hole.name, hole.conventional or value


def _replaced(node: Any, holes: Mapping[Span, OpenArgument]) -> Any:
    if isinstance(node, tree.Hole):
        return tree.Name(holes[node.span].name, span=node.span)
    if isinstance(node, tuple):
        return tuple(_replaced(one, holes) for one in node)
    if isinstance(node, tree.Tilde | tree.Call | tree.Keyword):
        return replace(node, **{part.name: _replaced(getattr(node, part.name), holes) for part in fields(node)})
    return node


def _open_prior(model: ir.Model, line: tree.Statement, holes: tuple[OpenArgument, ...]) -> OpenPrior:
    assert isinstance(line, tree.Tilde)
    name = holes[0].name
    own = [one for one in model.parameters if name in model.ancestors(*one.expressions, through=())]
    stated = [one.prior for one in own]
    for factor in [one for one in model.factors if one.span == line.span]:  # ordered single values
        read = model.ancestors(factor.value)
        own += [one for one in model.parameters if one.name in read and one.ordered and one.hidden]
        stated.append(factor.distribution)
    if not own:
        raise _misplaced(holes[0].span, model.spec.source, "an argument of a prior, and this line is not one")
    return OpenPrior(line.target.names[0].id, line.span, holes, ir.families_of(stated[0])[0], tuple(own))
