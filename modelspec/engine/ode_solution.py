"""Differential equations in a PyMC model. A script copies the class, so it uses only NumPy, PyTensor and SciPy."""

from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt


class OdeSolution(pytensor.graph.Op):
    """The states at each of `times`, as a matrix with a row for each, by SciPy's LSODA. NaN from where it fails.

    `symbols` are scalars for the clock, the states and the inputs, and `rates` are formulas in them. Each switch is a
    level that steps with the clock, and the value that moves it. Call it with the time of the start, the starts and
    the inputs: each is one number, or one for each path. `paths` says which path each time is on.
    """

    SCANS = 1000  # times at which the switches are looked at
    MOST_EVALUATIONS = 300_000

    def __init__(self, symbols: Any, rates: Any, switches: Any, times: Any, paths: Any, tolerance: float) -> None:
        self.symbols, self.tolerance, self.derivatives = symbols, tolerance, False
        self.times, self.paths = np.array(times, dtype=float), np.array(paths, dtype=np.int64)
        self.path_count = int(self.paths.max(initial=0)) + 1
        self.rates = [pt.as_tensor(rate).astype("float64") for rate in rates]
        gaps = [gap for _, gap in switches]
        turns = [pt.lt(self._slopes(gap)[0], 0).astype("float64") for gap in gaps]  # a gap that turns back is caught
        self.levels, self.gaps = [level for level, _ in switches] + turns, gaps + gaps
        self._functions: Any = None

    def make_node(self, *columns: Any) -> Any:
        shape = (len(self.times), len(self.rates), len(columns))
        result = pt.tensor(dtype="float64", shape=shape if self.derivatives else shape[:2])
        return pytensor.graph.Apply(self, [pt.as_tensor(column).astype("float64") for column in columns], [result])

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> Any:
        from copy import copy

        differentiated = copy(self)
        differentiated.derivatives = True
        slope = cotangents[0][..., None]
        by_row = pt.switch(pt.eq(slope, 0), 0, slope * differentiated(*inputs)).sum(axis=1)
        by_path = pt.zeros((self.path_count, len(inputs)))[self.paths].inc(by_row)
        return [by_path[:, at] if column.ndim else by_path[:, at].sum() for at, column in enumerate(inputs)]

    def perform(self, node: Any, inputs: Any, output_storage: Any) -> None:
        table = np.column_stack([np.broadcast_to(column, self.path_count) for column in inputs])
        results = np.full((len(self.times), len(self.rates), 1 + len(inputs) * self.derivatives), np.nan)
        for path, columns in enumerate(table):
            rows = np.flatnonzero((self.paths == path) & (self.times >= columns[0]))
            if len(rows) and np.isfinite(columns).all():
                times, places = np.unique(self.times[rows], return_inverse=True)
                with np.errstate(all="ignore"):
                    results[rows] = self._follow(columns, times)[places]
        output_storage[0][0] = (results[..., 1:] if self.derivatives else results[..., 0]).copy()

    def _slopes(self, formula: Any) -> Any:
        return pytensor.grad(formula, self.symbols, disconnected_inputs="ignore")

    def _compiled(self) -> Any:
        """For the rates and for the levels, a function of all the symbols: a row for each, with its slopes."""
        if self._functions is None:
            point = pt.dvector()
            replaced = {symbol: point[place] for place, symbol in enumerate(self.symbols)}
            self._functions = []
            for pairs in (zip(self.rates, self.rates, strict=True), zip(self.levels, self.gaps, strict=True)):
                rows = [pt.stack([value, *self._slopes(formula)]) for value, formula in pairs] or [pt.zeros(1)]
                matrix = pytensor.graph.graph_replace(pt.stack(rows), replaced, strict=False)
                self._functions.append(pytensor.function([point], matrix, on_unused_input="ignore", trust_input=True))
        return self._functions

    def _follow(self, columns: Any, times: Any) -> Any:
        """At each time, each state and its derivatives by the columns."""
        from scipy.integrate import LSODA

        rates_at, levels_at = self._compiled()
        count, width = len(self.rates), 1 + len(columns) * self.derivatives
        evaluations = iter(range(self.MOST_EVALUATIONS))

        def point(time: float, states: Any) -> Any:
            return np.concatenate([[time], states, columns[1 + count :]])

        def slopes(time: float, flat: Any) -> Any:
            vector = flat.reshape(count, width)
            found = rates_at(point(time, vector[:, 0]))
            if next(evaluations, None) is None or not np.isfinite(found[:, 0]).all():
                raise FloatingPointError
            found = np.where(np.isfinite(found), found, 0)
            change = found[:, 2 : 2 + count] @ vector
            change[:, 0] = found[:, 0]
            if self.derivatives:
                change[:, 2 + count :] += found[:, 2 + count :]
            return change.ravel()

        time, starts = columns[0], columns[1 : 1 + count]
        by_time = -rates_at(point(time, starts))[:, 0]
        now = np.column_stack([starts, by_time, np.eye(count, len(columns) - 1)])[:, :width]
        sizes = np.array([1e-6, *(1 / np.where(columns, abs(columns), 1))])[:width] * (abs(starts).max() or 1e-6)
        tolerance = max(self.tolerance / 1e4, 1e-13)
        limits = {"rtol": tolerance, "atol": tolerance * np.tile(sizes, count)}
        results = np.full((len(times), count, width), np.nan)
        results[times == time] = now
        for stop, resume in self._switches(lambda at: levels_at(point(at, starts))[:, 0], time, times[-1]):
            if stop - time > 1e-12 * abs(time):
                solver = LSODA(slopes, time, now.ravel(), stop, **limits)
                while solver.status == "running":
                    try:
                        if solver.step() is not None:
                            return results
                    except FloatingPointError:
                        return results
                    passed = (times > solver.t_old) & (times <= solver.t)
                    if passed.any():
                        results[passed] = solver.dense_output()(times[passed]).T.reshape(-1, count, width)
                time, now = stop, solver.y.reshape(count, width).copy()
            if self.derivatives and resume > stop:  # a jump in a rate, at a time that may move with the inputs
                before, past = (point(at, now[:, 0]) for at in (stop, resume))
                moved = levels_at(past)[np.argmax(levels_at(before)[:, 0] != levels_at(past)[:, 0])]
                jumps = np.outer(rates_at(past)[:, 0] - rates_at(before)[:, 0], moved[2 + count :] / moved[1])
                now[:, 2 + count :] += np.where(np.isfinite(jumps), jumps, 0)
            results[(times > time) & (times <= resume)] = now
            time = resume
        return results

    def _switches(self, levels: Any, time: float, end: float) -> Any:
        """The times just before and just after each switch, and then the end twice."""
        resolution = 1e-14 * (abs(time) + abs(end))
        for scanned in np.linspace(time, end, self.SCANS + 1) if self.levels else ():
            while (abs(levels(scanned) - (noted := levels(time))) > 0).any():
                before, time = time, scanned
                while time - before > resolution:
                    middle = (before + time) / 2
                    before, time = (before, middle) if (abs(levels(middle) - noted) > 0).any() else (middle, time)
                yield before, time
            time = scanned
        yield end, end
