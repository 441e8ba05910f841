"""An adaptive solver for ordinary differential equations, with the derivatives of the solution.

Steps are Dormand and Prince's explicit ones of order 5, and Hairer and Wanner's L-stable SDIRK of order 4 while the
system is stiff. Each state is followed in memory by its derivatives, which take the same steps but don't choose them.
"""

import math
from enum import IntEnum, auto
from typing import NamedTuple

from modelspec.engine.machine.calls import Kernel, input_at
from modelspec.native.intrinsics import Pointer, after, call_routine, floats_at, inlined, integers_at, kernel

STAGES = 7  # of the explicit method, and the length of each row of weights
IMPLICIT_STAGES, DIAGONAL = 5, 0.25
VECTORS = STAGES + 5  # of states and their derivatives, in the scratch
TIME_ROW, ERROR_ROW = STAGES, STAGES + 1  # in a method's weights, after those of its stages. Dense output comes next.

_OWN_FLOOR = 1e-6  # of a state's largest size so far. Below that, its error is absolute and not relative.
_SHARED_FLOOR = 1e-12  # of the largest state's, for one that starts at 0
_STIFF = 2.5  # the step times the fastest rate. Past 3.3 the explicit method is unstable.
_STIFF_STEPS = 10
_WORTH_SWITCHING = 100  # explicit steps still to go. An implicit one costs about five.
_MOST_FORCED = 100  # steps too short to shorten, as where a state leaves 0 like a high power
# A search for modes tries wild values. So a solve is given up at the end of a lap, a share of the steps allowed,
# if it is gaining no speed and would need several times the allowance.
_LAPS, _GAINING, _HOPELESS = 40, 1.5, 5
_NEWTON_STEPS, _NEWTON_ERROR = 8, 0.05  # the latter as a share of the tolerance
_RESOLUTION = 1e-14  # of the clock, relative to its value
_HALVINGS = 30  # of a step, to find where in it a test of a state changes
_TURNED_BACK = 1e-3  # the speed back towards a test's boundary, as a share of the speed of arrival. Less is rounding.


class Setting(IntEnum):
    """The kernel's settings. A program is the address of its code, length, first register and outputs."""

    STATES = 0
    COLUMNS = auto()  # of the table: the time of the start, the starts and the inputs
    PATHS = auto()
    ROWS = auto()
    VARIED = auto()  # how many columns have derivatives
    VARIED_COLUMNS = auto()
    BOUNDS = auto()  # where each path's rows begin in the next two
    ORDER = auto()  # the rows, by path and then by time
    TIMES = auto()
    TOLERANCE = auto()
    MOST_STEPS = auto()
    FEWEST_STEPS = auto()
    EXPLICIT = auto()
    IMPLICIT = auto()
    RUN = auto()
    REGISTERS = auto()
    REGISTER_COUNT = auto()
    RATES = auto()  # a program for the rates, and then the entries if there are derivatives
    JACOBIAN = auto()  # one that always has the entries
    ENTRIES = auto()  # pairs of a rate and what it is differentiated by: states first, and then varied columns
    STATE_ENTRIES = auto()
    ALL_ENTRIES = auto()
    SWITCHES = auto()  # a program for each switch's level, and then the derivatives of each one's time
    SWITCH_COUNT = auto()
    SCANS = auto()  # the number of times at which the levels are looked at
    TESTS = auto()  # a program for each test of a state, and then each one's slopes by the clock, states and columns
    TEST_COUNT = auto()


class _Work(NamedTuple):
    settings: Pointer
    states: int
    width: int  # a state and its derivatives
    size: int  # of a vector, which ends in unused values up to a multiple of 4
    tolerance: float
    registers: Pointer
    slopes: Pointer  # for each stage
    now: Pointer
    trial: Pointer
    stage: Pointer
    error: Pointer
    peaks: Pointer
    matrix: Pointer
    weights: Pointer
    levels: Pointer  # of the switches, and then of the tests


def scratch_size(states: int, varied: int, rows: int, registers: int, levels: int) -> int:
    """The scratch starts with each row's states and their derivatives."""
    return (rows + VECTORS) * (states * (1 + varied) + 3) + states * states + STAGES + levels + registers


