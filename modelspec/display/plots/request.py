"""What a plot was asked to show, and the draws that it is made from."""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.checks.subsets import has_custom, on_fewer_rows, sampled_rows, thinned, without_custom
from modelspec.display.plots.canvas import groups_note, inapplicable
from modelspec.display.plots.columns import Response
from modelspec.display.sections import distinct_places
from modelspec.display.subject import Subject
from modelspec.frontend.first_steps import on_first_steps
from modelspec.inference.labelled_draws import element_names, unwrapped
from modelspec.inference.layout import by_chain
from modelspec.inference.posterior import Posterior
from modelspec.ir import Pooled
from modelspec.ir.facts.fixed_elements import fixed_elements
from modelspec.messages import Problem, SpecError, listing, nearest
from modelspec.predict import Groups, SomeDraws, draws_on_rows
from modelspec.results.summary import convergence
from modelspec.results.summary.table import choose_rows
from modelspec.simulate import CannotSimulate, draw_prior, simulate_outcomes
from modelspec.stats.intervals import of_draws, require_probability
from modelspec.stats.random_streams import generator
from modelspec.syntax import canonical_name
from modelspec.tables import Table

MOST_ROWS, MOST_DRAWS = 2000, 1000
MOST_OUTCOMES = 6
MOST_ASKED = {"panels": 120, "group_lines": 500, "steps": 10_000}  # beyond these nothing can be made out


@dataclass(frozen=True)
class Element:
    """One number of a variable. `place` is its position in the flattened variable."""

    name: str
    variable: str
    place: int

    def of(self, values: NDArray) -> NDArray:
        """Its draws, among the variable's pooled ones."""
        return values.reshape(len(values), -1)[:, self.place]


@dataclass(frozen=True, eq=False)
class Sample:
    """Pooled draws of the parameters, for a model on few enough rows to draw. `note` says if rows were left out."""

    model: ir.Model
    values: Pooled
    draws: int
    note: str


