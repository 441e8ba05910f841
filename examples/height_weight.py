"""Height against weight: from a careless prior, through its check, to a checked fit and a few answers."""

from pathlib import Path

import pandas as pd

import modelspec as ms

ROOT = Path(__file__).parents[1]
adults = pd.read_csv(ROOT / "examples/height_weight.csv")

print("1. Priors chosen without a thought for the scale\n")
careless = ms.check(ROOT / "models/height_weight_bad_prior.model", adults, seed=1)
heights = careless.idata["prior_predictive"]["height"]
print(careless)
print(f"{float((heights < 0).mean()):.0%} of the simulated heights are negative.")

print("\n2. Priors that say what we know: about 165 cm at 60 kg, and half a centimetre for each kg\n")
considered = ms.check(ROOT / "models/height_weight.model", adults, seed=1)
heights = considered.idata["prior_predictive"]["height"]
print(considered)
print(f"The simulated heights have mean {float(heights.mean()):.0f} cm and sd {float(heights.std()):.0f} cm.")

print("\n3. A log-normal prior rules out a negative slope altogether\n")
positive = ms.check(ROOT / "models/height_weight_positive_slope.model", adults, seed=1)
print(f"The least of the simulated slopes is {float(positive.idata['prior']['beta'].min()):.2f}.")

print("\n4. The fit with the priors of step 2, and its checks\n")
fit = ms.fit(ROOT / "models/height_weight.model", adults, seed=1)
print(fit.summary().round(3).to_string())
print(fit.check())

print("\n5. Questions\n")
print(fit.estimate("10 * beta"))  # what 10 kg adds
print(fit.estimate("mu", {"weight": [80]}))  # the mean height at 80 kg
print(fit.estimate("height", {"weight": [80]}))  # the height of one person of 80 kg
print(fit.prob("height > 185", {"weight": [80]}))

print("\n6. The check found that men are taller than women of the same weight, so give each sex an intercept\n")
by_sex = ms.fit(ROOT / "models/height_weight_by_sex.model", adults, seed=1)
print(by_sex.check())
print(by_sex.estimate('alpha["M"] - alpha["F"]'))
print(by_sex.estimate("10 * beta"))  # less than before: part of the slope was the difference between the sexes

print("\n7. Pictures\n")
for name, figure in {
    "height_careless_prior.png": careless.plot("prior_lines"),
    "height_prior_posterior.png": fit.plot("prior_posterior"),
    "height_by_sex.png": by_sex.plot("curve"),
}.items():
    figure.savefig(name)
    print(f"Wrote {name}")
