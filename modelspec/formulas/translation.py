"""From a formula and its data to the text of a spec."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from modelspec.formulas.coefficients import PredictorTarget
from modelspec.formulas.draft import SpecDraft
from modelspec.formulas.families import SIGMA, AuxiliaryArgument, call_of, link_of
from modelspec.formulas.outcome import FormulaOutcome, LeftSide, known_error, read_left_side, read_outcome
from modelspec.formulas.predictor import FormulaPredictor
from modelspec.formulas.recognition import HEADING, could_be_formula, formula_lines, without_comments
from modelspec.formulas.rows import CompleteRows, names_in
from modelspec.formulas.scales import PriorScale, argument_scale, outcome_scale, typical_value
from modelspec.formulas.terms import Terms, read_expression, read_terms
from modelspec.formulas.wording import Names, comment, definition, number_text, round_scale, rounded, stem_of
from modelspec.frontend.mistakes import Mistake
from modelspec.frontend.names.headers import find_header
from modelspec.messages import Span, SpecError, listing
from modelspec.syntax import to_text, tree
from modelspec.syntax.limits import MOST_CHARACTERS, too_long
from modelspec.tables import Table

_MEAN_NAMES = {"binary": "p", "trials": "p", "ordinal": "eta"}


@dataclass(frozen=True)
class Options:
    """What a user passes beside a formula."""

    family: str | None = None
    link: str | None = None
    priors: Mapping[str, str] = field(default_factory=dict)
    weights: str | None = None


@dataclass(frozen=True)
class Formula:
    """`further` has the terms of each other argument, with the place of its name."""

    left: LeftSide
    terms: Terms
    further: dict[str, tuple[Terms, Span]]


def to_spec(text: str, table: Table, options: Options) -> str:
    """The spec that the formula `text` stands for, with default priors on the scale of `table`."""
    if len(text) > MOST_CHARACTERS:
        raise too_long()
    try:
        formula = _parsed(text, table, options.weights)
        _check_outcome_apart(formula)
        weights = formula.left.weights
        rows = CompleteRows(text, table, _expressions(formula), weights.id if weights else None)
        draft = SpecDraft(rows, Names(table.names), options.priors)
        source = _write_model(draft, formula, options)
        draft.check_priors_used()
    except Mistake as mistake:
        raise SpecError(mistake.problem, text) from None
    return _text(draft, source)


def _parsed(text: str, table: Table, weights: str | None) -> Formula:
    lines = formula_lines(text)
    if not could_be_formula(text) or lines[0].left.start == lines[0].left.end:
        fix = "Write one such as `y ~ x + (1 | g)`. A spec names its own distributions, and needs no `family`."
        raise Mistake("bad-formula", "This is not a regression formula.", None, fix)
    if not table.names:
        raise Mistake("needs-data", "A formula needs its data, for the labels and the priors.", None, "Pass the data.")
    left = _weighted(read_left_side(read_expression(text, lines[0].left)), weights, table)
    taken = {find_header(table, name.id) for name in names_in(left.outcome, *left.additions.values())}
    others = [name for name in table.names if name not in taken]
    sides = [read_terms(text, line.right, table.names, others) for line in lines]
    further: dict[str, tuple[Terms, Span]] = {}
    for line, terms in zip(lines[1:], sides[1:], strict=True):
        name = text[line.left.start : line.left.end]
        if name in further:
            raise Mistake("defined-twice", f"`{name}` has two lines.", line.left, "Join their terms with `+`.")
        further[name] = terms, line.left
    return Formula(left, sides[0], further)


def _weighted(left: LeftSide, weights: str | None, table: Table) -> LeftSide:
    """The option `weights` as `weights(...)` on the left, so that the spec's text keeps it."""
    if weights is None:
        return left
    if left.weights and find_header(table, left.weights.id) != find_header(table, weights):
        message = f"The formula is weighted by `{left.weights.id}`, but `weights` is `{weights}`."
        raise Mistake("bad-weights", message, left.weights.span, "Keep one of them.")
    call = tree.Call(tree.Name("weights"), (tree.Name(weights),))
    return replace(left, additions={"weights": call, **left.additions})


def _expressions(formula: Formula) -> Iterator[tree.Expr]:
    """The outcome, and then all else that reads the data."""
    yield from formula.left.complete
    yield from _predictors(formula)


def _predictors(formula: Formula) -> Iterator[tree.Expr]:
    for side in (formula.terms, *(terms for terms, _ in formula.further.values())):
        for group in side.groups:
            yield from group.by
        for terms in (side, *(group.effects for group in side.groups)):
            yield from (part for term in terms.terms for part in term)


def _check_outcome_apart(formula: Formula) -> None:
    """An outcome of one column can't be its own predictor. `I(after - before) ~ before` is another matter."""
    outcome = names_in(formula.left.outcome)
    for name in names_in(*_predictors(formula)):
        if outcome == [name]:
            raise Mistake("bad-formula", f"`{name.id}` is on both sides.", name.span, "Take it off the right side.")


