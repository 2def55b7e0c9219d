"""An upper confidence limit on an exponential tail, over several thresholds."""

import numpy as np
from scipy import stats

from workbench.tables import FloatArray


def envelope(times: FloatArray, p: float) -> float:
    """Return the time exceeded with probability `p`."""
    top, runs = np.sort(times)[::-1], len(times)
    limits = [float(np.quantile(times, 1 - p, method="higher"))]
    for k in (10, 20, 50, 100):
        if runs * p < k < runs:
            scale = 2 * (top[:k] - top[k]).sum() / stats.chi2.ppf(0.05, 2 * k)
            limits.append(float(top[k] + scale * np.log(k / (runs * p))))
    return max(limits)