@inlined
def _run(work: _Work, which: int, time: float, vector: Pointer) -> tuple[Pointer, Pointer]:
    """Run a program, and return its registers and the positions of its outputs."""
    program = integers_at(work.settings[which])
    registers = after(work.registers, program[2])
    registers[0] = time
    for state in range(work.states):
        registers[1 + state] = vector[state * work.width]
    call_routine(work.settings[Setting.RUN.value], (program[0], program[1], registers))
    return registers, integers_at(program[3])


@inlined
def _padded(size: int) -> int:
    return (size + 3) // 4 * 4


@inlined
def _finite(value: float) -> float:
    """A derivative that doesn't exist counts as 0, as that of `c ^ h` does where `c` is 0."""
    return value if abs(value) < math.inf else 0.0


@inlined
def _fill(size: int, out: Pointer, value: float) -> None:
    for i in range(size):
        out[i] = value


@inlined
def _copy(size: int, out: Pointer, source: Pointer) -> None:
    for i in range(size):
        out[i] = source[i]


@inlined
def _add_inputs_part(work: _Work, out: Pointer, factor: float, registers: Pointer, outputs: Pointer) -> None:
    entries = integers_at(work.settings[Setting.ENTRIES.value])
    for entry in range(work.settings[Setting.STATE_ENTRIES.value], work.settings[Setting.ALL_ENTRIES.value]):
        slope = _finite(registers[outputs[work.states + entry]])
        out[entries[2 * entry] * work.width + 1 + entries[2 * entry + 1]] += factor * slope


@inlined
def _slopes_inline(work: _Work, out: Pointer, time: float, vector: Pointer) -> None:
    registers, outputs = _run(work, Setting.RATES.value, time, vector)
    width = work.width
    if width > 1:
        _fill(work.size, out, 0.0)
        entries = integers_at(work.settings[Setting.ENTRIES.value])
        for entry in range(work.settings[Setting.STATE_ENTRIES.value]):
            slope = _finite(registers[outputs[work.states + entry]])
            target, source = after(out, entries[2 * entry] * width), after(vector, entries[2 * entry + 1] * width)
            for column in range(1, width):
                target[column] += slope * source[column]
        _add_inputs_part(work, out, 1.0, registers, outputs)
    for state in range(work.states):
        out[state * width] = registers[outputs[state]]


@kernel
def _slopes(work: _Work, out: Pointer, time: float, vector: Pointer) -> None:
    _slopes_inline(work, out, time, vector)


@inlined
def _advance(work: _Work, out: Pointer, step: float, weights: Pointer, count: int) -> None:
    """`out` is the present vector plus a weighted sum of the first slopes."""
    size = work.size
    for i in range(0, size, 4):  # four sums at once, which the processor can work on together
        first = second = third = fourth = 0.0
        for earlier in range(count):
            weight, slope = weights[earlier], after(work.slopes, earlier * size + i)
            first += weight * slope[0]
            second += weight * slope[1]
            third += weight * slope[2]
            fourth += weight * slope[3]
        now, target = after(work.now, i), after(out, i)
        sums = (now[0] + step * first, now[1] + step * second, now[2] + step * third, now[3] + step * fourth)
        target[0], target[1], target[2], target[3] = sums


@kernel
def _norm(work: _Work, error: Pointer) -> float:
    """The largest of the states' errors, each as a share of what it is allowed. Infinite if anything is not finite."""
    largest = worst = 0.0
    for state in range(work.states):
        largest = max(largest, work.peaks[state], abs(work.trial[state * work.width]))
    for state in range(work.states):
        at = state * work.width
        scale = abs(work.now[at]) + abs(work.trial[at]) + _OWN_FLOOR * work.peaks[state] + _SHARED_FLOOR * largest
        share = abs(error[at]) / (0.5 * work.tolerance * scale + 1e-300)
        if not share + scale < math.inf:
            return math.inf
        worst = max(worst, share)
    return worst


@inlined
def _estimate_error(work: _Work, step: float, weights: Pointer, count: int) -> None:
    for at in range(0, work.states * work.width, work.width):
        total = 0.0
        for stage in range(count):
            total += weights[ERROR_ROW * STAGES + stage] * work.slopes[stage * work.size + at]
        work.error[at] = step * total


