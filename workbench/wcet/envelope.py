"""The default method: upper confidence limits on an exponential tail, at several depths."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from workbench.tables import FloatArray
from workbench.wcet.curves import Curves, Fit
from workbench.wcet.ranks import RISK, Ranked

_DEPTHS = (10, 20, 50, 100)
FEWEST_IN_A_MODE = 5


def fit_envelope(ranked: Ranked, depth: int | None = None) -> Fit:
    """Fit the slowest 10, 20, 50 and 100 runs in turn, or the slowest `depth` alone."""
    depths = np.array([depth] if depth else _depths(ranked))
    times = ranked.spread
    thresholds, runs_each = times[depths], len(ranked) / depths
    scales = np.array([np.mean(times[:k] - times[k]) for k in depths])
    low, high = scale_limits(scales, depths)
    return Fit(
        "envelope",
        used=int(depths[-1]),
        threshold=float(ranked.times[depths[-1]]),
        parameters={"scale": float(scales[-1])},
        standard_errors={"scale": float(scales[-1] / np.sqrt(depths[-1]))},
        best=Curves(thresholds, scales, 0.0, runs_each),
        limits=Curves(np.tile(thresholds, 2), np.r_[low, high], 0.0, np.tile(runs_each, 2)),
    )


def scale_limits(scale: FloatArray | float, count: np.ndarray | int) -> tuple[FloatArray, ...]:
    """Return the exact lower and upper limits of an exponential scale, from `count` excesses."""
    return tuple(scale * count / special.gammaincinv(count, level) for level in (1 - RISK, RISK))


def slow_mode(ranked: Ranked) -> int | None:
    """Return how many runs form a tight mode far above all the others, if any do.

    The empty stretch below such a mode is the cost of another path. Taken as a draw from the
    tail, it would be multiplied twenty times over.
    """
    times = ranked.spread[: len(ranked) // 2 + 1]
    gaps = -np.diff(times)
    count = int(gaps.argmax()) + 1
    gap, width = gaps[count - 1], times[0] - times[count - 1]
    apart = gap > 0.6 * (times[0] - times[-1]) and gap > 3 * width
    return count if apart and count >= FEWEST_IN_A_MODE else None


def _depths(ranked: Ranked) -> Sequence[int]:
    deepest = min((slow_mode(ranked) or len(ranked)) - 1, len(ranked) // 2)
    return sorted({min(depth, deepest) for depth in _DEPTHS})
