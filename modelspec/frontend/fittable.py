"""What a model needs in order to be fitted, beyond what it needs to be simulated."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from modelspec import ir
from modelspec.frontend.data.missing import unconditional_parts
from modelspec.frontend.driver import analyse
from modelspec.frontend.lines.right_side import are_continuous, families_in
from modelspec.ir.facts.discrete import is_whole
from modelspec.ir.facts.outcome_rows import observed_rows
from modelspec.messages import DataError, Finding, Problem, SpecError, listing, nearest
from modelspec.syntax import tree
from modelspec.tables import Table

_NO_PARAMETERS = Problem(
    "no-parameters",
    "There is nothing to fit: the model has no parameters.",
    fix="Replace a number by a name, and give that a prior.",
)


def require_fittable(model: ir.Model, columns: Sequence[str] = ()) -> None:
    """`columns` are all the names in the data."""
    idle = [name for name in columns if name not in {column.name for column in model.inputs.columns.values()}]
    if problems := list(_unobserved(model, idle)):
        raise SpecError(problems, model.spec.source)
    if not model.parameters:
        raise SpecError(_NO_PARAMETERS)
    if model.outcomes and not any(observed_rows(model, outcome).any() for outcome in model.outcomes):
        outcome = model.outcomes[0]
        message = f"Nothing is observed: `{outcome.name}` has no value in any row that its lines cover."
        raise DataError(Problem("nothing-observed", message, outcome.span, "Check the data."), model.spec.source)


def fittable_prior(spec: tree.Spec) -> ir.Model:
    """The model of a spec that has no data at all. Its posterior is its prior."""
    model = analyse(spec, Table(()), prior_only=True)
    if problems := list(_not_to_be_sampled(model)):
        raise SpecError(problems, spec.source)
    message = "No data were given, so these draws are from the prior."
    if unsampled := [f"`{column}`" for outcome in model.outcomes for column in outcome.columns]:
        message += f" For {listing(unsampled)}, which the sampler leaves out, use `predict` or `estimate`."
    return replace(model, notes=(*model.notes, Finding("no-data", "warning", message)))


def _not_to_be_sampled(model: ir.Model) -> Iterator[Problem]:
    """What stands in the way of sampling a prior."""
    read = model.ancestors(*(expression for part in unconditional_parts(model) for expression in part.expressions))
    for outcome in model.outcomes:
        if read.intersection(outcome.columns) or not model.parameters:
            message = f"Nothing is observed, and `{outcome.columns[0]}` can't be sampled: it is discrete or censored."
            fix = "Pass the data. To draw from the prior, use `ms.check` or `ms.Model(spec).simulate()`."
            yield Problem("nothing-observed", message, outcome.span, fix)
    if not model.outcomes and not model.parameters:
        yield _NO_PARAMETERS
    with_density = model.ancestors(*(factor.value for factor in model.factors))
    for parameter in model.parameters:
        is_flat = not all(family.proper for family in families_in(parameter.prior))
        if is_flat and parameter.name not in with_density and not np.isfinite(ir.bounds_of(parameter)).all():
            message = f"Nothing is observed, and `{parameter.name}` has a flat prior, which has no draws."
            yield Problem("nothing-observed", message, parameter.span, "Pass the data, or give it a proper prior.")


def _unobserved(model: ir.Model, idle: list[str]) -> Iterator[Problem]:
    unobserved = [outcome for outcome in model.outcomes if not outcome.observed]
    something_observed = len(unobserved) < len(model.outcomes)
    have = f" The data have {listing([f'`{name}`' for name in idle], 10)}." if idle else ""
    if not model.outcomes and not model.ancestors(*(factor.value for factor in model.factors)) & model.data.keys():
        message = "Nothing is observed: no name to the left of a `~` is in the data."
        yield Problem(
            "nothing-observed", message, fix=f"Add a line for the outcome, such as `y ~ Normal(mu, s)`.{have}"
        )
    for outcome in unobserved:
        name, distribution = outcome.columns[0], outcome.cases[0].distribution
        guess = nearest(name, idle)
        fix = f"Did you mean `{guess}`?" if guess else f"Add the column, or correct the name.{have}"
        if (stem := name.rpartition("_")[0]) in idle:
            fix = f"For the column `{stem}`, write `{stem}` or `{stem}_i`: the subscript for a row is `i`."
        if not something_observed and model.spec.data and not model.inputs.columns:
            fix += " To sample the prior, leave `data=` out of the call."
        if not something_observed:
            yield Problem("nothing-observed", f"Nothing is observed: `{name}` is not in the data.", outcome.span, fix)
        elif not (is_whole(distribution) or are_continuous(families_in(distribution))):
            message = f"`{name}` is not in the data, and only a continuous value or one whole number can be unknown."
            yield Problem("unobserved-discrete", message, outcome.span, fix)
        else:
            fix += f" For a parameter with one value in each row, write `{name}[i] ~ ...` and use it in another line."
            yield Problem(
                "unobserved-outcome", f"`{name}` reads as an outcome, but is not in the data.", outcome.span, fix
            )
