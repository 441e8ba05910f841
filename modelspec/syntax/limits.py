"""The stated limits on a spec, far above real use."""

from modelspec.messages import Problem, Span, SpecError

MOST_CHARACTERS = 500_000
LONGEST_NAME = 1_000
MOST_STATEMENTS = 10_000
MOST_NESTING = 50  # of brackets, and of the tree, so that later stages can recurse freely
MOST_PASTED_VALUES = 500_000
MOST_MISTAKES = 200  # reading stops after this many


def too_long() -> SpecError:
    fix = "Keep the data in a table of its own, and index parameters by a column, as in `a[group]`."
    return SpecError(Problem("too-long", f"A spec can have at most {MOST_CHARACTERS:,} characters.", fix=fix))


def name_too_long(span: Span) -> Problem:
    return Problem("name-too-long", f"A name can have at most {LONGEST_NAME:,} characters.", span, "Shorten it.")


def too_many_statements(span: Span) -> Problem:
    fix = "Give many parameters one line, as in `a[group] ~ Normal(0, 1)`."
    return Problem("too-many-statements", f"A spec can have at most {MOST_STATEMENTS:,} statements.", span, fix)


def too_many_values(span: Span) -> Problem:
    message = f"A pasted call can hold at most {MOST_PASTED_VALUES:,} values."
    return Problem("too-many-values", message, span, "Give the data as a table or a file.")


def too_deep(span: Span) -> Problem:
    fix = "Give the inner part a name on a line of its own, as in `part = ...`."
    return Problem("too-deep", f"This is nested more than {MOST_NESTING} levels deep.", span, fix)
