"""The rewrite that sums discrete unknowns out of a model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from modelspec import ir
from modelspec.discrete.elimination import Chain, Step, TooManyTerms, eliminate
from modelspec.discrete.lines import Line, lines_reading
from modelspec.discrete.substitution import Structure, Tangled
from modelspec.discrete.sums import Sheet
from modelspec.discrete.tables import MOST_TERMS, Table, Tabulation, Terms, elements_read
from modelspec.discrete.unknowns import Cuts, Index, Unknown, Unknowns, find_unknowns
from modelspec.ir.editing import with_values
from modelspec.ir.facts.discrete import discrete_parameters, parameters_read
from modelspec.ir.facts.outcome_rows import row_dims
from modelspec.ir.facts.parameter_roles import is_structured
from modelspec.ir.facts.paths import states_of
from modelspec.ir.substitution import substituted
from modelspec.messages import Problem, Span, SpecError, listing
from modelspec.pymc_backend.densities import log_density
from modelspec.pymc_backend.facts import Facts
from modelspec.rewrites.algebra import total
from modelspec.rewrites.editing import log_term, with_variables, without_empty_outcomes
from modelspec.simulate.forward import shown_name

FEWEST_STEPS_FORWARD = 12  # many shorter chains have the same data, which the general sum works out once


@dataclass(frozen=True, eq=False)
class Sum:
    """The sum of some lines' density over all values of `unknowns`. `of_steps` is its log, less that of the `chains`.

    `model` has the vectors that it reads, with `size` entries in all. `terms` has the rows of each line that are in it.
    """

    model: ir.Model
    unknowns: Unknowns
    of_steps: ir.Expr
    steps: list[Step]
    chains: list[Chain]
    terms: dict[Line, list[Terms]]
    size: int

    @cached_property
    def total(self) -> ir.Expr:
        """The log of the whole sum."""
        forward = (ir.apply("forward", chain.weights, chain.moves, ir.const(chain.which)) for chain in self.chains)
        return total([self.of_steps, *(ir.apply("sum", own) for own in forward)])


def find_sum(model: ir.Model, cuts: Cuts | None = None, on_tape: bool = False) -> Sum:
    """The sum over all the discrete parameters. A `SpecError` names the lines that make it too tangled.

    One that is only to be run `on_tape` can use the forward algorithm.
    """
    unknowns = find_unknowns(model, discrete_parameters(model), cuts or {})
    return sum_of_lines(model, unknowns, lines_reading(model, unknowns.names), merges=True, on_tape=on_tape)


def sum_of_lines(
    model: ir.Model, unknowns: Unknowns, lines: Sequence[Line], merges: bool, on_tape: bool = False
) -> Sum:
    """An outcome's rows that read no element stay out of the sum."""
    structure, sheet = Structure(model, unknowns), Sheet(model, merges)
    tables: list[Table] = []
    terms: dict[Line, list[Terms]] = {line: [] for line in lines}
    for line in lines:
        try:
            for rows, elements in elements_read(structure, line):
                if elements.size or not isinstance(line.part, ir.Outcome):
                    _refuse_crossed(model, unknowns, line, elements)
                    table, own = Tabulation(structure, sheet, line, rows, elements).table()
                    tables.append(table)
                    terms[line].append(own)
        except Tangled:
            _refuse_equations(model, unknowns)
            raise _too_tangled(model, unknowns, lines, [line.span]) from None
    try:
        of_steps, steps, chains = eliminate(sheet, unknowns, tables, _long_series(model, unknowns) if on_tape else ())
    except TooManyTerms as error:
        raise _too_tangled(model, unknowns, lines, error.spans) from None
    return Sum(sheet.added_to(model), unknowns, of_steps, steps, chains, terms, sum(sheet.sizes.values()))


def _long_series(model: ir.Model, unknowns: Unknowns) -> list[Index]:
    """The elements of each long series, in time order within each unit."""
    found = []
    for unknown in unknowns.each:
        parameter = unknown.parameter
        if parameter.series and model.clock and model.axes[model.clock.axis].size >= FEWEST_STEPS_FORWARD:
            numbers = np.arange(len(unknown.lowest)).reshape(model.shape(parameter.dims))
            in_order = np.moveaxis(numbers, parameter.dims.index(model.clock.axis), -1).ravel()
            found.append(unknowns.starts[parameter.name] + in_order)
    return found


