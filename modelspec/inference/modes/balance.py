"""Whether draws are shared rightly between peaks.

Take a jump that carries one peak onto another, and accept it by Metropolis's rule. Right draws flow as much one way as
the other, however badly a normal describes either peak. So a poor jump can hide a fault, but can't invent one.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import solve_triangular

from modelspec.engine.density import Coordinates, Density, Floats
from modelspec.inference.modes.climbing import Peak

_JUMPS = 64  # from each peak
_FEWEST_JUMPS = 10  # whose scatter says how far their mean can be out
_MOST_PEAKS = 8
STANDARD_ERRORS = 3.0
_SLACK = 1.5  # chains that cross now and then can be out by this ratio, and R-hat and ESS judge those
_APART = 3.0  # sds
_MANY_VISITS = 25  # which fix a peak's share to about a fifth of itself, well within the slack
_SELDOM = 0.25  # of the crossings that independent draws would make, which leaves one draw in seven effective


def misplaced_share(density: Density, block: Coordinates, peaks: Sequence[Peak], draws: Floats) -> float:
    """The share of `draws` that would have to move between `peaks`, which are in the coordinates `block`."""
    if len(peaks) < 2:
        return 0.0
    owners = owners_among(peaks, draws[:, block])
    counts = np.bincount(owners, minlength=len(peaks))
    home = int(counts.argmax())
    others = sorted(set(range(len(peaks))) - {home}, key=lambda other: np.log1p(counts[other]) - peaks[other].log_mass)
    odds = np.zeros(len(peaks))  # each peak's mass, with the share of draws at `home` standing for that peak's
    shares = counts / len(draws)
    for other in others[:_MOST_PEAKS]:
        moves = peaks[other].point - peaks[home].point
        mirrored = np.where(np.abs(moves) > _APART * np.linalg.norm(peaks[home].basis, axis=1), -1.0, 1.0)
        for signs in np.unique([np.ones(block.size), mirrored], axis=0):
            out, out_error, ratio = _flow(density, block, peaks, draws[owners == home], home, other, signs)
            back, back_error, _ = _flow(density, block, peaks, draws[owners == other], other, home, signs)
            out, out_error = shares[home] * out, shares[home] * out_error
            back, back_error = shares[other] * back, shares[other] * back_error
            if 0 < counts[other] < _FEWEST_JUMPS:
                back_error = max(back_error, 1 / len(draws))  # what one more draw could add
            noise = STANDARD_ERRORS * np.hypot(out_error, back_error)
            if max(out, back) - noise > _SLACK * min(out, back):
                odds[other] = shares[other] * out / back if back else shares[home] * ratio
    right = np.where(odds > 0, odds, shares)
    return float(np.abs(right / right.sum() - shares).sum() / 2)


def are_seldom_crossed(peaks: Sequence[Peak], parts: Floats) -> bool:
    """Whether draws, in their order, are at several of the peaks and pass between them too seldom to weigh them."""
    owners = owners_among(peaks, parts)
    if_independent = 1 - np.square(np.bincount(owners) / len(owners)).sum()
    return bool(np.mean(owners[1:] != owners[:-1]) < _SELDOM * if_independent)


def are_often_entered(peaks: Sequence[Peak], parts: Floats) -> bool:
    """Whether there are several peaks, and draws in their order come to each of them many times."""
    if len(peaks) < 2:
        return False
    owners = owners_among(peaks, parts)
    return bool(np.bincount(owners[1:][owners[1:] != owners[:-1]], minlength=len(peaks)).min() >= _MANY_VISITS)


def owners_among(peaks: Sequence[Peak], parts: Floats) -> np.ndarray:
    """For each point, the peak whose normal is densest there, if all held the same mass."""
    heights = [peak.value - peak.log_mass - peak.squared_distances(parts) / 2 for peak in peaks]
    return np.argmax(heights, axis=0)


def _flow(
    density: Density, block: Coordinates, peaks: Sequence[Peak], draws: Floats, source: int, target: int, signs: Floats
) -> tuple[float, float, float]:
    """The `jump_chances` of draws at the peak `source`, to the peak `target`.

    `signs` is -1 for a coordinate that the jump mirrors. With the peaks swapped, the jump is the inverse.
    """
    if not len(draws):
        return 0.0, 0.0, 0.0
    before = spread_over(draws)
    start, end = _triangular(peaks[source].basis), _triangular(peaks[target].basis)
    standard = solve_triangular(start, (before[:, block] - peaks[source].point).T, lower=True, check_finite=False)
    after = before.copy()
    after[:, block] = peaks[target].point + (standard.T * signs) @ end.T
    stretch = np.log(np.abs(end.diagonal() / start.diagonal())).sum()
    gains = density.values_and_gradients(after)[0] - density.values_and_gradients(before)[0] + stretch
    return jump_chances(np.where(owners_among(peaks, after[:, block]) == target, gains, -np.inf))


def spread_over(draws: Floats) -> Floats:
    """The draws to jump from."""
    return draws[np.linspace(0, len(draws) - 1, min(_JUMPS, len(draws)), dtype=int)]


def jump_chances(gains: Floats) -> tuple[float, float, float]:
    """For jumps with these gains in log density: the chance of acceptance, its standard error, and the mean ratio."""
    ratios = np.nan_to_num(np.exp(np.minimum(gains, 100.0)))  # the cap only keeps sums finite
    chances = np.minimum(ratios, 1.0)
    return chances.mean(), chances.std() / np.sqrt(len(chances)), ratios.mean()


def _triangular(basis: Floats) -> Floats:
    """The Cholesky factor of `basis @ basis.T`, without forming that product."""
    factor = np.linalg.qr(basis.T, mode="r").T
    return factor * np.sign(factor.diagonal())
