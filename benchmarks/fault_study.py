"""Do the checks name planted faults, and stay quiet on sound models?

    python benchmarks/fault_study.py [--seed 7001] [--datasets 40] [NAME ...]

Each case simulates data sets in NumPy, fits them with the default `fit`, and reads the findings. A fault counts as
named when a warning or failure has its code and mentions its culprit. Exits 1 if a fault is named in under 90% of its
data sets, or if over 5% of the sound fits get any warning or failure.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from zlib import crc32

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter
from scipy.special import expit

import modelspec as ms
from modelspec.messages import Finding

type Data = dict[str, np.ndarray]

LEAST_NAMED, MOST_ALARMED = 0.9, 0.05
PRIORS = "a ~ Normal(0, 2); b ~ Normal(0, 1)"
LINEAR = f"y ~ Normal(a + b*x, sigma); {PRIORS}; sigma ~ Exponential(0.5)"
TWO_SLOPES = f"y ~ Normal(a + b*x + c*z, sigma); {PRIORS}; c ~ Normal(0, 1); sigma ~ Exponential(0.5)"
POLYNOMIAL = "a + b*x + c*x^2 + d*x^3 + e*x^4 + f*x^5"
POISSON = f"y ~ Poisson(rate); log(rate) = a + b*x; {PRIORS}"
LOGISTIC = f"y ~ Bernoulli(p); logit(p) = a + b*x; {PRIORS}"
BINOMIAL = f"y ~ Binomial(20, p); logit(p) = a + b*x; {PRIORS}"
INTERCEPTS = "a[g] ~ Normal(a_bar, tau); a_bar ~ Normal(0, 1.5); tau ~ Exponential(1); b ~ Normal(0, 1)"
VARYING = f"y ~ Normal(a[g] + b*x, sigma); {INTERCEPTS}; sigma ~ Exponential(0.5)"
ADDITIVE = "y ~ Normal(a[A] + b[B], sigma); a[A] ~ Normal(0, 2); b[B] ~ Normal(0, 1); sigma ~ Exponential(0.5)"
BY_ARM = "y ~ Normal(a[A] + b*x, sigma); a[A] ~ Normal(0, 2); b ~ Normal(0, 1); sigma ~ Exponential(0.5)"


@dataclass(frozen=True)
class Case:
    """`outcome` draws `y` from the columns, which it may change. A fault has a `code` and a `culprit`."""

    name: str
    spec: str
    rows: int
    outcome: Callable[[Generator, Data], np.ndarray]
    code: str = ""
    culprit: str = ""

    def data(self, rng: Generator) -> Data:
        """Every table has two predictors and a column of labels, whether or not the spec names them."""
        columns = {"x": rng.normal(size=self.rows), "z": rng.normal(size=self.rows), "code": np.arange(self.rows) % 12}
        columns["y"] = self.outcome(rng, columns)
        columns["g"] = np.array([f"site {code + 1}" for code in columns.pop("code")])
        return columns

    def is_named_by(self, finding: Finding) -> bool:
        return finding.code == self.code and self.culprit in finding.message


def line(rng: Generator, d: Data, sd: float | np.ndarray = 1.0) -> np.ndarray:
    return rng.normal(1 + 0.6 * d["x"], sd)


def rate(d: Data) -> np.ndarray:
    return np.exp(1.2 + 0.4 * d["x"])


def chance(d: Data, extra: float | np.ndarray = 0.0) -> np.ndarray:
    return expit(0.8 * d["x"] - 0.3 + extra)


def sites(rng: Generator, d: Data, sd: float) -> np.ndarray:
    return rng.normal(0, sd, 12)[d["code"]]


def with_stray_row(rng: Generator, d: Data) -> np.ndarray:
    d["x"][16] = 4.0
    return line(rng, d) - 9 * (np.arange(len(d["x"])) == 16)


def with_twin_predictor(rng: Generator, d: Data) -> np.ndarray:
    d["z"] = d["x"] + 0.02 * d["z"]
    return line(rng, d)


def with_tiny_predictor(rng: Generator, d: Data) -> np.ndarray:
    d["z"] = d["z"] / 1000
    return line(rng, d)


def on_uncentred_predictor(rng: Generator, d: Data) -> np.ndarray:
    y = line(rng, d)
    d["x"] = 50 + 5 * d["x"]
    return y


def censored_times(rng: Generator, d: Data) -> np.ndarray:
    times, end = rng.exponential(1 / rate(d)), rng.uniform(0.1, 0.9, len(d["x"]))
    d["ended"] = 1 * (times < end)
    return np.minimum(times, end)


def with_gaps_in_x(rng: Generator, d: Data) -> np.ndarray:
    y = line(rng, d)
    d["x"][:8] = np.nan
    return y


def crossed_design(rng: Generator, d: Data, crossover: float) -> np.ndarray:
    d["A"], d["B"] = rng.choice(["a1", "a2"], len(d["x"])), rng.choice(["b1", "b2"], len(d["x"]))
    return rng.normal(0.5 * (d["A"] == "a1") + crossover * ((d["A"] == "a1") == (d["B"] == "b1")))


def with_slopes_by_arm(rng: Generator, d: Data) -> np.ndarray:
    d["A"] = rng.choice(["a1", "a2", "a3"], len(d["x"]))
    return line(rng, d) + 1.3 * d["x"] * (d["A"] == "a1")


def with_arbitrary_ids(rng: Generator, d: Data) -> np.ndarray:
    people = rng.integers(20, size=len(d["x"]))
    d["person"] = rng.choice(9000, 20, replace=False)[people] + 1000
    return line(rng, d) + rng.normal(0, 1.2, 20)[people]


def autoregressive(rng: Generator, shape: tuple[int, ...], correlation: float = 0.7) -> np.ndarray:
    """With an sd of 1, along the last axis."""
    shocks = rng.normal(size=shape)
    shocks[..., 1:] *= np.sqrt(1 - correlation**2)
    return lfilter([1], [1, -correlation], shocks)


def along_shuffled_years(rng: Generator, d: Data) -> np.ndarray:
    order = rng.permutation(len(d["x"]))
    d["year"] = 1850 + order
    return line(rng, d, 0) + autoregressive(rng, order.shape)[order]


def in_a_panel(rng: Generator, d: Data, correlation: float) -> np.ndarray:
    d["wave"] = np.arange(len(d["x"])) // 12
    errors = autoregressive(rng, (12, len(d["x"]) // 12), correlation)
    return line(rng, d, 0) + sites(rng, d, 0.8) + errors[d["code"], d["wave"]]


def with_far_count(rng: Generator, d: Data) -> np.ndarray:
    d["x"] = np.append(np.linspace(-1, 1, len(d["x"]) - 1), 8)
    return rng.poisson(np.where(d["x"] < 8, 20, 90))


def far_from_origin(rng: Generator, d: Data) -> np.ndarray:
    d["x"] = 10 + 2 * d["x"]
    return rng.normal(5 + d["x"], 1)


def with_spare_columns(rng: Generator, d: Data) -> np.ndarray:
    rows = len(d["x"])
    d["year"], d["age"] = 1900 + np.arange(rows), np.round(40 + 5 * d["x"])
    d["arm"], d["ticket"] = rng.choice(["u", "v"], rows), rng.choice([17, 230, 412, 977, 1205], rows)
    return line(rng, d)


def with_bands(rng: Generator, d: Data) -> np.ndarray:
    y = line(rng, d)
    d["band"], d["rounded"] = np.array(["low", "middle", "high"])[np.digitize(y, [0, 2])], np.round(y)
    d["improved"], d["rank"] = np.where(y > d["x"], "yes", "no"), np.argsort(np.argsort(y))
    return y


def with_answers(rng: Generator, d: Data) -> np.ndarray:
    y = rng.binomial(1, chance(d))
    d["answer"] = np.where(y == 1, "yes", rng.choice(["no", "never"], len(y)))
    return y


def sorted_by_outcome(rng: Generator, d: Data) -> np.ndarray:
    order = np.argsort(y := line(rng, d))
    d["x"] = d["x"][order]
    return y[order]


FAULTS = [
    Case("Crossover of two labels", ADDITIVE, 400,
         lambda r, d: crossed_design(r, d, 0.9), "posterior-interaction", "`B`"),
    Case("Slopes that differ by label", BY_ARM, 150, with_slopes_by_arm, "posterior-interaction", "`A`"),
    Case("Groups with arbitrary ids", LINEAR, 180, with_arbitrary_ids, "posterior-groups", "`person`"),
    Case("Serial, by shuffled year", LINEAR, 120, along_shuffled_years, "posterior-serial-correlation", "`year`"),
    Case("Serial, by row", LINEAR, 120,
         lambda r, d: line(r, d, 0) + autoregressive(r, (120,)), "posterior-serial-correlation", "one row"),
    Case("Serial, in a panel", VARYING, 240,
         lambda r, d: in_a_panel(r, d, 0.7), "posterior-serial-correlation", "each `g`"),
    Case("Serial counts", POISSON, 200,
         lambda r, d: r.poisson(rate(d) * np.exp(0.5 + 0.6 * autoregressive(r, (200,), 0.85))),
         "posterior-serial-correlation", "latent"),
    Case("A row that carries the slope", POISSON.replace("(0, 2)", "(3, 1)"), 12, with_far_count,
         "posterior-influential-rows", "row 12"),
    Case("No intercept", "y ~ Normal(b*x, sigma); b ~ Normal(0, 10); sigma ~ Exponential(0.5)", 100, far_from_origin,
         "posterior-offset", "no intercept"),
    Case("Overdispersed, with many zeros", POISSON, 300,
         lambda r, d: r.poisson(rate(d) * r.gamma(1, 1, 300)), "posterior-overdispersed", "NegativeBinomial"),
    Case("Logit-normal counts", BINOMIAL, 150,
         lambda r, d: r.binomial(20, chance(d, r.normal(-1.2, 1, 150))), "posterior-overdispersed", "BetaBinomial"),
    Case("Weibull waits", "y ~ Exponential(r); r ~ LogNormal(0, 1)", 100,
         lambda r, d: r.weibull(4, 100), "posterior-underdispersed", "Weibull"),
    Case("Ratings", LINEAR, 400,
         lambda r, d: 1 + np.digitize(r.logistic(0.8 * d["x"]), [-1.2, -0.4, 0.4, 1.2]),
         "posterior-few-values", "OrderedLogistic"),
    Case("Curve, Normal", LINEAR, 150, lambda r, d: line(r, d) + 0.5 * d["x"] ** 2, "posterior-curve", "`x`"),
    Case("Curve, logistic", LOGISTIC, 400,
         lambda r, d: r.binomial(1, chance(d, 0.8 * d["x"] ** 2 - 0.8)), "posterior-curve", "`x`"),
    Case("Interaction left out", TWO_SLOPES, 150,
         lambda r, d: line(r, d) + 0.7 * d["x"] * d["z"], "posterior-interaction", "`z`"),
    Case("Groups left out, Normal", LINEAR, 180, lambda r, d: line(r, d) + sites(r, d, 1.0), "posterior-groups", "`g`"),
    Case("Groups left out, Poisson", POISSON, 180,
         lambda r, d: r.poisson(rate(d) * np.exp(sites(r, d, 0.5))), "posterior-groups", "`g`"),
    Case("Changing spread", LINEAR, 150,
         lambda r, d: line(r, d, np.exp(0.5 * d["x"])), "posterior-changing-spread", "`x`"),
    Case("Heavy tails (t, 2.5 df)", LINEAR, 400,
         lambda r, d: line(r, d, 0) + r.standard_t(2.5, 400), "posterior-heavy-tails"),
    Case("Skew", LINEAR, 200, lambda r, d: line(r, d, 0) + r.gamma(2, 0.7, 200), "posterior-skew"),
    Case("Two hidden classes", LINEAR, 200,
         lambda r, d: line(r, d, 0.7) + r.choice([-1.5, 1.5], 200), "posterior-light-tails"),
    Case("Overdispersed counts", POISSON, 150,
         lambda r, d: r.poisson(rate(d) * r.gamma(3, 1 / 3, 150)), "posterior-overdispersed"),
    Case("Overdispersed proportions", BINOMIAL, 100,
         lambda r, d: r.binomial(20, chance(d, r.normal(0, 0.7, 100))), "posterior-overdispersed"),
    Case("Underdispersed counts", POISSON, 150,
         lambda r, d: r.binomial(8, expit(0.4 + 0.3 * d["x"])), "posterior-underdispersed"),
    Case("Extra zeros", POISSON, 150, lambda r, d: r.poisson(rate(d)) * (r.random(150) > 0.25), "posterior-zeros"),
    Case("One stray row", LINEAR, 60, with_stray_row, "posterior-influential-rows", "row 17"),
    Case("Prior against the data", LINEAR.replace("b ~ Normal(0, 1)", "b ~ Normal(-0.5, 0.15)"), 100, line,
         "posterior-prior-conflict", "`b`"),
    Case("Prior too narrow to move", LINEAR.replace("b ~ Normal(0, 1)", "b ~ Normal(0, 0.005)"), 100, line,
         "posterior-prior-conflict", "`b` near"),
    Case("Prior against a hierarchy", f"y ~ Normal(a[g] + b*x, 1); {INTERCEPTS}", 96,
         lambda r, d: line(r, d) + sites(r, d, 0.8) + 14, "posterior-prior-conflict", "near 1"),
    Case("One group far from the others", f"y ~ Normal(a[g] + b*x, 1); {INTERCEPTS}", 96,
         lambda r, d: line(r, d) + sites(r, d, 0.5) + 7 * (d["code"] == 3), "posterior-group-conflict", "site 4"),
    Case("As many parameters as rows", f"y ~ Normal({POLYNOMIAL}, sigma); a, b, c, d, e, f ~ Normal(0, 10); "
         "sigma ~ Exponential(2)", 6, line, "posterior-overfitted"),
    Case("Bound in the way", LINEAR.replace("Exponential(0.5)", "Uniform(0, 2)"), 100,
         lambda r, d: line(r, d, 2.6), "posterior-at-bound", "`sigma`"),
    Case("Two intercepts", LINEAR.replace("a + ", "a + a2 + ") + "; a2 ~ Normal(0, 2)", 100, line,
         "posterior-confounded", "`a2`"),
    Case("Twin predictors", TWO_SLOPES, 100, with_twin_predictor, "posterior-confounded", "`c`"),
    Case("Slope with no information", TWO_SLOPES, 100, with_tiny_predictor, "posterior-uninformed", "`c`"),
    Case("Prior gives negative values", LINEAR.replace("(0, 2)", "(0, 50)"), 100,
         lambda r, d: line(r, d) + 20, "prior-impossible-values", "blame is `a ~"),
    Case("Prior piles probabilities", LOGISTIC.replace("(0, 1)", "(0, 25)"), 100,
         lambda r, d: r.binomial(1, chance(d)), "prior-piled-probabilities", "blame is `b ~"),
]  # fmt: skip

SOUND = [
    Case("Two labels that add", ADDITIVE, 200, lambda r, d: crossed_design(r, d, 0)),
    Case("Panel with no memory", VARYING, 240, lambda r, d: in_a_panel(r, d, 0)),
    Case("Spare labels, ids and years", LINEAR, 150, with_spare_columns),
    Case("Outcome's bands and rank in the table", LINEAR, 150, with_bands),
    Case("Outcome's labels in the table", LOGISTIC, 200, with_answers),
    Case("Rows sorted by the outcome", LINEAR, 100, sorted_by_outcome),
    Case("Linear, 15 rows", LINEAR, 15, line),
    Case("Linear, two predictors", TWO_SLOPES, 150, lambda r, d: line(r, d) - 0.4 * d["z"]),
    Case("Linear, 3,000 rows", LINEAR, 3000, line),
    Case("Linear, uncentred predictor", LINEAR.replace("(0, 2)", "(0, 20)"), 100, on_uncentred_predictor),
    Case("Vague priors, uncentred", "y ~ Normal(a + b*x, sigma); a, b ~ Normal(0, 1000); sigma ~ Uniform(0, 100)", 100,
         lambda r, d: on_uncentred_predictor(r, d) + 20),
    Case("Vague priors, logistic", "y ~ Bernoulli(p); logit(p) = a + b*x + c*z; a, b, c ~ Normal(0, 100)", 200,
         lambda r, d: r.binomial(1, chance(d))),
    Case("Vague priors, hierarchy", "y ~ Poisson(exp(a[g] + b*x)); a[g] ~ Normal(m, precision = tau); "
         "m, b ~ Normal(0, 100); tau ~ Gamma(0.001, 0.001)", 120,
         lambda r, d: r.poisson(rate(d) * np.exp(sites(r, d, 0.5)))),
    Case("Quadratic", TWO_SLOPES.replace("c*z", "c*x^2"), 150, lambda r, d: line(r, d) + 0.5 * d["x"] ** 2),
    Case("Modelled spread", f"y ~ Normal(a + b*x, exp(s0 + s1*x)); {PRIORS}; s0, s1 ~ Normal(0, 1)", 150,
         lambda r, d: line(r, d, np.exp(0.5 * d["x"]))),
    Case("Student-t", LINEAR.replace("Normal(a", "StudentT(nu, a") + "; nu ~ Gamma(2, 0.1)", 200,
         lambda r, d: line(r, d, 0) + r.standard_t(4, 200)),
    Case("Log-normal", LINEAR.replace("Normal(a", "LogNormal(a"), 150, lambda r, d: np.exp(line(r, d, 0.5))),
    Case("Logistic", LOGISTIC, 300, lambda r, d: r.binomial(1, chance(d))),
    Case("Binomial", BINOMIAL, 100, lambda r, d: r.binomial(20, chance(d))),
    Case("Poisson", POISSON, 150, lambda r, d: r.poisson(rate(d))),
    Case("Poisson, rare events", POISSON, 200, lambda r, d: r.poisson(rate(d) / 15)),
    Case("Negative binomial", POISSON.replace("Poisson(rate", "NegativeBinomial(rate, phi") + "; phi ~ Gamma(2, 0.3)",
         150, lambda r, d: r.poisson(rate(d) * r.gamma(3, 1 / 3, 150))),
    Case("Zero-inflated Poisson", POISSON.replace("Poisson(", "ZeroInflatedPoisson(q, ") + "; q ~ Beta(2, 4)", 150,
         lambda r, d: r.poisson(rate(d)) * (r.random(150) > 0.25)),
    Case("Ordinal", "y ~ OrderedLogistic(b*x, cuts); b ~ Normal(0, 1); cuts ~ Normal(0, 1.5)", 200,
         lambda r, d: 1 + np.digitize(r.logistic(0.8 * d["x"]), [-1.2, 0, 1.4])),
    Case("Censored", POISSON.replace("Poisson(rate)", "Censored(Exponential(rate), right = ended == 0)"),
         150, censored_times),
    Case("Imputed predictor", LINEAR + "; x ~ Normal(m, s); m ~ Normal(0, 1); s ~ Exponential(1)", 80, with_gaps_in_x),
    Case("Varying intercepts", VARYING, 96, lambda r, d: line(r, d) + sites(r, d, 0.8)),
    Case("Varying intercepts, logistic", f"y ~ Bernoulli(p); logit(p) = a[g] + b*x; {INTERCEPTS}", 240,
         lambda r, d: r.binomial(1, chance(d, sites(r, d, 0.8)))),
    Case("Gamma-Poisson, exact", "y ~ Poisson(rate[g]); rate[g] ~ Gamma(2, 0.5)", 60,
         lambda r, d: r.poisson(r.gamma(2, 2, 12)[d["code"]])),
]  # fmt: skip


def alarms(case: Case, seed: int, dataset: int) -> list[Finding]:
    """The warnings and failures of one fit. A vague prior is a fault only before the data have overruled it."""
    rng = np.random.default_rng([seed, crc32(case.name.encode()), dataset])
    data, seed = case.data(rng), int(rng.integers(2**31))
    if case.code.startswith("prior-"):
        findings = ms.check(case.spec, data, seed=seed).findings
    else:
        findings = ms.fit(case.spec, data, seed=seed, cores=1, progress=False).findings
    return [finding for finding in findings if finding.severity in ("warning", "fail")]


def tally(codes: list[str]) -> str:
    return ", ".join(f"`{code}` {count}" for code, count in Counter(codes).most_common())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help="run the cases whose names contain any of these")
    parser.add_argument("--seed", type=int, default=7001)
    parser.add_argument("--datasets", type=int, default=40)
    options = parser.parse_args()

    def results(cases: list[Case]) -> Iterator[tuple[Case, list[list[Finding]]]]:
        for case in cases:
            if not options.names or any(name in case.name for name in options.names):
                yield case, [alarms(case, options.seed, dataset) for dataset in range(options.datasets)]

    named, alarmed = [], []
    print("| planted fault | rows | finding | named | fits with another warning |\n|---|--:|---|--:|--:|")
    for case, fits in results(FAULTS):
        named.append(sum(any(map(case.is_named_by, found)) for found in fits))
        others = sum(any(finding.code != case.code for finding in found) for found in fits)
        print(f"| {case.name} | {case.rows:,} | `{case.code}` | {named[-1]} | {others} |", flush=True)
    print("\n| sound model | rows | fits with a warning or failure | which |\n|---|--:|--:|---|")
    for case, fits in results(SOUND):
        alarmed.append(sum(map(bool, fits)))
        codes = tally([finding.code for found in fits for finding in found])
        print(f"| {case.name} | {case.rows:,} | {alarmed[-1]} | {codes} |", flush=True)
    total = max(1, len(alarmed) * options.datasets)
    print(f"\n{sum(alarmed)} of {total} sound fits ({sum(alarmed) / total:.1%}) got a warning or failure.")
    return int(any(count < LEAST_NAMED * options.datasets for count in named) or sum(alarmed) > MOST_ALARMED * total)


if __name__ == "__main__":
    sys.exit(main())
