"""Small random models with discrete unknowns, each with its density written out in SciPy."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import special, stats

ROWS = 4
GROUP, BLOCK = np.array([0, 0, 1, 2]), np.array([0, 0, 0, 1])  # groups are nested in blocks
LEVELS = {"": np.zeros(ROWS, int), "[block]": BLOCK, "[group]": GROUP, "[i]": np.arange(ROWS)}
THETA = {"a": 0.4, "b": -0.7, "m": np.array([-1.0, 0.3, 1.2])}

# A prior's text, its values, and its log mass, given a score.
PRIORS = [
    ("Bernoulli(inv_logit({}))", range(2), lambda z, score: stats.bernoulli.logpmf(z, special.expit(score))),
    ("Binomial(2, inv_logit({}))", range(3), lambda z, score: stats.binom.logpmf(z, 2, special.expit(score))),
    (
        "Categorical(softmax(0, 1, {}))",
        range(1, 4),
        lambda z, score: np.choose(z - 1, [0, 1, score]) - np.log(1 + np.e + np.exp(score)),
    ),
    (
        "Poisson(exp({})) T[1, 2]",
        range(1, 3),
        lambda z, score: (z - 1) * (score - np.log(2)) - np.log1p(np.exp(score) / 2),
    ),
    ("DiscreteUniform(-2, 3)", range(-2, 4), lambda z, score: np.full(np.shape(z), -np.log(6))),
]
# How the outcome's mean reads an unknown.
USES = [
    ("b * {}", lambda z, x: THETA["b"] * z),
    ("ifelse(x < {}, a, b * x)", lambda z, x: np.where(x < z, THETA["a"], THETA["b"] * x)),
    ("a * (x - {} >= 0)", lambda z, x: THETA["a"] * (x - z >= 0)),
    ("m[1 + ({} > 0) + ({} > 1)]", lambda z, x: THETA["m"][0 + (z > 0) + (z > 1)]),
    ("sum(m * m) * x / (4 + {})", lambda z, x: (THETA["m"] ** 2).sum() * x / (4 + z)),
]
OUTCOMES = [
    ("Normal(mu, 1.5)", lambda y, mu: stats.norm.logpdf(y, mu, 1.5)),
    ("Poisson(exp(mu))", lambda y, mu: stats.poisson.logpmf(y, np.exp(mu))),
    (
        "Binomial(3, inv_logit(mu) * (mu > -0.5))",
        lambda y, mu: stats.binom.logpmf(y, 3, special.expit(mu) * (mu > -0.5)),
    ),
]
MOST_STATES = 20_000


@dataclass
class Case:
    """`states` has each unknown's values in every joint state. `prior` and `rows` are the log densities there."""

    spec: str
    data: dict
    states: dict
    prior: np.ndarray
    rows: np.ndarray

    @property
    def joint(self):
        return self.prior + self.rows.sum(axis=1)


def generated(seed):
    rng = np.random.default_rng(seed)
    while True:
        levels = sorted(rng.integers(len(LEVELS), size=rng.integers(1, 4)))
        chosen = [(f"z{n}", list(LEVELS)[level], PRIORS[rng.integers(len(PRIORS))]) for n, level in enumerate(levels)]
        ranges = [values for _, level, (_, values, _) in chosen for _ in set(LEVELS[level])]
        if np.prod(list(map(len, ranges)), dtype=float) <= MOST_STATES:
            case = _case(rng, chosen, np.array(list(product(*ranges))))
            if np.isfinite(case.joint).any():
                return case


def _case(rng, chosen, grid):
    x, y = rng.integers(-3, 5, ROWS) / rng.choice([1, 2]), rng.integers(0, 3, ROWS).astype(float)
    lines, terms, states = ["a, b ~ Normal(0, 1)", "vector[3]: m ~ Normal(0, 1)"], ["a + 0 * x"], {}
    prior, mu, parent = 0.0, THETA["a"], None
    for name, level, (text, _, log_mass) in chosen:
        firsts = np.unique(LEVELS[level], return_index=True)[1]
        own, grid = grid[:, : len(firsts)], grid[:, len(firsts) :]
        states[name], by_row = own, own[:, LEVELS[level]]
        written, score = "a", THETA["a"]
        if parent and rng.random() < 0.6:
            written, score = f"a + b * {parent[0]}", THETA["a"] + THETA["b"] * parent[1][:, firsts]
        lines.append(f"{name}{level} ~ {text.format(written)}")
        prior = prior + log_mass(own, score).sum(axis=1)
        use, value = USES[rng.integers(len(USES))]
        terms.append(use.replace("{}", name + level))
        mu, parent = mu + value(by_row, x), (name + level, by_row)
    outcome, log_density = OUTCOMES[rng.integers(len(OUTCOMES))]
    rows = log_density(y, mu)
    if rng.random() < 0.3:
        y[1], rows[:, 1] = np.nan, 0
    spec = "\n".join([f"y ~ {outcome}", f"mu = {' + '.join(terms)}", *lines])
    return Case(spec, {"x": x, "y": y, "group": GROUP + 1, "block": BLOCK + 1}, states, prior, rows)
