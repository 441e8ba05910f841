"""The loops of recursions."""

from modelspec.engine.machine.calls import Kernel, input_at
from modelspec.engine.machine.native import Pointer, after, call_routine, floats_at, integers_at


@Kernel
def propagate(out: Pointer, inputs: Pointer, workspace: int, settings: Pointer) -> None:
    """Start from the first input. Then each edge (to, from, weight) adds a multiple of one value to another.

    The weights are places in the second input. A product with 0 adds nothing, whatever its other factor is.
    """
    size, count, edges = settings[0], settings[1], integers_at(settings[2])
    start, weights = input_at(inputs, workspace, 0), input_at(inputs, workspace, 1)
    for i in range(size):
        out[i] = start[i]
    for edge in range(count):
        value, weight = out[edges[3 * edge + 1]], weights[edges[3 * edge + 2]]
        if value != 0.0 and weight != 0.0:
            out[edges[3 * edge]] += weight * value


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
