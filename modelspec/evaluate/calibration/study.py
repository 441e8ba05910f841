"""All the runs of a calibration."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from modelspec import ir
from modelspec.evaluate.calibration.runs import Design, run
from modelspec.evaluate.calibration.verdicts import judge_ranks, judge_runs
from modelspec.evaluate.executors import run_all
from modelspec.frontend import require_fittable
from modelspec.functions.operations import Array
from modelspec.inference.labelled_draws import dataset, element_names, shown_values
from modelspec.inference.settings import Settings
from modelspec.ir import Pooled
from modelspec.ir.distributions import interval_of
from modelspec.ir.editing import with_simulated_data
from modelspec.ir.facts.censoring import end_columns
from modelspec.messages import Finding, Problem, SpecError
from modelspec.simulate import CannotSimulate, draw_prior
from modelspec.simulate.blocks import check_cells
from modelspec.simulate.fixed import users_parameters
from modelspec.stats.random_streams import generator

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True)
class Calibration:
    """`truth` and `ranks` have each parameter as (run, ...). `by_element` leaves out elements that never vary."""

    model: ir.Model
    findings: list[Finding]
    truth: Pooled
    ranks: Pooled
    by_element: dict[str, Array]

    def tree(self) -> "xr.DataTree":
        """A run is a draw of one chain."""
        import xarray as xr

        groups = {"prior": self.truth, "ranks": self.ranks}
        return xr.DataTree.from_dict(
            {
                group: dataset(self.model, {name: one[None] for name, one in values.items()})
                for group, values in groups.items()
            }
        )


def calibrate(
    source: ir.Model,
    fitted: ir.Model,
    runs: int,
    method: str,
    settings: Settings,
    executor: Executor | None,
    progress: Callable[[int, int], None] | None = None,
) -> Calibration:
    """Each run has a seed of its own, so the result is the same wherever the runs are made."""
    _check_outcomes(source, fitted)
    _check_factors(fitted)
    design = Design(source, fitted, _shared_parameters(source, fitted), method, settings)
    check_cells(source, [one.name for one in source.parameters], runs, "Ask for fewer runs.")
    seeds = generator(settings.seed, "runs").integers(2**32, size=runs).tolist()
    try:
        prior = draw_prior(source, runs, generator(settings.seed, "prior"))
        jobs = [({name: one[[at]] for name, one in prior.items()}, seed) for at, seed in enumerate(seeds)]
        results = run_all(partial(run, design), jobs, executor, progress)
    except CannotSimulate as error:
        raise error.as_mistake(source, "Calibration needs proper priors and named distributions.") from None
    done = {at: result.ranks for at, result in enumerate(results) if result.ranks is not None}
    if not done:
        message = f"No simulated data set could be fitted. In the first: {results[0].failure}"
        raise SpecError(Problem("cannot-calibrate", message, fix="See what `check` says of the prior."))
    truth = {name: one[list(done)] for name, one in shown_values(source, prior).items() if name in design.names}
    ranks = {name: np.array([one[name] for one in done.values()]) for name in design.names}
    elements = {name: _varying(fitted, name, truth[name], ranks[name]) for name in design.names}
    findings = [*judge_ranks(fitted, elements, source is fitted), *judge_runs(results)]
    by_element = {element: one for own in elements.values() for element, one in own.items()}
    return Calibration(fitted, findings, truth, ranks, by_element)


def _check_outcomes(source: ir.Model, fitted: ir.Model) -> None:
    shapes = [
        {name: model.shape(model.dims_of(name)) for outcome in model.outcomes for name in outcome.columns}
        for model in (source, fitted)
    ]
    if not fitted.outcomes:
        fix = "Add a line such as `y ~ Normal(mu, sigma)`."
        raise SpecError(Problem("no-outcome", "The model has no outcome to simulate.", fix=fix))
    for outcome in fitted.outcomes:
        for case in outcome.cases:
            if interval_of(case.distribution) and not end_columns(fitted, outcome, case):
                message = f"The interval of `{outcome.name}` is worked out, so simulated values can't be put in it."
                raise SpecError(Problem("cannot-calibrate", message, case.span, "Make each end a column of the data."))
    for name, shape in shapes[1].items():
        if shapes[0].get(name) != shape:
            message = f"The model is fitted to `{name}`, but `simulate_from` does not simulate it, in those rows."
            raise SpecError(Problem("no-outcome", message, fix="Give the two models the same outcomes."))
    require_fittable(with_simulated_data(fitted, {name: np.ones(shape) for name, shape in shapes[1].items()}))


def _check_factors(model: ir.Model) -> None:
    """A line that is a likelihood for data, but has no outcome of its own, would be fitted to the real values."""
    unknowns = {parameter.name for parameter in model.parameters if not parameter.imputes}
    for factor in model.factors:
        if unknowns.isdisjoint(model.ancestors(factor.value)):
            message = "The data on this line can't be simulated, so the model can't be calibrated."
            fix = "Give each of its columns a `~` line of its own."
            raise SpecError(Problem("cannot-calibrate", message, factor.span, fix), model.spec.source)


def _shared_parameters(source: ir.Model, fitted: ir.Model) -> tuple[str, ...]:
    known = set(users_parameters(source))
    names = [
        name
        for name in users_parameters(fitted)
        if name in known and element_names(source, name) == element_names(fitted, name)
    ]
    if not names:
        message = "The model and `simulate_from` have no parameter in common, so there is no true value to rank."
        raise SpecError(Problem("cannot-calibrate", message, fix="Give the same name to what means the same."))
    return tuple(names)


def _varying(model: ir.Model, name: str, truth: Array, ranks: Array) -> dict[str, Array]:
    """A constant, such as the diagonal of a correlation matrix, is ranked by its rounding alone."""
    truth, ranks = truth.reshape(len(truth), -1), ranks.reshape(len(ranks), -1)
    varies = ~np.isclose(truth, truth[0], rtol=1e-12, atol=0).all(axis=0) | (len(truth) == 1)
    return {element: ranks[:, at] for at, element in enumerate(element_names(model, name)) if varies[at]}
