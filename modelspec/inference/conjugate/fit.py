"""The exact posterior of a conjugate model, and independent draws from it."""

from itertools import islice

import numpy as np

from modelspec import ir
from modelspec.inference.analytic import Independent
from modelspec.inference.analytic.reduction import Reducer
from modelspec.inference.conjugate.conjugacy import conjugate_updates
from modelspec.inference.labelled_draws import element_names
from modelspec.inference.posterior import Method, Posterior
from modelspec.inference.settings import Settings
from modelspec.messages import Finding, Problem, SpecError, listing
from modelspec.stats.random_streams import generator

MOST_NAMED = 8


def fit_exact(model: ir.Model, settings: Settings, method: Method) -> Posterior | None:
    """None where the model has no closed form that we know."""
    updates = conjugate_updates(model)
    if updates is None:
        return None
    kernels = {name: update.posterior for name, update in updates.items()}
    improper = [name for name, kernel in kernels.items() if not kernel.is_proper.all()]
    if improper:
        raise SpecError([_improper(model, name, kernels[name].is_proper) for name in improper], model.spec.source)
    marginals = {name: kernel.distribution for name, kernel in kernels.items()}
    values = {
        name: distribution.draw(
            generator(settings.seed, f"exact {name}"), (settings.chains, settings.draws, *distribution.mean.shape)
        )
        for name, distribution in marginals.items()
    }
    joint = Independent(marginals)
    notes = tuple(_naming(Reducer(model, joint), variable) for variable in model.users_parameters)
    return Posterior(model, method, values, settings.seed, notes=notes, analytic=joint)


def _naming(reducer: Reducer, variable: ir.Parameter | ir.Definition) -> Finding:
    names = element_names(reducer.model, variable.name)
    first = islice(np.ndindex(reducer.model.shape(variable.dims)), MOST_NAMED)
    marginals = [reduced.distribution for index in first if (reduced := reducer(variable.name, index))]
    if not marginals:
        message = f"The draws of `{variable.name}` are exact."
    elif len(names) == 1:
        message = f"The posterior of `{names[0]}` is exactly {marginals[0]}."
    else:
        named = [f"{distribution} for `{name}`" for distribution, name in zip(marginals, names, strict=False)] + names[
            MOST_NAMED:
        ]
        message = f"The posterior is exactly {listing(named, MOST_NAMED)}."
    return Finding("exact-posterior", "note", message, variable.span.line)


def _improper(model: ir.Model, name: str, is_proper: np.ndarray) -> Problem:
    elements = [f"`{element}`" for element in np.array(element_names(model, name))[~is_proper.ravel()]]
    message = f"There is no posterior for {listing(elements)}: the prior is flat, and no row of the data limits it."
    fix = f"Give `{name}` a proper prior, or add data that bear on it."
    return Problem("improper-posterior", message, model.variables[name].span, fix)
