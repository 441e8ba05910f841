"""An ordinal regression with five categories."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.models.workload import Data, Workload

CUTS = np.array([-1.5, -0.4, 0.5, 1.6])


@dataclass
class Ordinal(Workload):
    rows: int
    spec = """
        y ~ OrderedLogistic(b1 * x1 + b2 * x2, cuts)
        b1, b2 ~ Normal(0, 1)
        cuts ~ Normal(0, 1.5)
    """

    def data(self, rng: np.random.Generator) -> Data:
        x1, x2 = rng.normal(size=(2, self.rows))
        return {"x1": x1, "x2": x2, "y": np.searchsorted(CUTS, rng.logistic(0.8 * x1 - 0.4 * x2))}

    def pymc(self, data: Data, form: str) -> None:
        import pymc as pm

        cuts = pm.Normal("cuts", [0] * len(CUTS), 1.5, transform=pm.distributions.transforms.ordered)
        eta = pm.Normal("b1", 0, 1) * data["x1"] + pm.Normal("b2", 0, 1) * data["x2"]
        pm.modelcontext(None).set_initval(cuts, np.linspace(-1, 1, len(CUTS)))
        pm.OrderedLogistic("y", eta, cuts, observed=data["y"], compute_p=False)

    def numpyro(self, data: Data, form: str) -> None:
        from numpyro import distributions as d
        from numpyro import factor, sample

        cuts = sample("cuts", d.ImproperUniform(d.constraints.ordered_vector, (), (len(CUTS),)))
        factor("z_prior", d.Normal(0, 1.5).log_prob(cuts).sum())
        eta = sample("b1", d.Normal(0, 1)) * data["x1"] + sample("b2", d.Normal(0, 1)) * data["x2"]
        sample("y", d.OrderedLogistic(eta, cuts), obs=data["y"])

    def stan(self, data: Data, form: str) -> tuple[str, Data]:
        program = """
            data { int N; matrix[N, 2] X; array[N] int y; }
            parameters { vector[2] b; ordered[4] cuts; }
            model { b ~ normal(0, 1); cuts ~ normal(0, 1.5); y ~ ordered_logistic_glm(X, b, cuts); }"""
        return program, {"N": self.rows, "X": np.column_stack([data["x1"], data["x2"]]), "y": data["y"] + 1}

    def bambi(self, data: Data, form: str) -> Any:
        import bambi as bmb
        import pymc as pm

        cuts = bmb.Prior(
            "Normal", mu=0, sigma=1.5, transform=pm.distributions.transforms.ordered, initval=np.linspace(-1, 1, 4)
        )
        table = pd.DataFrame(data | {"y": pd.Categorical(data["y"], ordered=True)})
        priors = {"threshold": cuts, "common": bmb.Prior("Normal", mu=0, sigma=1)}
        return bmb.Model("y ~ x1 + x2", table, family="cumulative", priors=priors, center_predictors=False)
