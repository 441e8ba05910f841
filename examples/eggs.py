"""Simulation with no data: of a Poisson number of eggs, those that hatch are Poisson too."""

from pathlib import Path

import modelspec as ms

model = ms.Model(Path(__file__).parents[1] / "models/eggs.model")
print(ms.check(model, seed=1))

hatched = model.simulate(draws=1_000_000, seed=1)["hatched"]
print(f"hatched: mean {hatched.mean():.1f}, variance {hatched.var():.1f}; both are 20 x 0.3 in theory")