@kernel
def _explicit_step(work: _Work, time: float, end: float) -> tuple[float, bool]:
    """Fill in the trial, and return its error and whether stability limits the step. The first slope is known."""
    weights, step = floats_at(work.settings[Setting.EXPLICIT.value]), end - time
    for stage in range(1, STAGES):
        vector = work.trial if stage == STAGES - 1 else work.stage
        _advance(work, vector, step, after(weights, stage * STAGES), stage)
        stage_time = min(time + step * weights[TIME_ROW * STAGES + stage], end)
        _slopes_inline(work, after(work.slopes, stage * work.size), stage_time, vector)
    _estimate_error(work, step, weights, STAGES)
    rise = run = 0.0  # the last two stages are at the same time
    for at in range(0, work.states * work.width, work.width):
        rise += abs(work.slopes[(STAGES - 1) * work.size + at] - work.slopes[(STAGES - 2) * work.size + at])
        run += abs(work.trial[at] - work.stage[at])
    return _norm(work, work.error), step * rise > _STIFF * run


@kernel
def _solve_linearised(work: _Work, factor: float, sides: Pointer, registers: Pointer, outputs: Pointer) -> float:
    """Replace `sides` by (I - factor J)^-1 times them, by Gaussian elimination. Returns a bound on J's rates."""
    count, width, matrix = work.states, work.width, work.matrix
    entries, fastest = integers_at(work.settings[Setting.ENTRIES.value]), 0.0
    _fill(count * count, matrix, 0.0)
    for entry in range(work.settings[Setting.STATE_ENTRIES.value]):
        slope = _finite(registers[outputs[count + entry]])
        matrix[entries[2 * entry] * count + entries[2 * entry + 1]] = -factor * slope
        fastest += abs(slope)
    for row in range(count):
        matrix[row * count + row] += 1.0
    for done in range(count):
        best = done
        for row in range(done + 1, count):
            best = row if abs(matrix[row * count + done]) > abs(matrix[best * count + done]) else best
        pivot = matrix[best * count + done]
        for values, length in ((matrix, count), (sides, width)):
            for column in range(length):
                chosen = values[best * length + column]
                values[best * length + column] = values[done * length + column]
                values[done * length + column] = chosen / pivot
        for row in range(count):
            multiple = matrix[row * count + done]
            if row != done and multiple != 0.0:
                for values, length in ((matrix, count), (sides, width)):
                    for column in range(length):
                        values[row * length + column] -= multiple * values[done * length + column]
    return fastest


@kernel
def _implicit_step(work: _Work, time: float, end: float) -> tuple[float, bool]:
    """As `_explicit_step`, with Newton's method for each stage."""
    weights, step = floats_at(work.settings[Setting.IMPLICIT.value]), end - time
    factor, base, trial, change = DIAGONAL * step, work.stage, work.trial, work.error
    registers, outputs = work.registers, work.settings
    _copy(work.size, trial, work.now)
    for stage in range(IMPLICIT_STAGES):
        _advance(work, base, step, after(weights, stage * STAGES), stage)
        stage_time, remaining = min(time + step * weights[TIME_ROW * STAGES + stage], end), math.inf
        for _ in range(_NEWTON_STEPS):
            registers, outputs = _run(work, Setting.JACOBIAN.value, stage_time, trial)
            _copy(work.size, change, base)
            _add_inputs_part(work, change, factor, registers, outputs)
            for state in range(work.states):
                change[state * work.width] += factor * registers[outputs[state]] - trial[state * work.width]
            _solve_linearised(work, factor, change, registers, outputs)
            for at in range(0, work.states * work.width, work.width):
                trial[at] += change[at]
                _copy(work.width - 1, after(trial, at + 1), after(change, at + 1))
            remaining = _norm(work, change)
            if not _NEWTON_ERROR < remaining < math.inf:
                break
        if remaining > _NEWTON_ERROR:
            return math.inf, True
        for i in range(work.size):
            work.slopes[stage * work.size + i] = (trial[i] - base[i]) / factor
    _estimate_error(work, step, weights, IMPLICIT_STAGES)
    fastest = _solve_linearised(work, factor, change, registers, outputs)  # or fast modes would swell the estimate
    return _norm(work, change), step * fastest > 1.0


