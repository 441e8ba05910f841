"""The left side of a formula: the outcome, what is added after its bar, and its family."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from modelspec.formulas.draft import SpecDraft
from modelspec.formulas.families import FormulaFamily, family_named, is_whole
from modelspec.formulas.variables import arguments_of, call_name, is_true, without_identity
from modelspec.formulas.wording import factor_text, label_text, stem_of
from modelspec.frontend.mistakes import Mistake, quoted
from modelspec.functions.links import LINKS
from modelspec.functions.operations import Array
from modelspec.functions.records import FUNCTION_NAMES
from modelspec.ir.labels import label_of
from modelspec.messages import DataError, Problem, listing
from modelspec.syntax import to_text, tree
from modelspec.tables import Column, Label

# With a median above this, a count is about Normal, and whole numbers are more likely a rounded measurement.
SMALL_COUNT = 20
MOST_CATEGORIES = 50  # each but the first has a copy of every term

ADDITIONS = ("trials", "cens", "trunc", "se", "weights")

# Bambi wraps the outcome in these, where brms adds to it.
_WRAPPERS = {
    **dict.fromkeys(("p", "prop", "proportion"), "trials"),
    "censored": "cens",
    "truncated": "trunc",
    "weighted": "weights",
}
_AS_LABELS = {**dict.fromkeys(("C", "factor", "as.factor"), "categorical"), "ordered": "ordinal"}  # with the family
_CENSORING_CODES = {"left": -1, "none": 0, "right": 1, "interval": 2}


@dataclass(frozen=True)
class LeftSide:
    """`additions` are the calls after the bar, by name. `as_labels` is a call round the outcome, such as `factor`."""

    outcome: tree.Expr
    additions: dict[str, tree.Call] = field(default_factory=dict)
    as_labels: str | None = None

    @property
    def complete(self) -> list[tree.Expr]:
        """What needs a value in each row. The upper end of an interval may be empty."""
        found = [self.outcome, *(call for name, call in self.additions.items() if name != "cens")]
        if "cens" in self.additions:
            found.append(arguments_of(self.additions["cens"], "x", "y2")["x"])
        return found

    @property
    def weights(self) -> tree.Name | None:
        if "weights" not in self.additions:
            return None
        column = arguments_of(self.additions["weights"], "x")["x"]
        if not isinstance(column, tree.Name):
            message = f"{quoted(self.additions['weights'])} needs the name of a column."
            raise Mistake("bad-weights", message, column.span, "Put the counts in the data.")
        return column


@dataclass(frozen=True, eq=False)
class FormulaOutcome:
    """`text` is the left side in the spec, and `values` are what its distribution is of.

    `categories` are those of a categorical outcome. `exact` is the share of the rows that have no open end.
    """

    text: str
    values: Array
    family: FormulaFamily
    trials: Array | None = None
    trials_text: str = ""
    categories: tuple[Label, ...] = ()
    censoring: str = ""
    exact: float = 1.0
    truncation: str = ""
    is_transformed: bool = False


def read_left_side(node: tree.Expr) -> LeftSide:
    calls: list[tree.Expr] = []
    if isinstance(node, tree.Operation) and node.operators == ("|",):
        node, added = node.operands
        is_sum = isinstance(added, tree.Operation) and set(added.operators) == {"+"}
        calls += added.operands if isinstance(added, tree.Operation) and is_sum else [added]
    as_labels = None
    match node:
        case tree.Call(tree.Name(name), (outcome,), ()) if name in _AS_LABELS:
            as_labels, node = name, outcome
        case tree.Call(tree.Name("cbind"), (successes, failures), ()):
            calls.append(tree.Call(tree.Name("trials"), (_total(successes, failures),), span=node.span))
            node = successes
        case tree.Call(tree.Name(name), (outcome, *others)) if name in _WRAPPERS:
            if name == "censored":  # the upper end of an interval comes before the status
                others.reverse()
            calls.append(replace(node, function=tree.Name(_WRAPPERS[name]), arguments=tuple(others)))
            node = outcome
        case tree.Index(column, (tree.Text(label) | tree.Name(label),)):
            node = tree.Operation((column, tree.Text(label, span=node.span)), ("==",), span=node.span)
        case tree.Call(tree.Name(name)) if name not in FUNCTION_NAMES or name in ("c", "cbind"):
            fix = "Write `time | cens(status == 0) ~ ...`." if name == "Surv" else "Write the model as a spec."
            raise Mistake("unsupported-term", f"The outcome {quoted(node)} is not supported.", node.span, fix)
    additions: dict[str, tree.Call] = {}
    for call in calls:
        kind = call_name(call)
        if not isinstance(call, tree.Call) or kind not in ADDITIONS or kind in additions:
            fix = f"It can have each of {listing([f'`{name}()`' for name in ADDITIONS])} once, joined by `+`."
            raise Mistake("unsupported-term", f"{quoted(call)} is not supported on the left side.", call.span, fix)
        additions[kind] = call
    return LeftSide(without_identity(node), additions, as_labels)


def _total(successes: tree.Expr, failures: tree.Expr) -> tree.Expr:
    match failures:
        case tree.Operation((trials, same), ("-",)) if same == successes:
            return trials
    return tree.Operation((successes, failures), ("+",), span=failures.span)


def read_outcome(draft: SpecDraft, left: LeftSide, family_name: str | None) -> FormulaOutcome:
    column = draft.rows.column(left.outcome)
    if column.values.ndim != 1:
        message = f"The outcome {quoted(left.outcome)} is a matrix."
        raise Mistake("unsupported-term", message, left.outcome.span, "Use one column, or write the model as a spec.")
    family = family_named(_usual_family(left, column) if family_name is None else family_name)
    if family.name == "binomial" and "trials" not in left.additions and _is_binary(column):
        family = family_named("bernoulli")
    _check_additions(left, family)
    if family.kind == "binary":
        outcome = _binary(draft, left.outcome, column, family)
    elif family.kind in ("ordinal", "categorical"):
        outcome = _categories(draft, left, column, family)
    else:
        outcome = _numeric(draft, left.outcome, family)
    if "trials" in left.additions:
        trials = arguments_of(left.additions["trials"], "n")["n"]
        outcome = replace(outcome, trials=draft.rows.vector(trials), trials_text=to_text(trials))
    if "cens" in left.additions:
        outcome = _censored(draft, left.additions["cens"], outcome)
    if "trunc" in left.additions:
        outcome = replace(outcome, truncation=_truncation(draft, left.additions["trunc"]))
    _check_values(draft, left.outcome, outcome)
    return outcome


def known_error(draft: SpecDraft, left: LeftSide) -> tuple[str, bool] | None:
    """The column of `se(...)` in the spec, and whether there is a residual sd besides."""
    if "se" not in left.additions:
        return None
    arguments = arguments_of(left.additions["se"], "x", "sigma")
    draft.rows.vector(arguments["x"])
    text = factor_text(arguments["x"])
    return f"({text})" if "^" in text else text, is_true(arguments.get("sigma"))


def _is_binary(column: Column) -> bool:
    if column.levels is None:
        return bool(np.isin(column.values, (0, 1)).all())
    return len(np.unique(column.values)) == 2


def _usual_family(left: LeftSide, column: Column) -> str:
    if "trials" in left.additions:
        return "binomial"
    if "se" in left.additions:
        return "normal"
    if _is_binary(column) or len(np.unique(column.values)) == 2:
        return "bernoulli"
    if column.ordered:
        return "ordinal"
    if left.as_labels:
        return _AS_LABELS[left.as_labels]
    if column.levels is not None:
        return "categorical"
    values = column.values
    if is_whole(values) and values.min() >= 0 and np.median(values) <= SMALL_COUNT:
        message = (
            f"{quoted(left.outcome)} holds small whole numbers, from {values.min():g} to {values.max():g}, "
            "which could be counts, ratings or measurements."
        )
        fix = 'Choose the `family`: "poisson" or "negbinomial" for counts, "ordinal" for ratings, or "normal".'
        raise Mistake("needs-family", message, left.outcome.span, fix)
    return "normal"


def _check_additions(left: LeftSide, family: FormulaFamily) -> None:
    is_number = family.kind not in ("binary", "ordinal", "categorical")
    if is_number and left.as_labels:
        message = f"The family {family.name} is for numbers, but `{left.as_labels}` makes the outcome labels."
        raise Mistake("labels-as-number", message, left.outcome.span, "Choose another `family`, or leave the call out.")
    allowed = {"trials": family.kind == "trials", "se": family.takes_se, "cens": is_number, "trunc": is_number}
    for name, call in left.additions.items():
        if not allowed.get(name, True):
            message = f"The family {family.name} can't have `{name}`."
            raise Mistake("unsupported-term", message, call.span, "Choose another `family`, or leave it out.")
    if family.kind == "trials" and "trials" not in left.additions:
        name = quoted(left.outcome)[1:-1]
        fix = f"Write `{name} | trials(n) ~ ...`, or `cbind({name}, failures) ~ ...`."
        raise Mistake("needs-trials", f"The family {family.name} needs the number of trials.", left.outcome.span, fix)


def _numeric(draft: SpecDraft, node: tree.Expr, family: FormulaFamily) -> FormulaOutcome:
    """A transform that the language can undo stays on the left, so that predictions are on the column's scale."""
    values = draft.rows.vector(node)
    match node:
        case tree.Call(tree.Name(name), (tree.Name(),), ()) if name in LINKS and LINKS[name].log_slope:
            if family.kind == "real":
                return FormulaOutcome(to_text(node), values, family, is_transformed=True)
    return FormulaOutcome(draft.as_column(node), values, family)


