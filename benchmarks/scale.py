"""Time and peak memory of the default fit, checks included, as the rows grow. Each size has its own process.

python -m benchmarks.scale
"""

import resource
import subprocess
import sys
import time

import numpy as np

import modelspec as ms
from benchmarks.models.curve import Curve
from benchmarks.models.regression import Regression


def fit_linear(rows: int) -> None:
    rng, workload = np.random.default_rng(0), Regression("normal", rows, 8, correlation=0.8)
    ms.fit(Curve.spec, Curve(50).data(rng), seed=1, progress=False)
    data = workload.data(rng)
    start = time.perf_counter()
    fit = ms.fit(workload.spec, data, seed=1, progress=False)
    assert fit.check().ok and "posterior" in fit.idata
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    print(f"| {rows:,} | {time.perf_counter() - start:.2f} | {peak:.2f} |")


if __name__ == "__main__":
    if sys.argv[1:]:
        fit_linear(int(sys.argv[1]))
    else:
        print("| rows | seconds | peak GB |\n|--:|--:|--:|", flush=True)
        for rows in (10_000, 100_000, 1_000_000):
            subprocess.run([sys.executable, "-m", "benchmarks.scale", str(rows)], check=True)
