"""The plots of arviz-plots, each drawn from plain arrays onto one panel that is already there.

Left to itself ArviZ makes a figure through pyplot, and reads names as mathematics. So it is given the panel, and a
single variable with no name of the user's. The caller writes the labels.
"""

import warnings
from collections.abc import Sequence
from typing import Any

import arviz_plots
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from numpy.typing import NDArray

from modelspec.display.plots.canvas import ALERT, DATA, FAINT, POSTERIOR, SERIES

type Curve = tuple[NDArray, NDArray]

BY_CHAIN = ("chain", "draw")
BY_ROW = ("chain", "draw", "row")
UNLABELLED = {"title": False, "xlabel": False, "ylabel": False}


def densities(panel: Axes, curves: Sequence[Curve], colours: Sequence[str], fill: bool = False, **style: Any) -> None:
    """Curves that are already worked out, since some are exact and the rest leave out long tails."""
    stacked = np.full((len(curves), 2, max(1, *(len(x) for x, _ in curves))), np.nan)
    for place, curve in enumerate(curves):
        stacked[place, :, : len(curve[0])] = curve
    data = _dataset(stacked, ("curve", "plot_axis", "point")).assign_coords(plot_axis=["x", "y"])
    data["value"].attrs["kind"] = "kde"
    left_out = ("title", "credible_interval", "point_estimate", "point_estimate_text", "remove_axis")
    visuals = {"dist": style, "face": fill and {"alpha": 0.15, "linewidth": 0}} | dict.fromkeys(left_out, False)
    target = _on(panel, data, aes={"color": ["curve"]}, color=list(colours))
    arviz_plots.plot_dist(data, sample_dims="point", plot_collection=target, visuals=visuals, stats={"dist": data})


def trace(panel: Axes, draws: NDArray, diverging: NDArray) -> None:
    """Both arrays are (chain, draw)."""
    data = _dataset(draws, BY_CHAIN).assign_coords(draw=np.arange(draws.shape[1]) + 1)
    statistics = data.copy(data={"value": diverging}).rename(value="diverging")
    visuals = {
        "trace": {"width": 0.5, "alpha": 0.7},
        "divergence": {"color": ALERT, "label": "divergence", "zorder": 3},
        "title": False,
        "xlabel": False,
    }
    tree = xr.DataTree.from_dict({"posterior": data, "sample_stats": statistics})
    target = _by_chain(panel, data)
    arviz_plots.plot_trace(tree, sample_dims="draw", plot_collection=target, visuals=visuals)
    _name_chains(target, "trace")


def rank(panel: Axes, draws: NDArray) -> None:
    """Each chain's distribution function of its ranks, less that of a uniform.

    ArviZ's test and band are left out. The test takes draws to be independent, and so flags healthy chains. The band
    thins them to their effective number, which leaves a chain that is stuck with two draws, inside it.
    """
    data = _dataset(draws, BY_CHAIN)
    left_out = dict.fromkeys(("title", "xlabel", "credible_interval", "remove_axis"), False)
    target = _by_chain(panel, data)
    visuals = {"ecdf_lines": {"width": 1}} | left_out
    stats = {"ecdf_pit": {"n_simulations": 1, "n_chains": 1}}  # the cheapest band, since it is always worked out
    arviz_plots.plot_rank(
        data, sample_dims=BY_CHAIN, method="envelope", thin=False, plot_collection=target, visuals=visuals, stats=stats
    )
    _name_chains(target, "ecdf_lines")


def pair(panel: Axes, x: NDArray, y: NDArray, diverging: NDArray) -> None:
    """Pooled draws of two elements. `plot_pair` can't be given its panels, so this is one of `plot_pair_focus`."""
    data = _dataset(x, ("draw",))
    statistics = _dataset(diverging, ("draw",)).rename(value="diverging")
    visuals = {
        "scatter": {"color": POSTERIOR, "size": 3, "alpha": 0.35},
        "divergence": {"color": ALERT, "size": 6, "alpha": 1, "label": "divergence"},
        "xlabel": False,
        "ylabel": False,
    }
    tree = xr.DataTree.from_dict({"posterior": data, "sample_stats": statistics})
    focus = _dataset(y, ("draw",))["value"]
    arviz_plots.plot_pair_focus(tree, focus, sample_dims="draw", plot_collection=_on(panel, data), visuals=visuals)


def forest(panel: Axes, means: NDArray, outer: NDArray, inner: NDArray, names: Sequence[str]) -> None:
    """A summary's figures, at heights 0, 1, ... The intervals are (row, end), and `names` says what each of them is."""
    visuals = {
        "twig": {"color": POSTERIOR, "width": 1.2, "label": names[0]},
        "trunk": {"color": POSTERIOR, "width": 3.2, "solid_capstyle": "butt", "label": names[1]},
        "point_estimate": {"color": DATA, "facecolor": "white", "size": 16, "zorder": 3, "label": "mean"},
    }
    _forest(panel, np.arange(len(means)), means, outer, inner, visuals)


def intervals(panel: Axes, heights: NDArray, figures: NDArray, colour: str, name: str) -> None:
    """A point on a bar at each of `heights`. A row of `figures` has the point, and then the bar's ends.

    It serves for comparisons too, since `plot_compare` can't be given a panel.
    """
    visuals = {
        "twig": {"color": colour, "width": 1.6, "label": name},
        "trunk": False,
        "point_estimate": {"color": colour, "size": 18, "zorder": 3},
    }
    _forest(panel, heights, figures[:, 0], figures[:, 1:], figures[:, 1:], visuals)