def _binary(draft: SpecDraft, node: tree.Expr, column: Column, family: FormulaFamily) -> FormulaOutcome:
    """Of two labels or other values, the later counts as 1."""
    if column.levels is None and _is_binary(column):
        return FormulaOutcome(draft.as_column(node), column.values, family)
    distinct = np.unique(column.values)
    if len(distinct) != 2:
        message = f"The family {family.name} needs two values, but {quoted(node)} has {len(distinct):,}."
        raise Mistake("outside-support", message, node.span, "Choose another `family`, or compare: `I(y > 0) ~ ...`.")
    success = label_of(column.levels, distinct[1])
    name = draft.names.fresh(stem_of(to_text(node)), "is", stem_of(str(success)))
    draft.data_lines.append(f"{name} = ({factor_text(node)} == {label_text(success)})")
    return FormulaOutcome(name, (column.values == distinct[1]).astype(float), family)


def _categories(draft: SpecDraft, left: LeftSide, column: Column, family: FormulaFamily) -> FormulaOutcome:
    """Numbers count from 0 if there is one, and otherwise from 1, as in a spec."""
    node, categories, values = left.outcome, column.levels, column.values
    if categories is None:
        distinct = np.unique(values)
        first = 0 if distinct[0] == 0 else 1
        size = distinct[-1] - first + 1
        # A scale may have ratings that nobody gave. With most of them unused, the numbers are no ranks.
        most = 2 * len(distinct) if family.kind == "ordinal" and not left.as_labels else len(distinct)
        if not is_whole(distinct) or distinct[0] < 0 or size > most:
            found = listing([f"{value:g}" for value in distinct])
            message = f"The categories of {quoted(node)} must be numbered from 0 or 1, but are {found}."
            raise Mistake("outside-support", message, node.span, "Number them, or make the column a categorical.")
        categories = tuple(range(first, first + int(size)))
    if len(categories) < 2 or (family.kind == "categorical" and len(categories) > MOST_CATEGORIES):
        message = (
            f"A categorical outcome has 2 to {MOST_CATEGORIES} labels, and {quoted(node)} has {len(categories):,}."
        )
        raise Mistake("too-large", " ".join([message, *column.notes]), node.span, "Check that it is the outcome.")
    return FormulaOutcome(draft.as_column(node), values, family, categories=categories)


