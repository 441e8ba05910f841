"""Globe tossing: six of nine tosses land on water. The prior is not conjugate, so the posterior is approximated."""

from pathlib import Path

import modelspec as ms

SPEC = Path(__file__).parents[1] / "models/globe.model"

for method in ("nuts", "quap"):
    fit = ms.fit(SPEC, {"W": 6, "L": 3}, method=method, seed=1)
    print(fit.estimate("p"))
    print(fit.prob("p > 0.5"))
    print(fit.shrinkage().round(3), end="\n\n")

fit = ms.fit(SPEC, {"W": 6, "L": 3}, seed=1)
fit.plot("prior_posterior").savefig("globe.png")
print("globe.png shows the posterior between the prior and the likelihood.")
