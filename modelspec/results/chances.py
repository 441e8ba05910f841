"""Each element's posterior chance of each value of a discrete unknown, or of each part of a `Mixture`."""

import numpy as np
import pandas as pd
from scipy.special import softmax

from modelspec import ir
from modelspec.discrete.chances import log_chances
from modelspec.discrete.cuts import cuts_at_draws
from modelspec.discrete.lines import lines_reading
from modelspec.discrete.mixtures import log_weights_of_parts, mixture_in
from modelspec.discrete.summing_out import sum_of_lines
from modelspec.discrete.unknowns import find_unknowns
from modelspec.functions.operations import Array
from modelspec.inference.labelled_draws import element_names
from modelspec.inference.posterior import Posterior
from modelspec.ir.facts.discrete import discrete_parameters
from modelspec.messages import Problem, SpecError, listing
from modelspec.simulate.blocks import BLOCK_CELLS, count_draws, widest
from modelspec.simulate.forward import shown_name

LEAST_SHOWN = 1e-9  # a value at either end that no element has this chance of gets no column


def chances(posterior: Posterior, name: str | None) -> pd.DataFrame:
    """A row for each element of `name`, and a column for each value or part. Each is exact given a draw."""
    model = posterior.model
    name, variable = variable_with_chances(model, name)
    if isinstance(variable, ir.Parameter) and variable in discrete_parameters(model):
        return _of_values(model, variable, name, posterior.pooled)
    return _of_parts(model, variable, name, posterior.pooled)


def variable_with_chances(model: ir.Model, name: str | None) -> tuple[str, ir.Parameter | ir.Outcome]:
    """The name, which by default is the only one that has chances, and the variable behind it."""
    choices = _choices(model)
    if name is None and len(choices) == 1:
        name = next(iter(choices))
    if not isinstance(name, str) or name not in choices:
        message = "Say which variable's chances are wanted." if name is None else f"`{name}` has no such chances."
        fix = f"Name {listing([f'`{choice}`' for choice in choices], 12, 'or')}."
        if not choices:
            message, fix = "The model has no discrete unknown and no `Mixture`.", "For a probability, use `prob`."
        raise SpecError(Problem("no-chances", message, fix=fix))
    return name, choices[name]


def _choices(model: ir.Model) -> dict[str, ir.Parameter | ir.Outcome]:
    parameters = [parameter for parameter in model.parameters if mixture_in(parameter.prior)]
    choices: dict[str, ir.Parameter | ir.Outcome] = {}
    for parameter in (*parameters, *discrete_parameters(model)):
        name = shown_name(model, parameter)
        choices[name if model.dims_of(name) == parameter.dims else parameter.name] = parameter
    mixed = [outcome for outcome in model.outcomes if any(mixture_in(case.distribution) for case in outcome.cases)]
    return choices | {outcome.name: outcome for outcome in mixed}


def _of_values(model: ir.Model, parameter: ir.Parameter, name: str, pooled: ir.Pooled) -> pd.DataFrame:
    every = discrete_parameters(model)
    unknowns = find_unknowns(model, every, cuts_at_draws(model, every, pooled))
    summed = sum_of_lines(model, unknowns, lines_reading(model, unknowns.names), merges=False)
    owner, draws = every.index(parameter), count_draws(pooled)
    steps = [step for step in summed.steps if unknowns.owners[step.elements[0]] == owner]
    table = np.zeros((len(unknowns.each[owner].lowest), unknowns.widths[owner]))
    for block, _, logs in log_chances(summed, [step.weights for step in steps], pooled, draws):
        for step, own in zip(steps, logs, strict=True):
            mean = np.exp(own).mean(axis=0).reshape(len(step.elements), -1, step.shape[-1]).sum(axis=1)
            table[step.elements - unknowns.starts[parameter.name]] += mean * len(range(draws)[block]) / draws
    offsets = np.arange(table.shape[1])[:, None]
    raw = (unknowns.each[owner].lowest + offsets).reshape(-1, *model.shape(parameter.dims))
    values = ir.Evaluator(model, {parameter.name: raw}).variable(name).reshape(len(raw), -1).T
    shown = np.unique(values[table > LEAST_SHOWN]).astype(np.intp)
    columns = np.arange(shown[0], shown[-1] + 1)
    by_value, inside = np.zeros((len(table), len(columns))), (values >= shown[0]) & (values <= shown[-1])
    np.add.at(by_value, (np.nonzero(inside)[0], values[inside].astype(np.intp) - shown[0]), table[inside])
    levels = model.data[parameter.imputes].levels if parameter.imputes else None
    labels = [levels[code] for code in columns] if levels else columns
    return pd.DataFrame(by_value, element_names(model, name), pd.Index(labels, name="value"))


@np.errstate(all="ignore")
def _of_parts(model: ir.Model, variable: ir.Parameter | ir.Outcome, name: str, pooled: ir.Pooled) -> pd.DataFrame:
    names, draws = np.array(element_names(model, name)), count_draws(pooled)
    length = max(1, BLOCK_CELLS // widest(model, model.variables))
    tables = []
    for mask, weights in log_weights_of_parts(model, variable):
        sums: Array | float = 0.0
        for start in range(0, draws, length):
            block = {key: values[start : start + length] for key, values in pooled.items()}
            logs = ir.raise_rank(np.fmax(ir.Evaluator(model, block)(weights), -np.inf), mask.ndim + 1)
            sums = sums + softmax(logs, axis=-1).mean(axis=0) * count_draws(block)
        means = np.broadcast_to(sums, (*mask.shape, np.shape(sums)[-1]))[mask] / draws
        tables.append(pd.DataFrame(means, np.flatnonzero(mask), pd.RangeIndex(1, means.shape[1] + 1, name="part")))
    table = pd.concat(tables).sort_index().fillna(0.0)
    return table.set_axis(names[table.index].tolist())