def _censored(draft: SpecDraft, call: tree.Call, outcome: FormulaOutcome) -> FormulaOutcome:
    """brms's codes: 1, TRUE or "right"; -1 or "left"; 0 or "none"; and, with an upper end, 2 or "interval"."""
    arguments = arguments_of(call, "x", "y2")
    node, allowed = arguments["x"], (-1, 0, 1, 2) if "y2" in arguments else (-1, 0, 1)
    column = draft.rows.column(node)
    present = [label_of(column.levels, value) for value in np.unique(column.values)]
    codes = {label: _CENSORING_CODES.get(label) if isinstance(label, str) else label for label in present}
    if wrong := [label_text(label) for label, code in codes.items() if code not in allowed]:
        message = f'{quoted(call)} has {listing(wrong)}, but takes 1 or "right", -1 or "left", and 0 or "none".'
        fix = f"Say which rows are censored, as in `cens({quoted(node)[1:-1]} == {label_text(present[0])})`."
        fix += ' For 2 or "interval", add the upper end: `cens(c, y2)`.'
        raise Mistake("outside-support", message, call.span, fix)
    is_test = isinstance(node, tree.Unary | tree.Operation) and set(codes) <= {0, 1}
    sides = {label: "right" if code == 1 else "left" for label, code in codes.items() if code}
    flags = [f"{side} = {factor_text(node)} == {label_text(label)}" for label, side in sides.items()]
    if is_test:
        flags = [f"right = {to_text(node)}"]
    if "y2" in arguments:
        tests = {code: f"{factor_text(node)} == {label_text(label)}" for label, code in codes.items()}
        flags = [_interval(call, outcome, tests, to_text(arguments["y2"]))]
    exact = [value for value in np.unique(column.values) if codes[label_of(column.levels, value)] in (0, 2)]
    share = max(int(np.isin(column.values, exact).sum()), 1) / len(column.values)
    return replace(outcome, censoring=", ".join(flags), exact=share)