@dataclass(frozen=True, eq=False)
class Request:
    subject: Subject
    var_names: str | list[str] | None = None
    outcome: str | None = None
    x: str | None = None
    by: str | None = None
    colour: str | None = None
    groups: Groups | None = None
    panels: int | None = None
    group_lines: int | None = None
    steps: int | None = None
    data: Table | None = None
    ci_prob: float = 0.89
    ax: Any = None  # the user's Matplotlib axes

    def __post_init__(self) -> None:
        require_probability(self.ci_prob, "ci_prob")
        if self.groups is not None:
            named("groups", self.groups, ["fitted", "typical", "new"])
        for option, count, least in (
            ("panels", self.panels, 1),
            ("group_lines", self.group_lines, 0),
            ("steps", self.steps, 1),
        ):
            is_whole = isinstance(count, Integral) and count is not True
            if count is not None and not (is_whole and least <= count <= MOST_ASKED[option]):
                message = f"`{option}` must be a whole number from {least} to {MOST_ASKED[option]}, not {count!r}."
                raise SpecError(Problem("bad-option", message))

    @property
    def model(self) -> ir.Model:
        return self.subject.model

    @property
    def posterior(self) -> Posterior:
        assert self.subject.posterior is not None
        return self.subject.posterior

    @property
    def percent(self) -> str:
        return f"{100 * self.ci_prob:g}%"

    def rng(self, purpose: str) -> np.random.Generator:
        return generator(self.subject.seed, f"plot {purpose}")

    def band(self, draws: NDArray) -> NDArray:
        """The interval's two ends, for each column."""
        return np.array(of_draws(np.moveaxis(draws, 0, -1), self.ci_prob, "eti"))

    def elements(self) -> dict[str, list[Element]]:
        """Those named in `var_names`, or else all, by variable."""
        if not self.model.shown:
            raise inapplicable("The model has no parameters to plot.", 'Try "prior_predictive".')
        return {
            variable: [
                Element(name, variable, place)
                for place, name in enumerate(element_names(self.model, variable))
                if rows is None or name in rows
            ]
            for variable, rows in choose_rows(self.model, self.var_names).items()
        }

    def some_elements(self, most: int, worst_mixed: bool = False) -> tuple[list[Element], str]:
        """Some of each variable, small ones first, and a note if any were left out. More are allowed when named."""
        groups = [self.without_fixed(self.without_repeats(group)) for group in self.elements().values()]
        every = [element for group in groups for element in group]
        turns = {element: (turn, len(group)) for group in groups for turn, element in enumerate(group)}
        most *= 4 if self.var_names else 1
        if len(every) <= most:
            return every, ""
        chosen, which = sorted(every, key=turns.__getitem__), ""
        if worst_mixed and self.posterior.method.has_chains:
            effective = convergence(self.posterior)["ess_bulk"].fillna(np.inf).to_dict()
            chosen, which = sorted(chosen, key=lambda one: effective[one.name]), " with the fewest effective draws"
        kept = set(chosen[:most])
        return [one for one in every if one in kept], f"{most} of {len(every):,}{which}; choose with var_names"

    def without_fixed(self, group: list[Element]) -> list[Element]:
        """Those that the spec doesn't fix, as it does a reference level, unless only such were asked for."""
        if not group:
            return group
        is_free = np.isnan(fixed_elements(self.model, group[0].variable)).ravel()
        return [element for element in group if is_free[element.place]] or group

    def without_repeats(self, group: list[Element]) -> list[Element]:
        """Of a whole symmetric matrix, each pair once."""
        if not group or not self.subject.posterior:
            return group
        variable = group[0].variable
        if len(group) < math.prod(self.model.shape(self.model.dims_of(variable))):
            return group
        return [group[place] for place in distinct_places(self.posterior, variable)]

    def chains(self, elements: list[Element]) -> list[NDArray]:
        """The posterior draws of each, as (chain, draw)."""
        evaluator = ir.Evaluator(self.model, self.posterior.pooled)
        pooled = {
            str(at): unwrapped(self.model, element.variable, element.of(evaluator.variable(element.variable)))
            for at, element in enumerate(elements)
        }
        return list(by_chain(pooled, self.posterior.chains_and_draws).values())

    def outcomes(self) -> list[ir.Outcome]:
        """The one named, or else those that can be simulated."""
        if self.outcome is not None:
            columns = {column: one for one in self.model.outcomes for column in one.columns}
            found = [columns[named("outcome", self.outcome, list(columns))]]
        else:
            found = self.model.outcomes
        if not (found := [one for one in found if not has_custom(one)]):
            reason = "a `custom` density can't be simulated" if self.model.outcomes else "the model has no outcome"
            raise inapplicable(f"There is no outcome to draw, because {reason}.")
        return found

    def sample(self, prior: bool) -> Sample:
        pooled = {} if prior else thinned(self.posterior.pooled, MOST_DRAWS)
        model, values = on_fewer_rows(
            on_first_steps(self.model) if prior else self.model, pooled, MOST_ROWS, self.subject.seed
        )
        if prior:
            try:
                values = draw_prior(model, MOST_DRAWS, self.rng("prior"))
            except CannotSimulate as reason:
                raise inapplicable(f"The prior can't be drawn, because {reason}.") from None
        draws = max(map(len, values.values()), default=MOST_DRAWS)
        return Sample(without_custom(model), values, draws, sampled_rows(self.model, model) or "")

    def simulated(self, sample: Sample, shown: list[Response], rng: np.random.Generator) -> tuple[Pooled, str]:
        """New observations on the sample's rows, given the other outcomes, and a note on which groups they are in."""
        groups = self.groups or "fitted"
        note = groups_note(groups, list(dict.fromkeys(name for response in shown for name in response.group_columns)))
        if groups == "fitted":
            return simulate_outcomes(sample.model, sample.values, rng, chain=False, draws=sample.draws), note
        draws = SomeDraws(sample.model, sample.values, (1, sample.draws), self.subject.seed)
        values: Pooled = {}
        for name in dict.fromkeys(response.name for response in shown):
            values |= draws_on_rows(draws, [name], groups=groups).get([name])
        return values, note


def named(option: str, name: str, choices: list[str]) -> str:
    """The one of `choices` that the user's `name` means."""
    for spelling in (str(name), canonical_name(str(name))):
        if spelling in choices:
            return spelling
    guess = nearest(str(name), choices)
    fix = f"Did you mean `{guess}`?" if guess else f"Use {listing([f'`{one}`' for one in choices], 12, 'or')}."
    fix = fix if choices else f"Leave `{option}` out: the model has nothing that it could be."
    raise SpecError(Problem("bad-option", f"`{option}` can't be `{name}` in this plot.", fix=fix))
