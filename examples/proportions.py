"""The Beta-Binomial model, whose posterior is exact: a poll, three claims of skill, and a run of white swans."""

from pathlib import Path

import modelspec as ms

MODELS = Path(__file__).parents[1] / "models"

print("A poll: 279 of 509 are in favour. Is that a majority?")
poll = ms.fit(MODELS / "poll.model", {"yes": 279, "asked": 509})
print(poll.estimate("theta"))
print("95% equal-tailed interval: {:.4f} to {:.4f}".format(*poll.estimate("theta").eti(0.95)))
print(poll.prob("theta > 0.5"))

print("\nThree people each get 6 of 10 right. The data are the same, and the priors are not.")
fits = {}
for person in ("tea_taster", "musician", "guesser"):
    fits[person] = ms.fit(MODELS / f"{person}.model", {"right": 6, "trials": 10})
    skill = fits[person].prob("theta > 0.5")
    print(f"{person}: {skill}; before the data {skill.prior:.3g}; Bayes factor {skill.bayes_factor:.3g}")

print("\nThe guesser's posterior is skewed, so its estimates and its intervals differ.")
theta = fits["guesser"].estimate("theta")
for name, value in (("mean", theta.mean), ("median", theta.median), ("mode", theta.mode)):
    print(f"{name} {value:.4f}, with mean squared error {theta.mse(value):.6f}")
print("95% equal-tailed: {:.4f} to {:.4f}".format(*theta.eti(0.95)))
print("95% highest density: {:.4f} to {:.4f}".format(*theta.hpd(0.95)[0]))
print(fits["guesser"].shrinkage())

print("\nEvery swan so far was white. Is the next?")
for seen in (1, 10, 100):
    swans = ms.fit(MODELS / "swans.model", {"white": [1] * seen})
    lower, upper = swans.estimate("theta").hpd(0.95)[0]
    print(f"after {seen}: {swans.prob('white == 1')}; 95% HPD region for theta {lower:.3f} to {upper:g}")

print()
for name, fit in {"poll": poll, **fits}.items():
    fit.plot("prior_posterior").savefig(f"{name}.png")
    print(f"{name}.png shows the prior, the likelihood and the posterior.")