@kernel
def _changed_switch(work: _Work, time: float) -> int:
    """The first switch whose level at `time` is not the one noted, or -1."""
    registers, outputs = _run(work, Setting.SWITCHES.value, time, work.now)
    for switch in range(work.settings[Setting.SWITCH_COUNT.value]):
        if abs(registers[outputs[switch]] - work.levels[switch]) > 0.0:
            return switch
    return -1


@kernel
def _next_switch(work: _Work, time: float, end: float, span: float) -> tuple[float, float]:
    """The times just before and just after the next switch. Both are `end` if there is none."""
    if not work.settings[Setting.SWITCH_COUNT.value]:
        return end, end
    registers, outputs = _run(work, Setting.SWITCHES.value, time, work.now)
    for switch in range(work.settings[Setting.SWITCH_COUNT.value]):
        work.levels[switch] = registers[outputs[switch]]
    resolution = _RESOLUTION * (abs(time) + abs(end))
    before = past = time
    while _changed_switch(work, past) < 0:
        if past >= end:
            return end, end
        before, past = past, min(past + span / work.settings[Setting.SCANS.value] + resolution, end)
    while past - before > resolution:
        middle = 0.5 * (before + past)
        if _changed_switch(work, middle) < 0:
            before = middle
        else:
            past = middle
    return before, past


@kernel
def _cross_switch(work: _Work, before: float, past: float) -> None:
    """Where a rate jumps at a time that moves with a column, the derivatives jump too."""
    _slopes(work, work.stage, before, work.now)
    _slopes(work, work.error, past, work.now)
    switch, varied = _changed_switch(work, past), work.width - 1
    registers, outputs = _run(work, Setting.SWITCHES.value, past, work.now)
    for column in range(varied):
        delay = registers[outputs[work.settings[Setting.SWITCH_COUNT.value] + switch * varied + column]]
        for at in range(0, work.states * work.width, work.width):
            work.now[at + 1 + column] += _finite(delay * (work.stage[at] - work.error[at]))


@kernel
def _changed_test(work: _Work, time: float, step: float, share: float) -> int:
    """The first test of a state that has changed at a share of the straight way to the trial, or -1.

    A share of 0 notes the tests' levels. The vector there is left in `stage`.
    """
    for i in range(work.size):
        work.stage[i] = work.now[i] + share * (work.trial[i] - work.now[i])
    registers, outputs = _run(work, Setting.TESTS.value, time + share * step, work.stage)
    noted = after(work.levels, work.settings[Setting.SWITCH_COUNT.value])
    for test in range(work.settings[Setting.TEST_COUNT.value]):
        if share == 0.0:
            noted[test] = registers[outputs[test]]
        elif abs(registers[outputs[test]] - noted[test]) > 0.0:
            return test
    return -1


@kernel
def _cross_test(work: _Work, time: float, step: float) -> tuple[bool, bool]:
    """Where a state sets off a jump in a rate, the trial's derivatives jump too.

    Returns whether a test changed, and whether the jump pushes the state straight back, so that it would flip forever.
    The control of the error makes a step across a jump short, and so straight.
    """
    before, past, width = 0.0, 1.0, work.width
    _changed_test(work, time, step, before)
    if _changed_test(work, time, step, past) < 0:
        return False, False
    for _ in range(_HALVINGS):
        middle = 0.5 * (before + past)
        if _changed_test(work, time, step, middle) < 0:
            before = middle
        else:
            past = middle
    old_rates, new_rates = work.slopes, work.error
    test = _changed_test(work, time, step, past)
    _slopes(work, new_rates, time + past * step, work.stage)
    _changed_test(work, time, step, before)
    _slopes(work, old_rates, time + before * step, work.stage)
    registers, outputs = _run(work, Setting.TESTS.value, time + before * step, work.stage)
    by_clock = work.settings[Setting.TEST_COUNT.value] + test * (work.states + width)
    speed = new_speed = registers[outputs[by_clock]]
    for state in range(work.states):
        speed += registers[outputs[by_clock + 1 + state]] * old_rates[state * width]
        new_speed += registers[outputs[by_clock + 1 + state]] * new_rates[state * width]
    for column in range(1, width):
        shift = registers[outputs[by_clock + work.states + column]]
        for state in range(work.states):
            shift += registers[outputs[by_clock + 1 + state]] * work.stage[state * width + column]
        for at in range(0, work.states * width, width):
            work.trial[at + column] += _finite(shift / speed * (new_rates[at] - old_rates[at]))
    return True, speed * new_speed < -_TURNED_BACK * speed * speed


