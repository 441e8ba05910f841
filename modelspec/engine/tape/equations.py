"""The solution of differential equations, as a call of the native solver."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pytensor.graph.basic import Apply
from scipy.integrate import RK45

from modelspec.engine.kernels import equations as native
from modelspec.engine.kernels.equations import STAGES, Setting
from modelspec.engine.kernels.steps import run_step
from modelspec.engine.machine.codes import Op
from modelspec.engine.tape.arithmetic import div, neg, sub
from modelspec.engine.tape.bounds import UNKNOWN
from modelspec.engine.tape.calls import Call, call
from modelspec.engine.tape.indexing import concatenate, spread, view
from modelspec.engine.tape.nodes import Node, Untraceable, ancestors, number, variable
from modelspec.engine.tape.steps import StepProgram, assemble_step, body_of, partials
from modelspec.engine.tape.sums import total
from modelspec.engine.tape.tensors import Trace, Value, from_node, to_node

MOST_STEPS = 20_000  # for one path at a tolerance of 1e-5: hundreds of cycles, in about 10 ms
_FEWEST_FORCED_STEPS = 50  # where a rate varies with the clock, so that a state at rest can't stride over a pulse
_USUAL_COST = 100  # steps, for the cost of a tape

_SDIRK_STAGES = [
    [],
    [1 / 2],
    [17 / 50, -1 / 25],
    [371 / 1360, -137 / 2720, 15 / 544],
    [25 / 24, -49 / 48, 125 / 16, -85 / 12],
]
_SDIRK_TIMES, _SDIRK_ERROR = [1 / 4, 3 / 4, 11 / 20, 1 / 2, 1], [-3 / 16, -27 / 32, 25 / 32, 0, 1 / 4]


def _in_rows(*rows: Sequence[float]) -> NDArray[np.float64]:
    return np.array([[*row, *[0.0] * (STAGES - len(row))] for row in rows])


_EXPLICIT = _in_rows(*RK45.A, RK45.B, [*RK45.C, 1], RK45.E, *RK45.P.T)
_IMPLICIT = _in_rows(*_SDIRK_STAGES, [], [], _SDIRK_TIMES, _SDIRK_ERROR)


def solution_rule(node: Apply, inputs: Sequence[Value], trace: Trace) -> Sequence[Value]:
    """The value of an `OdeSolution`."""
    ode: Any = node.op
    if ode.derivatives:
        raise Untraceable("the derivatives of a differential equation's solution")
    columns = [to_node(value) for value in inputs]
    varied = [place for place, column in enumerate(columns) if not column.is_constant]
    return [from_node(solution(ode, columns, varied, trace), (len(ode.times), len(ode.rates)))]


def solution(ode: Any, columns: Sequence[Node], varied: Sequence[int], trace: Trace) -> Node:
    """The states of each row, end to end. Only the columns at the places `varied` get a gradient."""
    count, rows, paths = len(ode.rates), len(ode.times), ode.path_count
    settings, kept = _equations(ode, varied, trace)
    order = np.lexsort((ode.times, ode.paths))
    order = order[np.isfinite(ode.times[order])]
    settings |= {
        Setting.STATES: count,
        Setting.COLUMNS: len(columns),
        Setting.PATHS: paths,
        Setting.ROWS: rows,
        Setting.VARIED: len(varied),
        Setting.VARIED_COLUMNS: np.array(varied, dtype=np.int64),
        Setting.BOUNDS: np.searchsorted(ode.paths[order], np.arange(paths + 1)),
        Setting.ORDER: order,
        Setting.TIMES: ode.times[order],
        Setting.TOLERANCE: np.array([ode.tolerance]),
        Setting.MOST_STEPS: int(MOST_STEPS * (1e-5 / ode.tolerance) ** 0.25),
        Setting.EXPLICIT: _EXPLICIT,
        Setting.IMPLICIT: _IMPLICIT,
        Setting.RUN: run_step.address,
    }
    words = (*(settings[setting] for setting in Setting), *kept)

    def shares(whole: Node, slope: Node) -> Iterator[tuple[Node, Node]]:
        back = call(Call(native.pull_back, len(varied) * paths, words), whole, slope)
        for place, column in enumerate(columns[at] for at in varied):
            share = view(back, place * paths, paths)
            yield column, total(share, paths) if column.size < paths else share

    registers = settings[Setting.REGISTER_COUNT]
    levels = settings[Setting.SWITCH_COUNT] + settings[Setting.TEST_COUNT]
    scratch = native.scratch_size(count, len(varied), rows, registers, levels)
    cost = paths * _USUAL_COST * STAGES * (10 * registers + 4 * count * (1 + len(varied)))
    table = concatenate([spread(column, paths) for column in columns])
    return call(Call(native.solve, rows * count, words, scratch, shares, cost), table)


def _equations(ode: Any, varied: Sequence[int], trace: Trace) -> tuple[dict[Setting, Any], list[NDArray]]:
    """The settings that describe the right sides, and the arrays that those point to."""
    count = len(ode.rates)
    given = [variable(1, UNKNOWN) for _ in ode.symbols]  # an input's place here is its place in the table
    clock, states = given[0], given[1 : 1 + count]
    values = {symbol: from_node(node, ()) for symbol, node in zip(ode.symbols, given, strict=True)}
    traced = [to_node(value) for value in trace(values, [*ode.rates, *ode.levels, *ode.gaps])]
    rates, levels, gaps = traced[:count], traced[count : count + len(ode.levels)], traced[count + len(ode.levels) :]

    def slopes(output: Node, by: Sequence[Node]) -> list[Node]:
        return partials([output], [number(1.0)], given, by)

    inputs = [given[at] if at > count else variable(1, UNKNOWN) for at in varied]  # no right side reads a start
    by_state, by_input = (_entries([slopes(rate, by) for rate in rates]) for by in (states, inputs))
    jacobian = [*rates, *by_state.values(), *by_input.values()]
    speeds = [slopes(gap, [clock])[0] for gap in gaps]
    delays = [neg(div(slope, speed)) for gap, speed in zip(gaps, speeds, strict=True) for slope in slopes(gap, inputs)]
    is_forced = not all(slopes(rate, [clock])[0].equals(0) for rate in rates)
    tests = _tests_of_states(rates, states)
    test_slopes = [slope for gap in tests.values() for slope in slopes(gap, [clock, *states, *inputs])]
    programs = {
        Setting.RATES: assemble_step(jacobian if varied else rates, given),
        Setting.JACOBIAN: assemble_step(jacobian, given),
        Setting.SWITCHES: assemble_step([*levels, *delays], given),
        Setting.TESTS: assemble_step([*tests, *test_slopes], given),
    }
    settings = _laid_out(programs) | {
        Setting.ENTRIES: np.array([*by_state, *by_input], dtype=np.int64),
        Setting.STATE_ENTRIES: len(by_state),
        Setting.ALL_ENTRIES: len(by_state) + len(by_input),
        Setting.SWITCH_COUNT: len(levels),
        Setting.TEST_COUNT: len(tests),
        Setting.SCANS: ode.SCANS if clock in ancestors(speeds) else 1,  # a steady gap passes each level once
        Setting.FEWEST_STEPS: _FEWEST_FORCED_STEPS if is_forced else 1,
    }
    return settings, [array for program in programs.values() for array in (program.code, program.outputs)]


def _tests_of_states(rates: Sequence[Node], states: Sequence[Node]) -> dict[Node, Node]:
    """Each part of the rates that steps as a state moves, with the value that moves it."""
    tests = {}
    for node in body_of(rates, states):
        if node.op in (Op.LESS, Op.AT_MOST):
            tests[node] = sub(*node.args)
        elif node.op in (Op.FLOOR, Op.ROUND):
            tests[node] = node.args[0]
    return tests


def _entries(matrix: list[list[Node]]) -> dict[tuple[int, int], Node]:
    """Those that are not 0, by row and column."""
    cells = {(row, column): node for row, nodes in enumerate(matrix) for column, node in enumerate(nodes)}
    return {cell: node for cell, node in cells.items() if not node.equals(0)}


def _laid_out(programs: dict[Setting, StepProgram]) -> dict[Setting, Any]:
    """Each program's description, with their registers end to end."""
    settings: dict[Setting, Any] = {}
    first = 0
    for setting, program in programs.items():
        settings[setting] = np.array([program.code.ctypes.data, program.length, first, program.outputs.ctypes.data])
        first += len(program.registers)
    registers = np.concatenate([program.registers for program in programs.values()])
    return settings | {Setting.REGISTERS: registers, Setting.REGISTER_COUNT: first}
