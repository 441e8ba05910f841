"""Time and peak memory of one call on tables of growing size, in a process of its own."""

import multiprocessing
import resource
import sys
import time
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection

import numpy as np
import psutil

MOST_GIGABYTES, MOST_SECONDS = 16, 200
ENOUGH_SECONDS = 1  # a quicker call is repeated, and its best time kept

type Call = Callable[[], float]
type Tool = Callable[[], Callable[[int], Call]]  # loads a fit, and gives what prepares the call for a number of rows
type Measured = dict[int, tuple[float, float, float]]


def peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def apart(task: Callable[[], None]) -> None:
    """Run `task` in another process, since a child's peak memory starts from its parent's."""
    process = multiprocessing.get_context("spawn").Process(target=task)
    process.start()
    process.join()


def work(tool: Tool, sizes: list[int], results: Connection) -> None:
    warnings.simplefilter("ignore")
    prepared = tool()
    prepared(min(sizes))()  # which loads all that the calls need
    for rows in sizes:
        call, times = prepared(rows), []
        while sum(times) < ENOUGH_SECONDS:
            start = time.perf_counter()
            value = call()
            times.append(time.perf_counter() - start)
        results.send((rows, min(times), peak_gigabytes(), value))


def measured(tool: Tool, sizes: list[int]) -> Measured:
    """Seconds, peak gigabytes and the answer for each size; NaN for those that didn't finish within the limits."""
    context = multiprocessing.get_context("spawn")
    received, sent = context.Pipe(duplex=False)
    child = context.Process(target=work, args=(tool, sizes, sent))
    child.start()
    watched, deadline = psutil.Process(child.pid), time.monotonic() + MOST_SECONDS
    while child.is_alive():
        if watched.memory_info().rss > MOST_GIGABYTES * 1e9 or time.monotonic() > deadline:
            print(f"A tool was stopped, at {MOST_GIGABYTES} GB or {MOST_SECONDS} s.", file=sys.stderr)
            child.kill()
        child.join(0.05)
    found = dict.fromkeys(sizes, (np.nan, np.nan, np.nan))
    while received.poll():
        rows, *figures = received.recv()
        found[rows] = tuple(figures)
    return found


def print_heading() -> None:
    print("| rows | modelspec, s | Bambi, s | ratio | modelspec, GB | Bambi, GB | gap in the answers |")
    print("|--:|--:|--:|--:|--:|--:|--:|")


def print_rows(ours: Measured, theirs: Measured, label: str = "") -> None:
    for rows, (seconds, peak, value) in ours.items():
        slower, larger, other = theirs[rows]
        figures = f"{seconds:.4f} | {slower:.2f} | {slower / seconds:.1f} | {peak:.2f} | {larger:.2f}"
        print(f"| {label}{rows:,} | {figures} | {abs(value - other):.0e} |", flush=True)
