"""The forward algorithm for Markov chains, with its gradient, and draws of their paths.

The inputs are those of `functions.markov.forward`. The settings are the number of steps, of states and of matrices, and
then each step's matrix. A chain's pass leaves the chances of its last state, and `back`: for each step and state, the
chances of the state before.
"""

import math

from modelspec.engine.machine.calls import Kernel, input_at
from modelspec.native.exponentials import exp
from modelspec.native.intrinsics import Pointer, after, inlined, integers_at, kernel

LEAST_SAFE = 1e-100  # while each state is this likely, what underflows is under 1e-200 of what is kept


@inlined
def _largest(values: Pointer, count: int) -> float:
    top = values[0]
    for place in range(1, count):
        top = max(top, values[place])
    return top


@kernel
def _exponentials(logs: Pointer, count: int, width: int, scaled: Pointer) -> Pointer:
    """Writes each of `count` rows over its largest, and after them the logs of those, which are returned."""
    tops = after(scaled, count * width)
    for row in range(count):
        tops[row] = _largest(after(logs, row * width), width)
        for place in range(row * width, (row + 1) * width):
            scaled[place] = logs[place] - tops[row]
    for place in range(count * width):
        scaled[place] = exp(scaled[place])
    return tops


@kernel
def _in_ratios(
    own: Pointer, moves: Pointer, which: Pointer, first: int, end: int, states: int, belief: Pointer, back: Pointer
) -> float:
    """The log of one chain's sum, from weights that aren't logs. NaN if a state gets too unlikely for that."""
    total, product = 0.0, 1.0
    for step in range(first, end):
        here, matrix, mass = after(belief, step * states), after(moves, which[step] * states * states), 0.0
        for state in range(states):
            reached = 1.0
            if step > first:
                shares, reached = after(back, (step * states + state) * states), 0.0
                for before in range(states):
                    shares[before] = belief[(step - 1) * states + before] * matrix[before * states + state]
                    reached += shares[before]
                if not reached > LEAST_SAFE:
                    return math.nan
                for before in range(states):
                    shares[before] /= reached
            here[state] = reached * own[step * states + state]
            mass += here[state]
        for state in range(states):
            here[state] /= mass
        product *= mass
        if not LEAST_SAFE < product < 1 / LEAST_SAFE:
            total, product = total + math.log(product), 1.0
    return total + math.log(product)


@kernel
def _normalise(logs: Pointer, count: int) -> float:
    """Turns log weights into chances, and returns the log of their sum."""
    top, mass = _largest(logs, count), 0.0
    for place in range(count):
        logs[place] = 0.0 if top == -math.inf else math.exp(logs[place] - top)
        mass += logs[place]
    for place in range(count):
        logs[place] /= max(mass, 1.0)
    return top + math.log(mass)


@kernel
def _in_logs(
    own: Pointer, moves: Pointer, which: Pointer, first: int, end: int, states: int, belief: Pointer, back: Pointer
) -> float:
    """The log of one chain's sum, however unlikely its states get."""
    for step in range(first, end):
        for state in range(states):
            belief[step * states + state] = own[step * states + state]
            if step > first:
                shares, matrix = after(back, (step * states + state) * states), after(moves, which[step] * states**2)
                for before in range(states):
                    shares[before] = belief[(step - 1) * states + before] + matrix[before * states + state]
                belief[step * states + state] += _normalise(shares, states)
    return _normalise(after(belief, (end - 1) * states), states)


@kernel
def _forward(own: Pointer, moves: Pointer, settings: Pointer, belief: Pointer) -> float:
    """The log of the sum. `belief` has a row for each step. After it come `back`, and room to work in."""
    steps, states, matrices, which = settings[0], settings[1], settings[2], integers_at(settings[3])
    back = after(belief, steps * states)
    scaled_own = after(back, steps * states * states)
    own_tops = _exponentials(own, steps, states, scaled_own)
    scaled_moves = after(own_tops, steps)
    move_tops = _exponentials(moves, matrices, states * states, scaled_moves)
    total, first = 0.0, 0
    while first < steps:
        end, scale = first + 1, own_tops[first]
        while end < steps and which[end] >= 0:
            end, scale = end + 1, scale + own_tops[end] + move_tops[which[end]]
        chain = scale + _in_ratios(scaled_own, scaled_moves, which, first, end, states, belief, back)
        if math.isnan(chain):
            chain = _in_logs(own, moves, which, first, end, states, belief, back)
        total, first = total + chain, end
    return total


@Kernel
def sum_or_draw(out: Pointer, inputs: Pointer, workspace: int, settings: Pointer) -> None:
    """The log of the sum, and then its gradient by the moves and by the steps' own weights.

    If the fifth setting is 1, a third input has a uniform number for each step, and a path follows the log of the sum.
    Both are one kernel so that the forward pass is compiled once.
    """
    steps, states, matrices, which = settings[0], settings[1], settings[2], integers_at(settings[3])
    results, is_drawn = after(out, 1), settings[4] == 1
    belief = after(results, steps if is_drawn else matrices * states * states)
    back = after(belief, steps * states)
    out[0] = _forward(input_at(inputs, workspace, 0), input_at(inputs, workspace, 1), settings, belief)
    if is_drawn:
        levels, state = input_at(inputs, workspace, 2), 0
        for step in range(steps - 1, -1, -1):
            is_last = step == steps - 1 or which[step + 1] < 0
            chances = after(belief, step * states) if is_last else after(back, ((step + 1) * states + state) * states)
            left = levels[step]
            for candidate in range(states):
                if left >= 0 and chances[candidate] > 0:
                    state, left = candidate, left - chances[candidate]
            results[step] = state
        return
    for place in range(matrices * states * states):
        results[place] = 0.0
    for step in range(steps - 1, 0, -1):  # `belief` becomes each state's chance given all the steps
        if which[step] >= 0:
            counts = after(results, which[step] * states * states)
            for before in range(states):
                chance = 0.0
                for state in range(states):
                    joint = belief[step * states + state] * back[(step * states + state) * states + before]
                    counts[before * states + state] += joint
                    chance += joint
                belief[(step - 1) * states + before] = chance
