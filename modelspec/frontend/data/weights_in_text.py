"""`y | weights(count) ~ ...`: frequency weights that the spec's own text names."""

from modelspec import ir
from modelspec.frontend.names.headers import find_header
from modelspec.frontend.names.roles import is_weights
from modelspec.messages import Problem, SpecError
from modelspec.syntax import tree
from modelspec.tables import Table


def weights_of(spec: tree.Spec, table: Table, option: str | None) -> str | None:
    """The column of weights, from the text or from the `weights` option. They must not name two."""
    found = option
    for call in _calls(spec):
        match call:
            case tree.Call(_, (tree.Name(name),), ()):
                if found is not None and (find_header(table, found) or found) != (find_header(table, name) or name):
                    message = f"The rows are weighted by both `{found}` and `{name}`."
                    raise SpecError(Problem("bad-weights", message, call.span, "Keep one of them."), spec.source)
                if found is None and find_header(table, name):  # one that is not in the data is an unknown name
                    found = name
            case _:
                fix = "Write `y | weights(count) ~ ...`, with the counts in the data."
                raise SpecError(Problem("bad-weights", "`weights` takes one column.", call.span, fix), spec.source)
    return found


def check_weighted_lines(model: ir.Model) -> None:
    """Weights repeat whole rows. So they must be on every line of the outcomes along those rows, and on no other."""
    spec = model.spec
    weighted = {line.span for line in spec.statements if isinstance(line, tree.Tilde) and _calls_of(line)}
    if not weighted:
        return
    cases = {case.span: outcome.dims[:1] for outcome in model.outcomes for case in outcome.cases}
    problems = [
        Problem("bad-weights", "Only an outcome can have `weights`.", span, "Move it to the outcome's line.")
        for span in weighted - cases.keys()
    ]
    rows = {cases[span] for span in weighted & cases.keys()}
    message = "Another line weights these rows, and weights repeat a whole row."
    problems += [
        Problem("bad-weights", message, span, "Add the same `| weights(...)` here.")
        for span, along in cases.items()
        if along in rows and span not in weighted
    ]
    if problems:
        raise SpecError(problems, spec.source)


def _calls(spec: tree.Spec) -> list[tree.Expr]:
    return [call for line in spec.statements if isinstance(line, tree.Tilde) for call in _calls_of(line)]


def _calls_of(line: tree.Tilde) -> list[tree.Expr]:
    return [condition for condition in line.conditions if is_weights(condition)]
