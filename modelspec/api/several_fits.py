"""The entry points that set several fits beside each other, or mix them."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import TYPE_CHECKING, Any

from modelspec.api import options
from modelspec.api.fitted import Fit
from modelspec.inference.posterior import Posterior
from modelspec.messages import Problem, SpecError

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from modelspec.predict.ensemble import Ensemble

SCORES = ("loo", "waic", "kfold", "backtest", "evidence")


def compare(
    fits: Mapping[str, Fit],
    *,
    outcome: str | Sequence[str] | None = None,
    score: str | None = None,
    k: int | None = None,
    by: object = None,
    horizon: int | None = None,
    start: object = None,
    seed: int = 0,
    executor: Executor | None = None,
) -> "pd.DataFrame":
    """Rank fits by how well they predict rows that they have not seen (LOO, WAIC, folds or a backtest), or by evidence.

    Args:
        fits: Two or more fits of the same rows, by name.
        outcome: The outcome to score, or several. By default, those that no other line uses.
        score: `"loo"`, `"waic"`, `"kfold"`, `"backtest"` or `"evidence"`. By default `"kfold"` with `k` or `by`,
            `"backtest"` where a fit has lags or a latent series, and otherwise `"loo"`.
        k: The number of folds; by default 10.
        by: Leave out whole groups: a column's name, or a label for each row.
        horizon: How many steps ahead a backtest forecasts; by default 1.
        start: The first time that a backtest forecasts, as in `Fit.backtest`.
        seed: For the folds, which all the fits share.
        executor: A `concurrent.futures` executor for the refits. By default, a thread for each core.

    Returns:
        A data frame, best first, with each fit's elpd, its difference from the best, and its stacking weight.
        By evidence, it has each fit's Bayes factor against the best, and its probability if all were as likely before.

    Example:
        >>> spec = "calls ~ Poisson(hours * rate); rate ~ Gamma(2, 1)"
        >>> data = {"hours": [1, 2, 4, 8], "calls": [3, 5, 13, 23]}
        >>> slow = ms.fit("calls ~ Poisson(hours * rate); rate ~ Gamma(100, 100)", data, seed=1)
        >>> list(ms.compare({"slow": slow, "open": ms.fit(spec, data, seed=1)}).index)
        ['open', 'slow']
    """
    posteriors = _posteriors(fits, "compare")
    has_clock = any(posterior.model.clock for posterior in posteriors.values())
    score = _chosen_score(score, has_clock, {"kfold": (k, by), "backtest": (horizon, start)})
    if score == "evidence":
        return _by_evidence(fits, outcome)
    from modelspec.evaluate.scoring.comparison import (
        compare_by_backtest,
        compare_by_folds,
        compare_by_loo,
        compare_by_waic,
    )

    if score == "backtest":
        horizon = options.whole("horizon", 1 if horizon is None else horizon)
        return compare_by_backtest(posteriors, outcome, horizon, start, executor)
    if score == "loo":
        return compare_by_loo(posteriors, outcome, executor)
    if score == "waic":
        return compare_by_waic(posteriors, outcome)
    tables, k = {name: fit.model.table for name, fit in fits.items()}, options.whole("k", 10 if k is None else k, 2)
    return compare_by_folds(posteriors, outcome, executor, tables, k, by, options.seed_or_random(seed))


def _by_evidence(fits: Mapping[str, Fit], outcome: object) -> "pd.DataFrame":
    if outcome is not None:
        message = "The evidence is that of all a model's outcomes together, so `outcome` can't choose one."
        raise SpecError(Problem("bad-option", message, fix='Leave out `outcome`, or use `score="loo"`.'))
    from modelspec.evaluate.evidence.bayes_factors import ranked_by_evidence, require_same_data

    notes = require_same_data({name: fit.posterior for name, fit in fits.items()})
    return ranked_by_evidence({name: fit.evidence() for name, fit in fits.items()}, notes)


def _chosen_score(score: object, has_clock: bool, settings: Mapping[str, tuple[object, ...]]) -> str:
    """`settings` has the values of the options that belong to one score alone."""
    implied = [name for name, values in settings.items() if any(value is not None for value in values)]
    if score is None:
        score = next(iter(implied), "backtest" if has_clock else "loo")
    name = options.choice("score", score, SCORES)
    if "backtest" in implied and name != "backtest":
        message = f'`horizon` and `start` are for a backtest, and the score is `"{name}"`.'
        raise SpecError(Problem("bad-option", message, fix='Leave them out, or use `score="backtest"` alone.'))
    if "kfold" in implied and name != "kfold":
        message = f'`k` and `by` choose folds, and `score="{name}"` has none.'
        raise SpecError(Problem("bad-option", message, fix="Leave out `score` to use the folds, or else `k` and `by`."))
    return name


def _posteriors(fits: object, call: str) -> dict[str, Posterior]:
    if not isinstance(fits, Mapping) or len(fits) < 2 or not all(isinstance(fit, Fit) for fit in fits.values()):
        fix = f'Write `ms.{call}({{"simple": fit1, "full": fit2}})`.'
        raise SpecError(Problem("bad-option", f"`ms.{call}` needs two or more fits, each with a name.", fix=fix))
    return {name: fit.posterior for name, fit in fits.items()}


def ensemble(
    fits: Mapping[str, Fit],
    data: object = None,
    *,
    outcome: str | Sequence[str] | None = None,
    score: str | None = None,
    k: int | None = None,
    by: object = None,
    groups: str = "fitted",
    new_groups: bool = False,
    seed: int | None = None,
    executor: Executor | None = None,
) -> "Ensemble":
    """A prediction that takes its draws from several fits, in proportion to their stacking weights.

    Args:
        fits: Two or more fits of the same rows, by name.
        data: The rows, with the columns that any of the fits reads. By default, the fitted rows.
        outcome: The outcome to weigh the fits by and to predict, or several, as in `compare`.
        score: What the weights come from, as in `compare`, but not `"evidence"`.
        k: The number of folds, as in `compare`.
        by: Leave out whole groups, as in `compare`.
        groups: `"fitted"` gives each row its own effects, `"typical"` their centre, and `"new"` a new group's.
        new_groups: Draw a label that a fit has not seen from its hierarchy. Otherwise it is an error.
        seed: For new observations. By default it follows from the fits' seeds and the rows.
        executor: A `concurrent.futures` executor for any refits. By default, a thread for each core.

    Returns:
        A prediction, with `.summary()` and `.draws` as from `Fit.predict`, and the `.weights`.

    Example:
        >>> data = {"hours": [1, 2, 4, 8], "calls": [3, 5, 13, 23]}
        >>> slow = ms.fit("calls ~ Poisson(hours * rate); rate ~ Gamma(20, 10)", data, seed=1)
        >>> fast = ms.fit("calls ~ Poisson(hours * rate); rate ~ Gamma(40, 10)", data, seed=1)
        >>> ms.ensemble({"slow": slow, "fast": fast}, {"hours": [10, 20]}).draws["calls"].shape
        (4, 1000, 2)
    """
    posteriors, table = _posteriors(fits, "ensemble"), options.optional_table(data)
    seed, groups = options.optional_seed(seed), options.groups(groups)
    if score == "evidence":
        message = 'An ensemble is mixed by stacking weights, and `score="evidence"` gives none.'
        raise SpecError(Problem("bad-option", message, fix="Leave out `score`."))
    ranked = compare(fits, outcome=outcome, score=score, k=k, by=by, executor=executor)
    from modelspec.predict import predict
    from modelspec.predict.ensemble import ensemble

    weights = {name: float(ranked.loc[name, "weight"]) for name in fits}
    doubts = [note for note in ranked.attrs["notes"] if note.severity == "warning"]
    predict_each = partial(predict, table=table, groups=groups, new_groups=new_groups)
    return ensemble(posteriors, weights, ranked.attrs["outcome"], predict_each, doubts, seed, options.index_of(data))


def coefficients(
    fits: Mapping[str, Fit], var_names: Any = None, ci_prob: float = 0.89, ci_kind: str = "eti"
) -> "pd.DataFrame":
    """The parameters of several fits side by side, matched by name.

    Args:
        fits: Two or more fits, by name. They need not share their data.
        var_names: A name or a list of names, as in `Fit.summary`. Each must be in at least one of the fits.
        ci_prob: The probability in each interval.
        ci_kind: `"eti"` for equal tails, or `"hdi"` for the shortest single interval.

    Returns:
        A data frame with a row for each parameter. `table["mean"]`, `table["sd"]` and the interval's ends each have
        a column for each fit, which is NaN where the fit has no such parameter.

    Example:
        >>> flat = ms.fit("heads ~ Binomial(10, p); p ~ Beta(1, 1)", {"heads": 7})
        >>> firm = ms.fit("heads ~ Binomial(10, p); p ~ Beta(5, 5)", {"heads": 7})
        >>> ms.coefficients({"flat": flat, "firm": firm})["mean"].round(2).to_dict()
        {'flat': {'p': 0.67}, 'firm': {'p': 0.6}}
    """
    posteriors = _posteriors(fits, "coefficients")
    from modelspec.results.summary.side_by_side import side_by_side

    return side_by_side(posteriors, var_names, ci_prob, ci_kind)


def plot_comparison(table: "pd.DataFrame", ax: Any = None) -> "Figure":
    """A Matplotlib figure of each fit's score, and of its difference from the best.

    Args:
        table: What `compare` gave, or some of its rows.
        ax: A Matplotlib `Axes` to draw on. By default, a new figure.

    Example:
        >>> data = {"hours": [1, 2, 4, 8], "calls": [3, 5, 13, 23]}
        >>> slow = ms.fit("calls ~ Poisson(hours * rate); rate ~ Gamma(20, 10)", data, seed=1)
        >>> fast = ms.fit("calls ~ Poisson(hours * rate); rate ~ Gamma(40, 10)", data, seed=1)
        >>> ms.plot_comparison(ms.compare({"slow": slow, "fast": fast})).savefig("comparison.png")
    """
    from modelspec.display.plots import several_fits

    return several_fits.comparison(table, ax)


def plot_coefficients(table: "pd.DataFrame", ax: Any = None) -> "Figure":
    """A Matplotlib figure of each parameter's mean and interval, in a colour for each fit.

    Args:
        table: What `coefficients` gave, or some of its rows.
        ax: A Matplotlib `Axes` to draw them all on. By default, a new figure with a panel for each size of parameter.

    Example:
        >>> flat = ms.fit("heads ~ Binomial(10, p); p ~ Beta(1, 1)", {"heads": 7})
        >>> firm = ms.fit("heads ~ Binomial(10, p); p ~ Beta(5, 5)", {"heads": 7})
        >>> ms.plot_coefficients(ms.coefficients({"flat": flat, "firm": firm})).savefig("coefficients.png")
    """
    from modelspec.display.plots import several_fits

    return several_fits.coefficients(table, ax)