@kernel
def _start(work: _Work, table: Pointer, path: int) -> float:
    """Load a path's column of the table, and return the time of its start."""
    settings, count, paths = work.settings, work.states, work.settings[Setting.PATHS.value]
    for which in (Setting.RATES.value, Setting.JACOBIAN.value, Setting.SWITCHES.value, Setting.TESTS.value):
        registers = after(work.registers, integers_at(settings[which])[2])
        for column in range(1 + count, settings[Setting.COLUMNS.value]):
            registers[column] = table[column * paths + path]
    _fill(work.size, work.now, 0.0)
    for state in range(count):
        work.now[state * work.width] = table[(1 + state) * paths + path]
        work.peaks[state] = abs(work.now[state * work.width])
    _slopes(work, work.stage, table[path], work.now)
    for place in range(work.width - 1):
        column = integers_at(settings[Setting.VARIED_COLUMNS.value])[place]
        for state in range(count):
            by_time = -work.stage[state * work.width]
            work.now[state * work.width + 1 + place] = by_time if column == 0 else 1.0 * (column == 1 + state)
    return table[path]


@kernel
def _interpolate(work: _Work, out: Pointer, step: float, share: float) -> None:
    """The vector at a share of the way through an explicit step."""
    powers = after(floats_at(work.settings[Setting.EXPLICIT.value]), (ERROR_ROW + 1) * STAGES)
    for stage in range(STAGES):
        weight = 0.0
        for power in range(3, -1, -1):
            weight = share * (weight + powers[power * STAGES + stage])
        work.weights[stage] = weight
    _advance(work, out, step, work.weights, STAGES)
    _keep_signs(work, out)


@inlined
def _keep_signs(work: _Work, vector: Pointer) -> None:
    """A state that has decayed into its error must not turn negative, since it may be a rate or have its log taken."""
    for state in range(work.states):
        at = state * work.width
        if work.now[at] > 0.0 > vector[at] > -work.tolerance * _OWN_FLOOR * work.peaks[state]:
            vector[at] = -vector[at]


@kernel
def _follow_path(work: _Work, results: Pointer, time: float, first: int, last: int) -> None:
    """Write the vectors at the times from `first` up to `last` in the order, as far as the solver gets."""
    settings, size = work.settings, work.size
    order, times = integers_at(settings[Setting.ORDER.value]), floats_at(settings[Setting.TIMES.value])
    end = times[last - 1]
    span = end - time
    if not 0.0 <= span < math.inf:
        return
    while times[first] < time:
        first += 1
    longest = span / settings[Setting.FEWEST_STEPS.value]
    wanted, stiff_steps, forced, is_implicit, has_slope = 0.02 * span, 0, 0, False, False
    stop, resume = _next_switch(work, time, end, span)
    most_steps = settings[Setting.MOST_STEPS.value] + 2 * (last - first)
    lap_left, lap_start, last_lap = most_steps // _LAPS, time, 0.0
    for _ in range(most_steps):
        while first < last and times[first] <= time:
            _copy(size, after(results, order[first] * size), work.now)
            first += 1
        if first == last or forced > _MOST_FORCED:
            return
        lap_left -= 1
        if not lap_left:
            if time - lap_start <= _GAINING * last_lap and (time - lap_start) * _LAPS * _HOPELESS < end - time:
                return
            lap_left, lap_start, last_lap = most_steps // _LAPS, time, time - lap_start
        if time >= stop:
            _cross_switch(work, stop, resume)
            time, has_slope = resume, False
            stop, resume = _next_switch(work, time, end, span)
            continue
        shortest = _RESOLUTION * abs(time) + 1e-30 * span
        wanted = max(min(wanted, longest), shortest)
        reached = min(time + wanted, stop)
        if is_implicit:  # it has no dense output
            reached = min(reached, times[first])
            error, is_stiff = _implicit_step(work, time, reached)
        else:
            if not has_slope:
                _slopes(work, work.slopes, time, work.now)
            error, is_stiff = _explicit_step(work, time, reached)
        has_slope, step = not is_implicit, reached - time
        factor = min(max(0.85 * error ** (-0.25 if is_implicit else -0.2), 0.2), 6.0)
        if error > 1.0:
            if wanted > shortest:
                wanted = step * factor
                continue
            if error == math.inf:
                return
            forced += 1
        while times[first] < reached:
            _interpolate(work, after(results, order[first] * size), step, (times[first] - time) / step)
            first += 1
        if settings[Setting.TEST_COUNT.value]:
            has_crossed, is_turned_back = _cross_test(work, time, step)
            if is_turned_back:
                return
            has_slope = has_slope and not has_crossed
        _keep_signs(work, work.trial)
        _copy(size, work.now, work.trial)
        _copy(size, work.slopes, after(work.slopes, (STAGES - 1) * size))
        for state in range(work.states):
            work.peaks[state] = max(work.peaks[state], abs(work.now[state * work.width]))
        time, wanted = reached, max(step * factor, wanted if step < 0.5 * wanted else 0.0)
        stiff_steps = min(stiff_steps + 2, 2 * _STIFF_STEPS) if is_stiff else max(stiff_steps - 1, 0)
        if is_implicit:
            is_implicit = stiff_steps > 0
        elif stiff_steps == 2 * _STIFF_STEPS and end - time > _WORTH_SWITCHING * step:
            is_implicit = True


