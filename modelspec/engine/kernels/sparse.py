"""A sparse matrix times a vector, the factor L D L' with its adjoint, and solves with L.

The settings of each start with a count of rows or columns, then their `starts`, and the `index` of each entry.
A factor is D followed by L's entries below the diagonal. Its `targets` say, for each pair of entries in a column of L,
which entry their product updates.
"""

import math

from modelspec.engine.machine.calls import Kernel, input_at
from modelspec.native.intrinsics import Pointer, after, floats_at, integers_at


@Kernel
def matvec(out: Pointer, inputs: Pointer, workspace: int, settings: Pointer) -> None:
    starts, index, weights = integers_at(settings[1]), integers_at(settings[2]), floats_at(settings[3])
    vector = input_at(inputs, workspace, 0)
    for row in range(settings[0]):
        even, odd, entry, end = 0.0, 0.0, starts[row], starts[row + 1]  # two sums, so that neither waits for the other
        while entry + 1 < end:
            even += weights[entry] * vector[index[entry]]
            odd += weights[entry + 1] * vector[index[entry + 1]]
            entry += 2
        if entry < end:
            even += weights[entry] * vector[index[entry]]
        out[row] = even + odd


@Kernel
def factor(out: Pointer, inputs: Pointer, workspace: int, settings: Pointer) -> None:
    size, starts, index, targets = settings[0], integers_at(settings[1]), integers_at(settings[2]), settings[3]
    given, lower, target, pair = input_at(inputs, workspace, 0), after(out, size), integers_at(targets), 0
    for entry in range(size + starts[size]):
        out[entry] = given[entry]
    for column in range(size):
        if not out[column] > 0:
            out[column] = math.nan
        inverse, start = 1 / out[column], starts[column]
        for entry in range(start, starts[column + 1]):
            unscaled = lower[entry]
            lower[entry] = unscaled * inverse
            out[index[entry]] -= unscaled * inverse * unscaled
            for earlier in range(start, entry):
                lower[target[pair]] -= unscaled * lower[earlier]
                pair += 1


@Kernel
def factor_adjoint(out: Pointer, inputs: Pointer, workspace: int, settings: Pointer) -> None:
    """From a factor and its gradient to the gradient of the matrix's entries."""
    size, starts, index, targets = settings[0], integers_at(settings[1]), integers_at(settings[2]), settings[3]
    pivots, given = input_at(inputs, workspace, 0), input_at(inputs, workspace, 1)
    lower, given_lower, slopes = after(pivots, size), after(given, size), after(out, size)
    target, pair = integers_at(targets), settings[4]
    for column in range(size - 1, -1, -1):
        start, end = starts[column], starts[column + 1]
        pair -= (end - start) * (end - start - 1) // 2
        place = pair
        for entry in range(start, end):  # `slopes` first gathers what comes back through the column's updates
            own = lower[entry]
            gathered = 2 * out[index[entry]] * own
            for earlier in range(start, entry):
                slope = slopes[target[place]]
                gathered += slope * lower[earlier]
                slopes[earlier] += slope * own
                place += 1
            slopes[entry] = gathered
        inverse, total = 1 / pivots[column], given[column]
        for entry in range(start, end):
            direct = given_lower[entry] * inverse
            total += (0.5 * slopes[entry] - direct) * lower[entry]
            slopes[entry] = direct - slopes[entry]
        out[column] = total


@Kernel
def solve(out: Pointer, inputs: Pointer, workspace: int, settings: Pointer) -> None:
    size, starts, index = settings[0], integers_at(settings[1]), integers_at(settings[2])
    lower, vector = input_at(inputs, workspace, 0), input_at(inputs, workspace, 1)
    for row in range(size):
        out[row] = vector[row]
    for column in range(size):
        solved = out[column]
        for entry in range(starts[column], starts[column + 1]):
            out[index[entry]] -= lower[entry] * solved


@Kernel
def solve_transposed(out: Pointer, inputs: Pointer, workspace: int, settings: Pointer) -> None:
    size, starts, index = settings[0], integers_at(settings[1]), integers_at(settings[2])
    lower, vector = input_at(inputs, workspace, 0), input_at(inputs, workspace, 1)
    for column in range(size - 1, -1, -1):
        left = vector[column]
        for entry in range(starts[column + 1] - 1, starts[column] - 1, -1):  # the value that was solved last, last
            left -= lower[entry] * out[index[entry]]
        out[column] = left


@Kernel
def outer(out: Pointer, inputs: Pointer, workspace: int, settings: Pointer) -> None:
    """Minus the outer product of two vectors, at a pattern's entries. The settings end with each entry's column."""
    starts, rows, columns = integers_at(settings[1]), integers_at(settings[2]), integers_at(settings[3])
    by_row, by_column = input_at(inputs, workspace, 0), input_at(inputs, workspace, 1)
    for entry in range(starts[settings[0]]):
        out[entry] = -by_row[rows[entry]] * by_column[columns[entry]]