def summed_out(summed: Sum) -> ir.Model:
    """The model with no discrete parameter, whose density is the sum of the written one's over their values."""
    model, unknowns = summed.model, summed.unknowns
    in_sum = [line.part for line in summed.terms]
    factors = [factor for factor in model.factors if not any(factor is part for part in in_sum)]
    variables, data = dict(model.variables), dict(model.data)
    for name in {part.series for part in in_sum if isinstance(part, ir.Factor) and part.series}:
        factors = [replace(factor, series=None) if factor.series == name else factor for factor in factors]
        variables[name] = replace(next(one for one in model.parameters if one.name == name), series=False)
    for definition in model.definitions:
        if (definition.stored or definition.is_parameter) and not parameters_read(model, definition.value).isdisjoint(
            unknowns.names
        ):
            variables[definition.name] = replace(definition, stored=False, is_parameter=False)
    for part in in_sum:
        if isinstance(part, ir.Outcome):
            variables[part.name] = _on_other_rows(summed, part, data)
        elif isinstance(part, ir.Parameter) and is_structured(part):  # its transform comes from its prior's family
            density = log_density(Facts(model), part.prior, ir.Ref(part.name, rank=len(part.dims)))
            factors.append(ir.Factor(ir.const(0), ir.Custom(-density), part.span))
        elif isinstance(part, ir.Parameter):
            lower, upper = ir.bounds_of(part)
            variables[part.name] = replace(part, prior=ir.FLAT, lower=lower, upper=upper)
    for unknown in unknowns.each:  # What is left may still mention them, in rows that don't read them.
        parameter = unknown.parameter
        lowest = ir.const(unknown.lowest.reshape(model.shape(parameter.dims)))
        variables[parameter.name] = ir.Definition(parameter.name, parameter.dims, lowest, parameter.span)
    factors.append(log_term(summed.total, unknowns.each[0].parameter.span))
    model = replace(model, data=data, variables=variables, factors=tuple(factors))
    for unknown in unknowns.each:
        model = _with_gaps_filled(model, unknown) if unknown.parameter.imputes else model
    return without_empty_outcomes(with_variables(model))


def _with_gaps_filled(model: ir.Model, gaps: Unknown) -> ir.Model:
    """The model in which a column is plain data again, so that its other rows are as quick as ever."""
    outcome = next(outcome for outcome in model.outcomes if outcome.imputed == gaps.parameter.name)
    filled = model.data[outcome.name].values.copy()
    filled[np.isnan(filled)] = gaps.lowest

    def as_data(node: ir.Expr) -> ir.Expr:
        match node:
            case ir.Apply("fill", (column, ir.Ref(gaps.parameter.name))):
                return column
        return node

    model = replace(model, variables={**model.variables, outcome.name: replace(outcome, imputed=None)})
    return substituted(with_values(model, {outcome.name: filled}), as_data)


def _on_other_rows(summed: Sum, outcome: ir.Outcome, data: dict[str, ir.Values]) -> ir.Outcome:
    """The outcome less the rows that are in the sum. The column that marks the others is added to `data`."""
    lines = [line for line in summed.terms if line.part is outcome]
    outside = np.ones(lines[0].mask.shape)
    for terms in (terms for line in lines for terms in summed.terms[line]):
        outside.flat[terms.rows] = 0
    if not (outcome.imputed or len(outcome.columns) > 1 or any((outside * line.mask).any() for line in lines)):
        return replace(outcome, cases=())
    name = summed.model.fresh_name(f"{outcome.name}_unsummed")
    data[name], kept = ir.Values(name, outside, row_dims(outcome)), ir.Data(name, rank=outside.ndim)
    cases = (replace(case, where=kept if case.where is None else case.where * kept) for case in outcome.cases)
    return replace(outcome, cases=tuple(cases))


def _refuse_crossed(model: ir.Model, unknowns: Unknowns, line: Line, elements: Index) -> None:
    """Two sets of effects are crossed if neither's label settles the other's. The terms double with each label."""
    owners = unknowns.owners[elements[0]]
    alone = [column for column, owner in enumerate(owners) if (owners == owner).sum() == 1]
    for columns in combinations(alone, 2):
        pairs = np.unique(elements[:, columns], axis=0)
        if all(len(np.unique(side)) < len(pairs) for side in pairs.T):
            parameters = [unknowns.each[owners[column]].parameter for column in columns]
            named = listing([f"`{shown_name(model, one)}` (line {one.span.line})" for one in parameters])
            message = f"The discrete unknowns {named} are crossed in this line, so they are too tangled to sum out."
            fix = "Nest one within the other, or make one of them continuous."
            raise SpecError(Problem("cannot-sum", message, line.span, fix), model.spec.source)


def _refuse_equations(model: ir.Model, unknowns: Unknowns) -> None:
    for system, states in states_of(model).items():
        read = parameters_read(model, states[0][1])
        if own := [unknown.parameter for unknown in unknowns.each if unknown.parameter.name in read]:
            named = listing([f"`{shown_name(model, parameter)}`" for parameter in own])
            message = f"A differential equation can't read a discrete unknown, and this system reads {named}."
            fix = "Use a continuous prior: `Uniform` for an onset, or `LogNormal` for a starting count."
            raise SpecError(Problem("cannot-sum", message, system.span, fix), model.spec.source)


def _too_tangled(model: ir.Model, unknowns: Unknowns, lines: Sequence[Line], spans: Iterable[Span]) -> SpecError:
    causes = sorted(spans, key=lambda span: span.start)
    read = parameters_read(model, *(line.density for line in lines if line.span in causes))
    own = [unknown for unknown in unknowns.each if unknown.parameter.name in read]
    named = listing([f"`{shown_name(model, one.parameter)}` (line {one.parameter.span.line})" for one in own])
    numbers = sorted({span.line for span in causes})
    where = "this line" if len(numbers) == 1 else f"lines {listing(numbers)}"
    message = f"Summing {named} out of {where} is too tangled: it would take more than {MOST_TERMS:,} terms at once."
    fix = "Let each row read only a few discrete values, give them narrower ranges, or make some continuous."
    return SpecError(Problem("cannot-sum", message, causes[0], fix), model.spec.source)
