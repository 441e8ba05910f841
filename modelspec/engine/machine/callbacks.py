"""The ways into a tape: for many points from Python, and for one whitened point from nutpie."""

import math

from modelspec.engine.machine.codes import Frame
from modelspec.engine.machine.elementwise import copy
from modelspec.engine.machine.rows import add_multiple, dot
from modelspec.native.intrinsics import (
    Pointer,
    after,
    call_routine,
    floats_at,
    inlined,
    integers_at,
    kernel,
    reference,
)

_FINE, _NOT_FINITE = 0, 4  # as nutpie reads them
_FAINT = 0.01


@inlined
def _run(frame: Pointer) -> Pointer:
    call_routine(frame[Frame.RUN.value], (frame[Frame.CODE.value], frame[Frame.LENGTH.value], _workspace(frame)))
    return floats_at(frame[Frame.RESULT.value])


@inlined
def _workspace(frame: Pointer) -> Pointer:
    return floats_at(frame[Frame.WORKSPACE.value])


def run_points(frame_at: int, count: int, points_at: int, results_at: int) -> None:
    frame, points, results = integers_at(frame_at), floats_at(points_at), floats_at(results_at)
    inputs, outputs = frame[Frame.INPUTS.value], frame[Frame.OUTPUTS.value]
    for i in range(count):
        copy(inputs, _workspace(frame), after(points, i * inputs), 1)
        copy(outputs, after(results, i * outputs), _run(frame), 1)


@inlined
def _dense_part(frame: Pointer) -> tuple[Pointer, Pointer]:
    return integers_at(frame[Frame.DENSE_INDEX.value]), floats_at(frame[Frame.DENSE_COLUMNS.value])


@kernel
def _unwhiten(frame: Pointer, size: int, z: Pointer, x: Pointer) -> None:
    shift, scales = floats_at(frame[Frame.SHIFT.value]), floats_at(frame[Frame.SCALES.value])
    for i in range(size):
        x[i] = shift[i] + scales[i] * z[i]
    index, dense = _dense_part(frame)
    for j in range(frame[Frame.DENSE.value]):
        add_multiple(size, x, z[index[j]], after(dense, j * size))


def log_density(size: int, z: Pointer, gradient: Pointer, value: Pointer, frame: Pointer) -> int:
    """For a tape whose results are a log density and then its gradient."""
    if frame[Frame.STOP.value]:  # An error would make nutpie panic. This costs nothing while it is being aborted.
        value[0] = 0.0
        copy(size, gradient, reference(_FAINT), 0)
        return _FINE
    _unwhiten(frame, size, z, _workspace(frame))
    results = _run(frame)
    value[0], slope = results[0], after(results, 1)
    scales = floats_at(frame[Frame.SCALES.value])
    for i in range(size):
        gradient[i] = scales[i] * slope[i]
    index, dense = _dense_part(frame)
    for j in range(frame[Frame.DENSE.value]):
        gradient[index[j]] += dot(size, after(dense, j * size), slope)
    for i in range(size):
        # nutpie fails on a slope of exactly 0. Any force leaves the draws exact, since the value decides among them.
        gradient[i] = gradient[i] if gradient[i] != 0.0 else _FAINT * (_FAINT - z[i])
    return _FINE if math.isfinite(value[0] + dot(size, gradient, gradient)) else _NOT_FINITE


def record_draw(size: int, recorded_size: int, z: Pointer, unused: Pointer, frame: Pointer) -> int:
    """A draw goes straight to its place in our array. nutpie would hold several copies, so it is given just a 0."""
    kept = frame[Frame.DRAWS_DONE.value] - frame[Frame.TUNE.value]
    if kept >= 0:
        _unwhiten(frame, size, z, floats_at(frame[Frame.POINTS.value] + 8 * size * kept))
    frame[Frame.DRAWS_DONE.value] += 1
    unused[0] = 0.0
    return _FINE
