"""What the user is told: problems, findings, and the wording of lists and (in `numbers`) of numbers."""

from modelspec.messages.lists import counted, listing, names, nearest, rows_named
from modelspec.messages.problems import (
    MOST_PROBLEMS_SHOWN,
    NOWHERE,
    DataError,
    Finding,
    ModelspecError,
    Problem,
    Severity,
    Span,
    SpecError,
    none_fails,
    terminal_width,
)

__all__ = [
    "MOST_PROBLEMS_SHOWN",
    "NOWHERE",
    "DataError",
    "Finding",
    "ModelspecError",
    "Problem",
    "Severity",
    "Span",
    "SpecError",
    "counted",
    "listing",
    "names",
    "nearest",
    "none_fails",
    "rows_named",
    "terminal_width",
]