def _write_model(draft: SpecDraft, formula: Formula, options: Options) -> str:
    """Write every line, and return where the default priors came from."""
    outcome = read_outcome(draft, formula.left, options.family)
    family, link = outcome.family, link_of(outcome.family, options.link)
    error, has_residual = known_error(draft, formula.left) or (None, SIGMA in family.others)
    arguments = [argument for argument in family.others if has_residual or argument is not SIGMA]
    _check_further_lines(formula, outcome, arguments)

    predictor = FormulaPredictor(draft, formula.terms)
    scale = outcome_scale(outcome, link, predictor.offset)
    filled = _write_mean(draft, predictor, formula.terms, outcome, link, scale, has_residual)
    for argument in arguments:
        filled[argument.name] = _write_argument(draft, formula, argument, outcome, scale)
    if error:
        filled["sigma"] = f"sqrt({error}^2 + {filled['sigma']}^2)" if has_residual else error

    distribution = call_of(family, link).format(n=outcome.trials_text, **filled)
    if outcome.censoring:
        distribution = f"Censored({distribution}, {outcome.censoring})"
    weights = f" | weights({to_text(formula.left.weights)})" if formula.left.weights else ""
    draft.model.insert(0, f"{outcome.text}{weights} ~ {distribution}{outcome.truncation}")
    return scale.source


def _check_further_lines(formula: Formula, outcome: FormulaOutcome, arguments: list[AuxiliaryArgument]) -> None:
    names = [argument.name for argument in arguments]
    for name, (_, span) in formula.further.items():
        if name not in names:
            message = f"A further line models another argument, and the family {outcome.family.name} has no `{name}`."
            fix = "For several outcomes, write the model as a spec."
            if names:
                fix = f"It has {listing([f'`{other}`' for other in names])}. {fix}"
            raise Mistake("unknown-argument", message, span, fix)


def _write_mean(
    draft: SpecDraft,
    predictor: FormulaPredictor,
    terms: Terms,
    outcome: FormulaOutcome,
    link: str,
    scale: PriorScale,
    has_residual: bool,
) -> dict[str, str]:
    """Write the outcome's own predictors, and return what they fill in the family's call."""
    kind = outcome.family.kind
    if kind == "categorical":
        scores = ["0"]
        for category in outcome.categories[1:]:
            prefix = f"mu_{stem_of(str(category))}"
            scores.append(draft.names.fresh(prefix))
            draft.model.append(definition(scores[-1], predictor.write(PredictorTarget(prefix), scale)))
        return {"mu": ", ".join(scores)}
    mean = draft.names.fresh(_MEAN_NAMES.get(kind, "mu"))
    if kind != "ordinal":
        draft.model.append(definition(_through(link, mean), predictor.write(PredictorTarget(), scale, has_residual)))
        return {"mu": mean}
    if terms.intercept is False:
        message = "An ordinal outcome's cutpoints are its intercepts, and can't be left out."
        raise Mistake("unsupported-term", message, None, "Leave out `0 +` or `- 1`.")
    cutpoints = draft.names.fresh("cutpoints")
    draft.model.append(definition(mean, predictor.write(PredictorTarget(cutpoints=cutpoints), scale)))
    return {"mu": mean, "cutpoints": cutpoints}


def _write_argument(
    draft: SpecDraft, formula: Formula, argument: AuxiliaryArgument, outcome: FormulaOutcome, scale: PriorScale
) -> str:
    """Write the argument's prior or its further line, and return its name in the spec."""
    name = draft.names.fresh(argument.name)
    if argument.name in formula.further:
        predictor = FormulaPredictor(draft, formula.further[argument.name][0])
        own = argument_scale(argument, outcome, scale, predictor.offset)
        terms = predictor.write(PredictorTarget(argument.name, shares_keys=False), own)
        draft.model.append(definition(_through(argument.link, name), terms))
    else:
        typical = typical_value(argument, outcome, scale)
        default = argument.prior.format(typical=number_text(rounded(typical, 4)), size=round_scale(math.exp(typical)))
        draft.add_prior(name, default, [name])
    return name


def _through(link: str, name: str) -> str:
    return name if link == "identity" else f"{link}({name})"


def _text(draft: SpecDraft, source: str) -> str:
    text = without_comments(draft.rows.text)
    heading = HEADING + comment("; ".join(text[line.left.start : line.right.end] for line in formula_lines(text)))
    paragraphs = [[heading, *draft.data_lines, *draft.model, *draft.references]]
    if draft.own_priors:
        paragraphs.append(["# Priors as given.", *draft.own_priors])
    if draft.default_priors:
        remarks = [f"Default priors, weak on {source}.", *dict.fromkeys(draft.remarks)]
        paragraphs.append([*(f"# {comment(remark)}" for remark in remarks), *draft.default_priors])
    if draft.varying:
        paragraphs.append(["# Effects whose spread is learnt from the data.", *draft.varying])
    return "\n\n".join("\n".join(lines) for lines in paragraphs) + "\n"
