"""Time for each effective draw, from model to posterior, against the fastest peer. Prints one table.

The groups are small, large, time, discrete, published and unseen.

python -m benchmarks.speed [GROUP | MODEL ...] [--peers pymc-diag,numpyro]
"""

import argparse
import json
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
            timer.daemon = True  # or a worker that fails would leave this waiting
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


def race(name: str, peers: list[str], patience: float, longest: float) -> tuple[Run, list[Run]]:
    """A peer is stopped once it can't be the fastest, or on a long fit if it is `patience` times the target behind."""
    workload, target = WORKLOADS[name]
    seeds = [1, 2, 3] if name in SMALL else [1]
    ours = median([run for seed in seeds for run in measure("modelspec", name, "plain", [seed], 3600)])
    print(f"{name}: {ours}", file=sys.stderr)
    theirs, limit = [], longest
    if name in GROUPS["large"] | GROUPS["published"]:
        limit = min(limit, patience * target * ours.cost * MOST_DRAWS)
    if not isinstance(workload, Workload):
        peers = [peer for peer in peers if peer.startswith("pymc")]
    for peer in peers:
        for form in workload.forms:
            if runs := measure(peer, name, form, seeds, limit):
                theirs.append(run := median(runs))
                print(f"{name}: {run}", file=sys.stderr)
                limit = min(limit, run.cost * MOST_DRAWS)
    return ours, theirs


def least_speed_up(ours: Run, theirs: list[Run]) -> float:
    return min(run.cost for run in theirs) / ours.cost


def row(name: str, ours: Run, theirs: list[Run]) -> str:
    """Against the fastest peer that finished; and "at least", had those that were stopped been perfect."""
    peer = "all stopped | | | "
    if finished := [run for run in theirs if not run.stopped]:
        best = min(finished, key=lambda run: run.cost)
        peer = f"{best.tool} | {best.seconds:.2f} | {best.ess:.0f} | {best.cost / ours.cost:.1f}x"
    least = f"{least_speed_up(ours, theirs):.1f}x"
    return f"| {name} | {ours.seconds:.3f} | {ours.ess:.0f} | {peer} | {least} | {WORKLOADS[name][1]}x |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", choices=[*GROUPS, *WORKLOADS])
    parser.add_argument("--peers", default=",".join(PEERS))
    parser.add_argument("--patience", type=float, default=1.5)
    parser.add_argument("--longest", type=float, default=3600, help="seconds, after which any peer is stopped")
    options = parser.parse_args()
    print(f"{CORES} cores\n\n| model | seconds | ESS | fastest peer | seconds | ESS | speed-up | at least | target |")
    print("|---|--:|--:|---|--:|--:|--:|--:|--:|")
    means = []
    for choice in options.models or ["small", "large"]:
        ratios = []
        for name in GROUPS.get(choice, [choice]):
            ours, theirs = race(name, options.peers.split(","), options.patience, options.longest)
            print(row(name, ours, theirs), flush=True)
            ratios.append(least_speed_up(ours, theirs))
        if choice in GROUPS:
            means.append(f"Geometric mean of the {choice} models: {geometric_mean(ratios):.1f}x")
    print("", *means, sep="\n")


if __name__ == "__main__":
    main()
