"""The posterior of an expression, of several, or of anything that has draws."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from modelspec import ir
from modelspec.distributions.circles import Circle
from modelspec.frontend import analyse_query
from modelspec.functions.operations import Array
from modelspec.inference.analytic.chances import chances
from modelspec.inference.analytic.marginals import Listed, Marginal, marginal_of
from modelspec.inference.analytic.reduction import Reduced
from modelspec.inference.posterior import Posterior
from modelspec.messages import DataError, Problem, SpecError, listing
from modelspec.predict import Groups
from modelspec.results.questions.elements import Elements
from modelspec.results.questions.question import Question, ask
from modelspec.results.questions.sampled import Sampled, SampledAngle
from modelspec.results.questions.wording import posterior_source, remarks, source
from modelspec.stats.diagnostics import monte_carlo_errors
from modelspec.tables import Label, Table


@dataclass(frozen=True, eq=False)
class Estimated:
    """A marginal for each of the `elements`, and its circle if it is an angle. `source` says where they are from.

    Only on request, `draws` gives (element, chain, draw), and `positive` each element's probability of being above 0.
    `reference` is the value that means no effect, if there is one.
    """

    text: str
    elements: Elements
    marginals: Sequence[Marginal]
    circles: Sequence[Circle | None]
    source: str
    analytic: bool
    draws: Callable[[], Array]
    positive: Callable[[], Array]
    learnt: Mapping[str, float] = field(default_factory=dict)
    notes: Sequence[str] = ()
    reference: float | None = None


def estimate(
    posterior: Posterior, text: str, table: Table | None = None, new_groups: bool = False, groups: Groups = "fitted"
) -> Estimated:
    question = ask(posterior, text, table, new_groups, groups)
    if marginals := question.in_closed_form(_zero_or_one if question.is_condition else marginal_of):
        draws, positive = partial(_first_replicates, question), partial(_positive_in_closed_form, question)
        circles = [None] * len(marginals)
        found = Estimated(question.text, question.elements, marginals, circles, "", True, draws, positive)
    else:
        values = question.draws()
        question.require_defined(values)
        found = _sampled(posterior, question.text, question.elements, values, question.circle)
    return replace(found, source=source(question, found.analytic), learnt=question.learnt, notes=remarks(question))


def estimate_several(
    posterior: Posterior, texts: Mapping[str, str], table: Table | None, new_groups: bool, groups: Groups
) -> Estimated:
    """The expressions under their names, with `name[label]` for each element of one that has several.

    One that reads no data is asked without the table, so long as another does read it.
    """
    if not texts:
        raise SpecError(Problem("bad-option", "There is nothing to estimate.", fix='Write `{"gap": "a - b"}`.'))
    parts, unread = {}, []
    for name, text in texts.items():
        try:
            parts[name] = estimate(posterior, text, table, new_groups, groups)
        except DataError as error:
            if error.problems[0].code != "unread-data" or _reads_data(posterior.model, text):
                raise
            unread.append(error)
            parts[name] = estimate(posterior, text, None, new_groups, groups)
    if len(unread) == len(parts):
        raise unread[0]
    labels: list[tuple[Label, ...]] = []
    for name, part in parts.items():
        cells = [", ".join(map(str, cell)) for cell in part.elements.labels]
        labels += [(f"{name}[{cell}]",) for cell in cells] if len(cells) > 1 else [(str(name),)]
    each = list(parts.values())
    return Estimated(
        listing(list(texts)),
        Elements(["quantity"], labels),
        [marginal for part in each for marginal in part.marginals],
        [circle for part in each for circle in part.circles],
        " or ".join(dict.fromkeys(part.source for part in each)),
        all(part.analytic for part in each),
        partial(_joined, [part.draws for part in each]),
        partial(_joined, [part.positive for part in each]),
        {text: value for part in each for text, value in part.learnt.items()},
        list(dict.fromkeys(note for part in each for note in part.notes)),
    )


def from_draws(
    posterior: Posterior, text: str, pooled: Array, headings: Sequence[str], labels: Sequence[tuple[Label, ...]]
) -> Estimated:
    """`pooled` is (draws, elements)."""
    draws = np.ascontiguousarray(pooled.T).reshape(-1, *posterior.chains_and_draws, 1)
    return _sampled(posterior, text, Elements(headings, labels), draws, None)


def _sampled(posterior: Posterior, text: str, elements: Elements, draws: Array, circle: Circle | None) -> Estimated:
    """`draws` are (element, chain, draw, replicate)."""
    with np.errstate(all="ignore"):
        if circle:
            draws = circle.unwrapped(draws.reshape(len(draws), -1)).reshape(draws.shape)
        errors = monte_carlo_errors(draws.mean(axis=-1), independent=not posterior.method.has_chains)[:, 0]
    sampled = partial(SampledAngle, circle=circle) if circle else Sampled
    marginals = [sampled(*pair) for pair in zip(draws, errors.tolist(), strict=True)]
    first, positive = partial(np.asarray, draws[..., 0]), partial(_share_positive, draws)
    how = posterior_source(posterior, analytic=False)
    return Estimated(text, elements, marginals, [circle] * len(draws), how, False, first, positive)


def _reads_data(model: ir.Model, text: str) -> bool:
    query = analyse_query(model, text)
    return not query.model.ancestors(ir.Ref(query.name)).isdisjoint(model.data)


def _first_replicates(question: Question) -> Array:
    return question.draws()[..., 0]


def _share_positive(draws: Array) -> Array:
    return np.where(np.isnan(draws), np.nan, draws > 0).reshape(len(draws), -1).mean(axis=1)


def _positive_in_closed_form(question: Question) -> Array:
    definition, model = question.definition, question.posterior.model
    if not question.is_condition:
        definition = replace(definition, value=ir.apply("gt", definition.value, 0))
    test = question.with_model(replace(model, variables={**model.variables, question.name: definition}))
    pairs = test.in_closed_form(chances)
    return np.array([met / (met + unmet) for met, unmet in pairs]) if pairs else _share_positive(question.draws())


def _joined(parts: Sequence[Callable[[], Array]]) -> Array:
    return np.concatenate([part() for part in parts])


def _zero_or_one(reduced: Reduced) -> Marginal | None:
    found = chances(reduced)
    return Listed(np.array([1.0, 0.0]), np.array(found)) if found else None
