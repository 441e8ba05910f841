"""The wait for everyday tasks, against PyMC with nutpie. Prints one table.

python -m benchmarks.latency
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

REPEATS = 3


def inside(task: str) -> float:
    """The seconds that a task reports from a fresh process."""
    done = subprocess.run([sys.executable, "-m", "benchmarks.tasks", task], capture_output=True, text=True, check=True)
    return float(done.stdout.split()[-1])


def whole(*arguments: str, status: int = 0) -> float:
    """The seconds that a whole Python process takes."""
    start = time.perf_counter()
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stderr
    return time.perf_counter() - start


def typical(run: Callable[[], float]) -> float:
    """The median, after one run that fills the caches on disk."""
    run()
    return median(run() for _ in range(REPEATS))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        broken = Path(folder, "broken.model")
        broken.write_text("y ~ Normal(mu, \n")
        imports = partial(whole, "-c", "import pymc, nutpie")
        process = partial(whole, "-m", "benchmarks.tasks")
        rows = [
            ("whole workflow, height model", partial(inside, "our-workflow"), partial(inside, "their-workflow"), 4),
            ("the same, as a process", partial(process, "our-process"), partial(process, "their-process"), 2),
            ("exact fit and summary", partial(inside, "our-exact"), partial(inside, "their-exact"), 50),
            ("the same, with our checks", partial(inside, "our-exact-checked"), partial(inside, "their-exact"), 50),
            ("predict 100 rows", partial(inside, "our-predict-100"), partial(inside, "their-predict-100"), 5),
            ("predict 20,000 rows", partial(inside, "our-predict-20000"), partial(inside, "their-predict-20000"), 1),
            ("`--help`, against importing PyMC", partial(whole, "-m", "modelspec", "--help"), imports, 4),
            ("a syntax error, likewise", partial(whole, "-m", "modelspec", "check", str(broken), status=2), imports, 4),
        ]
        print("| task | modelspec, s | PyMC, s | speed-up | target |\n|---|--:|--:|--:|--:|")
        for name, ours, theirs, target in rows:
            our_time, their_time = typical(ours), typical(theirs)
            print(
                f"| {name} | {our_time:.3f} | {their_time:.2f} | {their_time / our_time:.1f}x | {target}x |", flush=True
            )


if __name__ == "__main__":
    main()
