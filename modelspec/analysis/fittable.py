"""What a model needs in order to be fitted, beyond what it needs to be simulated."""

from collections.abc import Iterator, Sequence

import numpy as np

from modelspec import ir
from modelspec.analysis.distributions import are_continuous, families_in
from modelspec.analysis.missing import covered_rows
from modelspec.messages import DataError, Problem, SpecError, listing, nearest


def require_fittable(model: ir.Model, columns: Sequence[str] = ()) -> None:
    """`columns` are all the names in the data."""
    idle = [name for name in columns if name not in {column.name for column in model.inputs.columns.values()}]
    if problems := list(_unobserved(model, idle)):
        raise SpecError(problems, model.spec.source)
    if not model.parameters:
        message = "There is nothing to fit: the model has no parameters."
        raise SpecError(Problem("no-parameters", message, fix="Replace a number by a name, and give that a prior."))
    if model.outcomes and not any(_has_values(model, outcome) for outcome in model.outcomes):
        outcome = model.outcomes[0]
        message = f"Nothing is observed: `{outcome.name}` has no value in any row that its lines cover."
        raise DataError(Problem("nothing-observed", message, outcome.span, "Check the data."), model.spec.source)


def _has_values(model: ir.Model, outcome: ir.Outcome) -> bool:
    present = ~np.isnan(model.observed(outcome))
    return any(present[covered_rows(model, outcome, case)].any() for case in outcome.cases)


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
        name = outcome.columns[0]
        guess = nearest(name, idle)
        fix = f"Did you mean `{guess}`?" if guess else f"Add the column, or correct the name.{have}"
        if (stem := name.rpartition("_")[0]) in idle:
            fix = f"For the column `{stem}`, write `{stem}` or `{stem}_i`: the subscript for a row is `i`."
        if not something_observed:
            yield Problem("nothing-observed", f"Nothing is observed: `{name}` is not in the data.", outcome.span, fix)
        elif not are_continuous(families_in(outcome.cases[0].distribution)):
            message = f"`{name}` is discrete and is not in the data. A discrete unknown can't be fitted."
            fix += " For an unobserved group, sum over it with `Mixture(w, D1(...), D2(...))`."
            yield Problem("unobserved-discrete", message, outcome.span, fix)
        else:
            fix += f" For a parameter with one value in each row, write `{name}[i] ~ ...` and use it in another line."
            yield Problem(
                "unobserved-outcome", f"`{name}` reads as an outcome, but is not in the data.", outcome.span, fix
            )