@Kernel
def solve(out: Pointer, inputs: Pointer, workspace: int, settings: Pointer) -> None:
    """The states of each row, from the table, which has each column's value for each path. NaN where there is none."""
    count, rows, width = (
        settings[Setting.STATES.value],
        settings[Setting.ROWS.value],
        1 + settings[Setting.VARIED.value],
    )
    size, results = _padded(count * width), after(out, rows * count)
    slopes = after(results, rows * size)
    now, matrix = after(slopes, STAGES * size), after(slopes, VECTORS * size)
    trial, stage, error, peaks = after(now, size), after(now, 2 * size), after(now, 3 * size), after(now, 4 * size)
    weights = after(matrix, count * count)
    levels = after(weights, STAGES)
    registers = after(levels, settings[Setting.SWITCH_COUNT.value] + settings[Setting.TEST_COUNT.value])
    tolerance = floats_at(settings[Setting.TOLERANCE.value])[0]
    vectors = (slopes, now, trial, stage, error, peaks)
    work = _Work(settings, count, width, size, tolerance, registers, *vectors, matrix, weights, levels)
    _copy(settings[Setting.REGISTER_COUNT.value], registers, floats_at(settings[Setting.REGISTERS.value]))
    _fill(rows * size, results, math.nan)
    _fill(VECTORS * size, slopes, 0.0)
    bounds = integers_at(settings[Setting.BOUNDS.value])
    for path in range(settings[Setting.PATHS.value]):
        if bounds[path] < bounds[path + 1]:
            start = _start(work, input_at(inputs, workspace, 0), path)
            _follow_path(work, results, start, bounds[path], bounds[path + 1])
    for row in range(rows):
        for state in range(count):
            out[row * count + state] = results[row * size + state * width]


@Kernel
def pull_back(out: Pointer, inputs: Pointer, workspace: int, settings: Pointer) -> None:
    """The gradient of each varied column, for each path, from all that `solve` wrote and the gradient of the states."""
    count, varied, paths = settings[Setting.STATES.value], settings[Setting.VARIED.value], settings[Setting.PATHS.value]
    results = after(input_at(inputs, workspace, 0), settings[Setting.ROWS.value] * count)
    slopes = input_at(inputs, workspace, 1)
    bounds, order = integers_at(settings[Setting.BOUNDS.value]), integers_at(settings[Setting.ORDER.value])
    _fill(varied * paths, out, 0.0)
    for path in range(paths):
        for place in range(bounds[path], bounds[path + 1]):
            vector = after(results, order[place] * _padded(count * (1 + varied)))
            for state in range(count):
                slope = slopes[order[place] * count + state]
                for column in range(varied if slope != 0.0 else 0):
                    out[column * paths + path] += slope * vector[state * (1 + varied) + 1 + column]
