"""The loops of recursions."""

from modelspec.engine.machine.calls import Kernel, input_at
from modelspec.native.intrinsics import Pointer, after, call_routine, floats_at, integers_at


@Kernel
def propagate(out: Pointer, inputs: Pointer, workspace: int, settings: Pointer) -> None:
    """Start from the first input. Then each edge (to, from, weight) adds a multiple of one value to another.

    The weights are places in the second input. A product with 0 adds nothing, whatever its other factor is.
    Given a third input, the values of a run along the opposite edges, the weights' gradient follows the results.
    """
    size, count, edges, slope_count = settings[0], settings[1], integers_at(settings[2]), settings[3]
    start, weights = input_at(inputs, workspace, 0), input_at(inputs, workspace, 1)
    solved, slopes = input_at(inputs, workspace, 2 if slope_count else 0), after(out, size)
    for i in range(size):
        out[i] = start[i]
    for i in range(slope_count):
        slopes[i] = 0.0
    last, latest = -1, 0.0  # a series reads what it has just written, which needn't go through memory
    for edge in range(count):
        target, source, place = edges[3 * edge], edges[3 * edge + 1], edges[3 * edge + 2]
        value = latest if source == last else out[source]
        if value != 0.0:
            if weights[place] != 0.0:
                last, latest = target, out[target] + weights[place] * value
                out[target] = latest
            if slope_count:
                slopes[place] += value * solved[target]


@Kernel
def step_through(out: Pointer, inputs: Pointer, workspace: int, settings: Pointer) -> None:
    """Run a step program for each group of rows in turn. A register has a lane for each row of a group."""
    size, states, pasts, groups, lanes = settings[0], settings[1], settings[2], settings[3], settings[4]
    rows, sources = integers_at(settings[5]), integers_at(settings[6])
    run, code, length = settings[7], settings[8], settings[9]
    register_count, initial, outputs = settings[10], floats_at(settings[11]), integers_at(settings[12])
    input_count, is_column = settings[13], integers_at(settings[14])
    registers = after(out, states * size)
    for i in range(register_count):
        value = input_at(inputs, workspace, i - pasts)[0] if 0 <= i - pasts < input_count else initial[i]
        for lane in range(lanes):
            registers[i * lanes + lane] = value
    for group in range(groups):
        first = group * lanes
        for i in range(pasts * lanes):
            source = sources[first * pasts + i]
            registers[i] = out[source] if source >= 0 else 1.0
        for i in range(input_count):
            if is_column[i]:
                column = input_at(inputs, workspace, i)
                for lane in range(lanes):
                    registers[(pasts + i) * lanes + lane] = column[rows[first + lane]]
        call_routine(run, (code, length, registers))
        for state in range(states):
            for lane in range(lanes):
                out[state * size + rows[first + lane]] = registers[outputs[state] * lanes + lane]
