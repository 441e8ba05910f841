"""Run a tape from Python."""

import threading

import numpy as np
from numpy.typing import NDArray

from modelspec.engine.blas import one_blas_thread
from modelspec.engine.machine.codes import Frame
from modelspec.engine.machine.loading import load_machine
from modelspec.engine.tape.memory import LINE
from modelspec.engine.tape.program import Program

_COST_OF_A_CALL = 10**9  # Python sees Ctrl-C only between calls


class Workspace:
    """The memory for one thread's runs of a program, and the frame that describes it to the native code."""

    def __init__(self, program: Program) -> None:
        self.program = program
        # Aligned, since BLAS may round differently at another alignment. Spare lines keep other threads apart.
        self._memory = np.empty(program.workspace + 3 * LINE)
        start = (self._memory.ctypes.data // (8 * LINE) + 1) * 8 * LINE
        self.frame = np.zeros(len(Frame), dtype=np.int64)
        self.frame[: Frame.STOP] = (
            load_machine().run.address,
            program.code.ctypes.data,
            len(program.code),
            start,
            program.inputs,
            start + 8 * program.result,
            program.outputs,
        )


class Workspaces(threading.local):
    """Each thread's own workspace for a program. Making one costs more than a small program's run."""

    def __init__(self, program: Program) -> None:
        self.own = Workspace(program)


def run(program: Program, points: NDArray, workspace: Workspace | None = None) -> NDArray[np.float64]:
    """A row of results for each row of `points`."""
    points = np.ascontiguousarray(points, dtype=float)
    if points.shape[1:] != (program.inputs,):
        raise ValueError(f"Expected rows of {program.inputs} values, not an array of shape {points.shape}.")
    results = np.empty((len(points), program.outputs))
    workspace, run_points = workspace or Workspace(program), load_machine().run_points.ctypes
    step = 1 + _COST_OF_A_CALL // (1 + program.cost)
    with one_blas_thread(program.uses_blas):
        for start in range(0, len(points), step):
            some = points[start : start + step]
            run_points(workspace.frame.ctypes.data, len(some), some.ctypes.data, results[start:].ctypes.data)
    return results