def _forest(
    panel: Axes, heights: NDArray, means: NDArray, outer: NDArray, inner: NDArray, visuals: dict[str, Any]
) -> None:
    data = _dataset(means[:, None], ("row", "draw"))
    stats = {
        "point_estimate": _dataset(means, ("row",)),
        "twig": _dataset(outer, ("row", "ci_bound")),
        "trunk": _dataset(inner, ("row", "ci_bound")),
    }
    visuals = visuals | {"ticklabels": False, "remove_axis": False}
    target = _on(panel, data, aes={"y": ["row"]}, y=heights.tolist())
    arviz_plots.plot_forest(data, sample_dims="draw", labels=[], plot_collection=target, visuals=visuals, stats=stats)


def rootogram(panel: Axes, simulated: NDArray, observed: NDArray, prob: float) -> None:
    """How many rows have each whole number, on a square-root scale. `simulated` is (draw, row)."""
    tree = _predictive(simulated.astype(int), observed.astype(int))
    visuals = {
        "predictive_markers": {"color": POSTERIOR, "marker": "_", "size": 60, "label": "simulated, mean"},
        "credible_interval": _interval_style(prob),
        "observed_markers": _observed_style(),
        "grid": False,
    }
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*look binary")  # with no predictor, there is nothing to calibrate
        warnings.filterwarnings("ignore", "Found chain dimension")  # said of its own table, if that has few values
        arviz_plots.plot_ppc_rootogram(
            tree,
            ci_prob=prob,
            point_estimate="mean",
            sample_dims=BY_CHAIN,
            plot_collection=_on(panel, tree["observed_data"].dataset),
            visuals=visuals | UNLABELLED,
        )


def row_intervals(panel: Axes, simulated: NDArray, observed: NDArray, prob: float) -> None:
    """Each row's interval and observed value, at 0, 1, ..."""
    tree = _predictive(simulated, observed)
    visuals = {
        "trunk": _interval_style(prob),
        "twig": False,
        "prediction_markers": False,
        "observed_markers": _observed_style(),
    }
    arviz_plots.plot_ppc_interval(
        tree,
        ci_kind="eti",
        ci_probs=(prob, prob),
        sample_dims=BY_CHAIN,
        plot_collection=_on(panel, tree["observed_data"].dataset),
        visuals=visuals | UNLABELLED,
    )


def reliability(panel: Axes, simulated: NDArray, observed: NDArray, prob: float) -> None:
    """The share of ones against their predicted probability, by isotonic regression."""
    if simulated.shape[0] == simulated.shape[1]:  # ArviZ tells draws from rows by their number
        simulated = simulated[1:]
    tree = _predictive(simulated, observed)
    visuals = {
        "lines": {"color": DATA, "label": "observed"},
        "reference_line": {"color": FAINT, "width": 0.8},
        "credible_interval": {"color": POSTERIOR, "linewidth": 0, "label": _interval_style(prob)["label"]},
    }
    target = _on(panel, tree["observed_data"].dataset)
    arviz_plots.plot_ppc_pava(tree, ci_prob=prob, plot_collection=target, visuals=visuals | UNLABELLED)


def uniformity(panel: Axes, shares: NDArray, name: str) -> None:
    """The distribution function of `shares`, less that of a uniform."""
    data = _dataset(shares, ("draw",))
    visuals = {"ecdf_lines": {"color": POSTERIOR, "label": name}, "suspicious_points": False, "p_value_text": False}
    arviz_plots.plot_ecdf_pit(
        data, sample_dims="draw", method="prit_c", plot_collection=_on(panel, data), visuals=visuals | UNLABELLED
    )


def _on(panel: Axes, data: xr.Dataset, **aesthetics: Any) -> arviz_plots.PlotCollection:
    places = xr.Dataset({"figure": np.array(panel.figure, dtype=object), "plot": np.array(panel, dtype=object)})
    return arviz_plots.PlotCollection(data, xr.DataTree(places), backend="matplotlib", **aesthetics)


def _by_chain(panel: Axes, data: xr.Dataset) -> arviz_plots.PlotCollection:
    return _on(panel, data, aes={"color": ["chain"], "overlay": ["chain"]}, color=list(SERIES))


def _name_chains(target: arviz_plots.PlotCollection, visual: str) -> None:
    for number, line in enumerate(target.viz[visual]["value"].values[: len(SERIES)], start=1):
        if line is not None:
            line.set_label(f"chain {number}")


def _dataset(values: NDArray, dims: tuple[str, ...]) -> xr.Dataset:
    positions = {dim: np.arange(size) for dim, size in zip(dims, values.shape, strict=True)}
    return xr.Dataset({"value": (dims, values)}, positions)


def _predictive(simulated: NDArray, observed: NDArray) -> xr.DataTree:
    groups = {"posterior_predictive": _dataset(simulated[None], BY_ROW), "observed_data": _dataset(observed, ("row",))}
    return xr.DataTree.from_dict(groups)


def _interval_style(prob: float) -> dict[str, Any]:
    return {"color": POSTERIOR, "width": 4, "alpha": 0.5, "label": f"simulated, {100 * prob:g}% interval"}


def _observed_style() -> dict[str, Any]:
    return {"color": DATA, "marker": "o", "size": 14, "zorder": 3, "label": "observed"}
