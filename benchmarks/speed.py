"""Time for each effective draw, from model to posterior, against the fastest peer. Prints one table.

The groups are small, large, time, discrete, published and unseen.

python -m benchmarks.speed [GROUP | MODEL ...] [--peers pymc-diag,numpyro]
"""

import argparse
import json
import math
import os
import signal
import subprocess
import sys
import threading
from dataclasses import dataclass
from statistics import geometric_mean

from benchmarks.models import GROUPS, SMALL, WORKLOADS
from benchmarks.models.workload import Workload
from benchmarks.tools import CHAINS, CORES, DRAWS, PEERS

MOST_DRAWS = CHAINS * DRAWS


@dataclass(frozen=True)
class Run:
    """One that was `stopped` is credited with perfect draws at that moment, so its cost is a lower bound."""

    tool: str
    seconds: float
    ess: float
    stopped: bool = False

    @property
    def cost(self) -> float:
        return self.seconds / self.ess


def measure(tool: str, name: str, form: str, seeds: list[int], limit: float) -> list[Run]:
    """The runs of one process. It is stopped when a run has taken `limit` seconds."""
    label = tool if form == "plain" else f"{tool}, {form}"
    return runs_of([sys.executable, "-m", "benchmarks.worker", tool, name, form, *map(str, seeds)], label, limit)


def runs_of(command: list[str], label: str, limit: float, again: bool = True) -> list[Run]:
    """The runs that a worker's `command` reports. It is run again if it had to compile a part of modelspec."""
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True, process_group=0)
    runs, has_compiled = [], False
    for line in process.stdout or ():
        if line == "start\n":
            timer = threading.Timer(limit, os.killpg, (process.pid, signal.SIGKILL))
            timer.start()
        elif line == "done\n":
            timer.cancel()
        elif line == "compiled\n":
            has_compiled = True
        elif line.startswith("result "):
            runs.append(Run(label, *json.loads(line.removeprefix("result "))))
    if process.wait() == -signal.SIGKILL:
        return [*runs, Run(label, limit, MOST_DRAWS, stopped=True)]
    if process.returncode:
        raise SystemExit(f"This failed: {' '.join(command)}")
    return runs_of(command, label, limit, again=False) if has_compiled and again else runs


def median(runs: list[Run]) -> Run:
    return sorted(runs, key=lambda run: run.cost)[(len(runs) - 1) // 2]


def race(name: str, peers: list[str], patience: float) -> tuple[Run, Run]:
    """A peer is stopped once it can't be the fastest, or on a long fit if it is `patience` times the target behind."""
    workload, target = WORKLOADS[name]
    seeds = [1, 2, 3] if name in SMALL else [1]
    ours = median([run for seed in seeds for run in measure("modelspec", name, "plain", [seed], 3600)])
    print(f"{name}: {ours}", file=sys.stderr)
    best, limit = None, math.inf
    if name in GROUPS["large"] | GROUPS["published"]:
        limit = patience * target * ours.cost * MOST_DRAWS
    if not isinstance(workload, Workload):
        peers = [peer for peer in peers if peer.startswith("pymc")]
    for peer in peers:
        for form in workload.forms:
            if runs := measure(peer, name, form, seeds, min(limit, 3600)):
                run = median(runs)
                print(f"{name}: {run}", file=sys.stderr)
                if best is None or (run.cost < best.cost and not math.isclose(run.cost, best.cost)):
                    best, limit = run, min(limit, run.cost * MOST_DRAWS)
    assert best is not None
    return ours, best


def row(name: str, ours: Run, peer: Run) -> str:
    theirs = (
        f"stopped | > {peer.seconds:.0f} | " if peer.stopped else f"{peer.tool} | {peer.seconds:.2f} | {peer.ess:.0f}"
    )
    ratio = f"{'> ' if peer.stopped else ''}{peer.cost / ours.cost:.1f}x"
    return f"| {name} | {ours.seconds:.3f} | {ours.ess:.0f} | {theirs} | {ratio} | {WORKLOADS[name][1]}x |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", choices=[*GROUPS, *WORKLOADS])
    parser.add_argument("--peers", default=",".join(PEERS))
    parser.add_argument("--patience", type=float, default=1.5)
    options = parser.parse_args()
    print(f"{CORES} cores\n\n| model | seconds | ESS | fastest peer | seconds | ESS | speed-up | target |")
    print("|---|--:|--:|---|--:|--:|--:|--:|")
    means = []
    for choice in options.models or ["small", "large"]:
        ratios = []
        for name in GROUPS.get(choice, [choice]):
            ours, peer = race(name, options.peers.split(","), options.patience)
            print(row(name, ours, peer), flush=True)
            ratios.append(peer.cost / ours.cost)
        if choice in GROUPS:
            means.append(f"Geometric mean of the {choice} models: {geometric_mean(ratios):.1f}x")
    print("", *means, sep="\n")


if __name__ == "__main__":
    main()
