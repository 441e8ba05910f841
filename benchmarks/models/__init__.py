"""The benchmark's models, each written for every tool that can express it."""

from benchmarks.models.curve import Curve
from benchmarks.models.gaussian_process import LatentProcess, MarginalProcess
from benchmarks.models.multilevel import Crossed, Schools, Slopes, Tanks
from benchmarks.models.ordinal import Ordinal
from benchmarks.models.regression import Height, Regression
from benchmarks.models.workload import Workload

# Each with the speed-up that is aimed at.
SMALL: dict[str, tuple[Workload, int]] = {
    "height": (Height(), 10),
    "linear-2k": (Regression("normal", 2000, 5, correlation=0.6), 10),
    "logistic-1k": (Regression("logistic", 1000, 3), 10),
    "poisson-500": (Regression("poisson", 500, 3), 10),
    "student-300": (Regression("student", 300, 2), 10),
    "schools": (Schools(), 10),
    "intercepts": (Tanks(48), 10),
    "slopes": (Slopes(26, 234), 10),
    "ordinal": (Ordinal(500), 10),
    "gp-12": (LatentProcess(12), 10),
}
LARGE: dict[str, tuple[Workload, int]] = {
    "linear-200k": (Regression("normal", 200_000, 8, correlation=0.8), 20),
    "slopes-100k": (Slopes(500, 100_000), 10),
    "crossed-100k": (Crossed(100_000), 20),
    "logistic-20k": (Regression("logistic", 20_000, 8, correlation=0.5), 5),
    "poisson-20k": (Regression("poisson", 20_000, 8, correlation=0.5), 5),
    "student-20k": (Regression("student", 20_000, 8, correlation=0.5), 2),
    "curve-20k": (Curve(20_000), 2),
    "gp-150": (MarginalProcess(150), 2),
}
WORKLOADS = SMALL | LARGE
