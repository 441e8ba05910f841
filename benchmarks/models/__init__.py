"""The benchmark's models, each written for every tool that can express it."""

from benchmarks.models.curve import Curve
from benchmarks.models.discrete import ChangePoint, HiddenMarkov, LatentClasses, Occupancy
from benchmarks.models.dynamics import Dosing, LotkaVolterra
from benchmarks.models.gaussian_process import LatentProcess, MarginalProcess
from benchmarks.models.latent_series import LocalLevel, Volatility
from benchmarks.models.multilevel import Crossed, Schools, Slopes, Tanks
from benchmarks.models.ordinal import Ordinal
from benchmarks.models.published import PUBLISHED
from benchmarks.models.recursions import Arma, Garch, Learning
from benchmarks.models.regression import Height, Regression
from benchmarks.models.unseen import Aggression, Crime, Kidney, Soybeans, Ticks
from benchmarks.models.workload import PymcWorkload

type Group = dict[str, tuple[PymcWorkload, int]]  # each model with the speed-up that is aimed at

SMALL: Group = {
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
LARGE: Group = {
    "linear-200k": (Regression("normal", 200_000, 8, correlation=0.8), 20),
    "slopes-100k": (Slopes(500, 100_000), 10),
    "crossed-100k": (Crossed(100_000), 20),
    "logistic-20k": (Regression("logistic", 20_000, 8, correlation=0.5), 5),
    "poisson-20k": (Regression("poisson", 20_000, 8, correlation=0.5), 5),
    "student-20k": (Regression("student", 20_000, 8, correlation=0.5), 2),
    "curve-20k": (Curve(20_000), 2),
    "gp-150": (MarginalProcess(150), 2),
}
TIME: Group = {
    "arma": (Arma(500), 5),
    "garch": (Garch(1000), 5),
    "local-level": (LocalLevel(300), 5),
    "volatility": (Volatility(500), 5),
    "learning": (Learning(30, 100), 5),
    "lotka-volterra": (LotkaVolterra(20), 5),
    "dosing": (Dosing(12), 5),
}
DISCRETE: Group = {
    "occupancy": (Occupancy(200, 4), 5),
    "change-point": (ChangePoint(112), 5),
    "hidden-markov": (HiddenMarkov(500), 5),
    "latent-classes": (LatentClasses(500, 6), 5),
}
UNSEEN: Group = {
    "aggression": (Aggression(), 5),
    "ticks": (Ticks(), 5),
    "soybeans": (Soybeans(), 5),
    "kidney": (Kidney(), 5),
    "crime": (Crime(), 5),
}
GROUPS: dict[str, Group] = {
    "small": SMALL,
    "large": LARGE,
    "time": TIME,
    "discrete": DISCRETE,
    "published": {model.name: (model, 5) for model in PUBLISHED},
    "unseen": UNSEEN,
}
WORKLOADS = {name: entry for group in GROUPS.values() for name, entry in group.items()}
