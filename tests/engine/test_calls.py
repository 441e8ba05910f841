"""A tape calls kernels by address, and a kernel runs step programs."""

import importlib
import pkgutil
from collections import Counter

import numpy as np
import scipy.special
from numba.extending import is_jitted
from numpy.testing import assert_allclose

from modelspec.engine import kernels, machine
from modelspec.engine.kernels.steps import run_step
from modelspec.engine.machine.calls import Kernel, input_at
from modelspec.engine.runner import run
from modelspec.engine.tape.arithmetic import add, mul, special
from modelspec.engine.tape.bounds import FINITE, UNKNOWN
from modelspec.engine.tape.calls import Call, call
from modelspec.engine.tape.gradient import gradient
from modelspec.engine.tape.indexing import concatenate, scatter, view
from modelspec.engine.tape.logarithms import exp
from modelspec.engine.tape.nodes import number, recording, variable
from modelspec.engine.tape.program import assemble
from modelspec.engine.tape.steps import assemble_step, hoisted, partials
from modelspec.engine.tape.sums import total
from modelspec.native.intrinsics import integers_at


@Kernel
def picked_cubes(out, inputs, workspace, settings):
    """The cubes of some values, and then their derivatives."""
    values, size, index = input_at(inputs, workspace, 0), settings[0], integers_at(settings[1])
    for i in range(size):
        out[i] = values[index[i]] ** 3
        out[size + i] = 3 * values[index[i]] ** 2


def test_a_kernel_between_loops_over_rows_has_its_value_and_gradient():
    rng = np.random.default_rng(1)
    size, index = 700, rng.integers(600, size=700)
    with recording():
        point = variable(600, FINITE)
        values = exp(point)

        def shares(whole, slope):
            yield values, scatter(mul(slope, view(whole, size, size)), index, values.size)

        cubes = call(Call(picked_cubes, size, (size, index), scratch=size, shares=shares), values)
        value = total(mul(cubes, cubes), size)
        program = assemble(point, concatenate([value, gradient(value, point)]))
    x = rng.normal(0, 0.2, 600)
    (results,) = run(program, x[None])
    assert_allclose(results[0], np.exp(6 * x[index]).sum())
    assert_allclose(results[1:], 6 * np.bincount(index, np.exp(6 * x[index]), 600))


def test_a_step_program_leaves_what_reads_no_state_on_the_tape():
    with recording():
        state, rate = variable(1, UNKNOWN), exp(variable(1, FINITE))
        output = add(mul(rate, special("erf", state)), number(2.0))
        assert hoisted([output], [state]) == [rate]
        step = assemble_step([output, *partials([output], [number(1.0)], [state], [state, rate])], [state])
    assert step.inputs == [rate]
    registers = step.registers.copy()
    registers[:2] = 0.3, 1.5
    run_step.compiled.ctypes(step.code.ctypes.data, step.length, np.ctypeslib.as_ctypes(registers))
    erf = scipy.special.erf(0.3)
    assert_allclose(registers[step.outputs], [1.5 * erf + 2, 3 / np.sqrt(np.pi) * np.exp(-0.09), erf])


def test_no_two_native_functions_share_a_name():
    """Kernels are cached by different processes and then loaded together, where one symbol would serve for both."""
    found = set()
    for package in (kernels, machine):
        for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            members = vars(importlib.import_module(module.name)).values()
            found |= {member.py_func for member in members if is_jitted(member)}
    names = Counter((function.__module__, function.__qualname__) for function in found)
    assert len(names) > 50 and [name for name, count in names.items() if count > 1] == []
