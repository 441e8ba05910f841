"""The Gamma-Poisson model, on a frequency table: was 2012, with seven mass shootings, an unusual year?"""

from pathlib import Path

import modelspec as ms

ROOT = Path(__file__).parents[1]

for spec in ("shootings.model", "shootings_flat.model"):
    fit = ms.fit(ROOT / "models" / spec, ROOT / "examples/shootings.csv", weights="years")
    print(spec)
    print(fit.shrinkage())
    print("95% interval for the yearly rate: {:.3f} to {:.3f}".format(*fit.estimate("rate").eti(0.95)))
    # A count can't be held against the rate's interval: a single year varies far more than the rate does.
    print("95% interval for one year's count: {:g} to {:g}".format(*fit.estimate("shootings").eti(0.95)))
    print(fit.prob("shootings >= 7"))
    picture = Path(spec).with_suffix(".png")
    fit.plot("prior_posterior").savefig(picture)
    print(f"{picture} shows the likelihood and the posterior, with the prior if it is proper.", end="\n\n")
