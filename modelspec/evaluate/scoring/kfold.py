"""K-fold cross-validation, by row or by group."""

import math
from collections.abc import Sized
from concurrent.futures import Executor

import numpy as np

from modelspec.evaluate.scoring.averages import joined
from modelspec.evaluate.scoring.observations import Choice, Index, Observations, observations_of, require_several
from modelspec.evaluate.scoring.refits import refit_without, unsound
from modelspec.evaluate.scoring.results import KFold, doubts, shared_fields
from modelspec.evaluate.scoring.terms import mean_density
from modelspec.frontend.names.headers import find_header
from modelspec.inference.posterior import Posterior
from modelspec.messages import DataError, Finding, Problem, counted, rows_named
from modelspec.stats.random_streams import generator
from modelspec.tables import Table, as_table


def kfold(
    posterior: Posterior, choice: Choice, k: int, groups: Index | None, seed: int, executor: Executor | None
) -> KFold:
    """`groups` numbers each observation's group from 0. The folds depend on nothing else but the seed."""
    observations = observations_of(posterior.model, choice)
    require_several(observations)
    units = np.arange(len(observations)) if groups is None else groups
    count = int(units.max()) + 1
    k = min(k, count)
    fold_of = generator(seed, "folds").permutation(np.arange(count) % k)[units]
    folds = [np.flatnonzero(fold_of == fold) for fold in range(k)]
    refits = refit_without(posterior, observations, folds, seed, executor)
    every = np.arange(len(observations))
    density = joined([refit.density for refit in refits])[np.argsort(np.concatenate(folds))]
    p_i = mean_density(observations, posterior.pooled, every).log - density.log
    notes = [
        *observations.notes(),
        *([] if groups is None else [_by_group(count)]),
        *unsound([refit.sound for refit in refits]),
    ]
    notes += doubts(observations, every, density)
    return KFold(
        **shared_fields(observations, density.log, math.prod(posterior.chains_and_draws), groups),
        p=float(p_i.sum()),
        warning=any(note.severity == "warning" for note in notes),
        good_k=None,
        mcse=density.mcse,
        n_folds=k,
        p_kfold_i=observations.labelled(p_i, "p_kfold_i"),
        folds=observations.labelled(fold_of + 1, "fold"),
        notes=tuple(notes),
    )


def groups_of(observations: Observations, table: Table, by: object) -> Index:
    """`by` names a column of the fit's `table`, or has a label for each of its rows."""
    require_several(observations)
    model, name = observations.model, f"`{by}`" if isinstance(by, str) else "`by`"
    if isinstance(by, str):
        values = table.column(find_header(table, by) or by).values
    else:
        values = as_table({"by": by}).column("by").values if isinstance(by, Sized) else np.zeros(())
    beside = {one.name for one in model.data.values() if one.dims[:1] == observations.dims[:1]}
    length = next(len(column.values) for key, column in model.inputs.columns.items() if key in beside)
    if values.shape != (length,):
        message = f"{name} must have one label for each of the {counted(length, 'row')} of {observations.named}."
        raise DataError(Problem("bad-groups", message, fix='Name a column, as in `by="site"`.'))
    values = values[observations.row_numbers - 1]
    if (missing := np.isnan(values)).any():
        message = f"{name} is missing in {rows_named(np.unique(observations.row_numbers[missing]).tolist())}."
        raise DataError(Problem("bad-groups", message, fix="Give every row a group."))
    labels, groups = np.unique(values, return_inverse=True)
    if len(labels) < 2:
        message = f"{name} has only one label, so no group can be left out."
        raise DataError(Problem("bad-groups", message, fix="Leave out `by`, to score by row."))
    return groups


def _by_group(count: int) -> Finding:
    message = (
        f"Each of the {count:,} groups was left out whole, and each of its rows scored as the first of a new group."
    )
    return Finding("score-by-group", "note", message)