def _interval(call: tree.Call, outcome: FormulaOutcome, tests: Mapping[float | None, str], upper_end: str) -> str:
    """The argument of `Censored`, from the test for each of brms's codes that occurs."""
    if outcome.is_transformed or outcome.family.kind in ("count", "trials"):
        message = "In a formula, an interval needs a continuous outcome with no transform."
        fix = "In a spec, write `Censored(..., interval = c(lo, hi))`. That includes both ends, on the column's scale."
        raise Mistake("unsupported-term", message, call.span, fix)
    lower = upper = outcome.text
    if -1 in tests:
        lower = f"ifelse({tests[-1]}, -Inf, {lower})"
    for code, end in ((1, "Inf"), (2, upper_end)):
        if code in tests:
            upper = f"ifelse({tests[code]}, {end}, {upper})"
    return f"interval = c({lower}, {upper})"


def _truncation(draft: SpecDraft, call: tree.Call) -> str:
    bounds = arguments_of(call, "lb", "ub", required=0)
    ends = []
    for name in ("lb", "ub"):
        if name not in bounds or to_text(bounds[name]).lstrip("-") in ("Inf", "None"):
            ends.append("")
        else:
            draft.rows.vector(bounds[name])
            ends.append(to_text(bounds[name]))
    if not any(ends):
        raise Mistake("unsupported-term", f"{quoted(call)} has no bound.", call.span, "Write `trunc(lb = 0, ub = 10)`.")
    return f" T[{ends[0]}, {ends[1]}]"


def _check_values(draft: SpecDraft, node: tree.Expr, outcome: FormulaOutcome) -> None:
    """Only what the default priors rest on. The spec's own checks do the rest."""
    values, kind = outcome.values, outcome.family.kind
    wrong, needs = np.zeros(len(values), bool), ""
    if kind in ("logged", "positive", "count"):
        wrong, needs = values < 0, "0 or more"
    elif kind == "share":
        ends = outcome.family.ends
        wrong = ((values <= 0) | (values >= 1)) & ~np.isin(values, ends)
        needs = listing(["strictly between 0 and 1", *(f"{end:g}" for end in ends)], last="or")
    elif outcome.trials is not None:
        wrong, needs = (values < 0) | (values > outcome.trials), f"from 0 to `{outcome.trials_text}`"
    if wrong.any():
        at = int(wrong.argmax())
        message = (
            f"{quoted(node)} is {values[at]:g} in row {draft.rows.numbers[at]}, "
            f"but the family {outcome.family.name} needs values that are {needs}."
        )
        problem = Problem("outside-support", message, node.span, "Correct the data, or choose another `family`.")
        raise DataError(problem, draft.rows.text)
    informative = values[values > 0] if kind in ("logged", "positive") else values
    if kind in ("real", "logged", "positive", "share") and len(np.unique(informative)) < 2:
        message = f"{quoted(node)} never varies, so it gives the default priors no scale."
        problem = Problem("constant-column", message, node.span, "Check the data, or write the model as a spec.")
        raise DataError(problem, draft.rows.text)
