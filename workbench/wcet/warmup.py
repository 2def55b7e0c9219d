"""Finds slow runs at the start of a campaign that the later runs do not repeat."""

import numpy as np

from workbench.tables import FloatArray

_BY_CHANCE = 1e-4


def count_warmup(times: FloatArray) -> int:
    """Return how many of the first runs, a twentieth at most, are too slow to be chance.

    >>> count_warmup(np.r_[900.0, 400.0, 100 + np.arange(1000.0) % 7])
    2
    """
    longest = len(times) // 20
    if not longest:
        return 0
    later = np.sort(times[longest:])
    first = times[:longest]
    # The share of later runs that are at least as slow. Its logarithm sums to the evidence.
    share = (len(later) - np.searchsorted(later, first) + 1) / (len(later) + 1)
    far_over = first > later[-1] + (later[-1] - later[len(later) // 2])
    share = np.where(far_over, np.minimum(share, _BY_CHANCE / 100), share)
    # Each run must pay for its place, so that the stretch ends where runs become ordinary.
    evidence = np.cumsum(np.log(0.1 / share))
    count = int(evidence.argmax()) + 1
    strong = evidence[count - 1] > -np.log(_BY_CHANCE) and share[0] < 0.1
    return count if strong and (count < longest or longest == 1) else 0
