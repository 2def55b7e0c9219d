"""What each chosen event costs, its share of the variation, and what could stand in for it."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.regression.linear_model import OLS

from workbench.events.candidates import Data
from workbench.events.groups import Group, counting, products
from workbench.events.sample import LEAST_SEQUENCES, Moments
from workbench.events.search import Chosen, explained, gains
from workbench.tables import FloatArray

COLUMNS = ["event", "cost", "low", "high", "share", "stability", "stand_ins"]
_MOST_EXACT_SHARES, _ORDERS = 10, 200
_STAND_IN_LOSS, _STAND_IN_RECOVERY = 0.01, 0.8
_STAND_IN_TRACKING = 0.99


def fit_line(data: Data, events: Sequence[str]) -> tuple[Any, float]:
    """Return the robust fit on every run that counted the events, and its time at zero counts."""
    at = data.places(events)
    rows = counting(data, tuple(at)).rows
    counts = data.counts[at][:, rows].T
    mean = counts.mean(axis=0)
    # statsmodels loses the intercept beside counts that are huge, or nearly constant.
    centred = bool((np.abs(mean) > np.minimum(1e9, 1e4 * counts.std(axis=0))).any())
    origin = mean * centred
    design = pd.DataFrame(
        counts - origin, columns=list(events), index=data.runs.index[data.rows[rows]]
    )
    design.insert(0, "const at mean counts" if centred else "const", 1.0, allow_duplicates=True)
    target = pd.Series(data.target[rows], index=design.index, name=str(data.time))
    model = OLS(target, design, hasconst=True)
    units = None if data.units is None else pd.factorize(data.units[rows])[0]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a singular or perfect fit is reported in words
        if units is not None and units.max() + 1 >= LEAST_SEQUENCES:
            fit = model.fit(cov_type="cluster", cov_kwds={"groups": units}, use_t=True)
        else:  # HC3 divides by zero where one run alone decides a cost
            kind = "HC1" if _leverage(counts - mean).max() > 0.99 else "HC3"
            fit = model.fit(cov_type=kind, use_t=True)
    return fit, float(fit.params.iloc[0] - origin @ fit.params.to_numpy()[1:])


def _leverage(centred: FloatArray) -> FloatArray:
    scaled = centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-300)
    inverse = np.linalg.pinv(scaled.T @ scaled)
    return np.einsum("re,re->r", scaled @ inverse, scaled) + 1 / len(centred)


def shares(matrix: FloatArray, chosen: Chosen) -> FloatArray:
    """Return each event's gain in R², averaged over the orders in which events could be added."""
    count, found = len(chosen), np.zeros(len(chosen))
    if count > _MOST_EXACT_SHARES:
        rng = np.random.default_rng(0)
        for order in (rng.permutation(count) for _ in range(_ORDERS)):
            at = np.array(chosen)[order]
            factor = np.linalg.cholesky(matrix[np.ix_(at, at)] + 1e-10 * np.eye(count))
            found[order] += np.square(np.linalg.solve(factor, matrix[at, -1])) / _ORDERS
        return found
    if not count:
        return found
    member = (np.arange(1 << count)[:, None] >> np.arange(count)) & 1
    inner = matrix[np.ix_(chosen, chosen)] * member[:, :, None] * member[:, None, :]
    inner += np.eye(count) * (1 - member[:, :, None] + 1e-13)
    outer = (matrix[list(chosen), -1] * member)[:, :, None]
    r2 = (np.linalg.solve(inner, outer) * outer).sum(axis=(1, 2))
    ways = np.array([count * math.comb(count - 1, size) for size in range(count)])
    for place in range(count):
        before = np.flatnonzero(member[:, place] == 0)
        added = r2[before + (1 << place)] - r2[before]
        found[place] = (added / ways[member[before].sum(axis=1)]).sum()
    return np.maximum(found, 0)


def stand_ins(stack: Sequence[FloatArray], chosen: Chosen) -> list[list[int]]:
    """Return, for each chosen event, the others that do nearly as well in its place, best first."""
    others = np.array([e for e in range(len(stack[0]) - 1) if e not in chosen], np.int64)
    found = []
    for event in chosen:
        rest = [other for other in chosen if other != event]
        gain = np.mean([gains(matrix, rest) for matrix in stack], axis=0)
        enough = max(gain[event] - _STAND_IN_LOSS, _STAND_IN_RECOVERY * gain[event], 1e-9)
        ranked = others[np.argsort(-gain[others].round(10), kind="stable")]
        found.append(ranked[gain[ranked] >= enough].tolist())
    return found


def stand_ins_elsewhere(data: Data, groups: list[Group], events: Sequence[str]) -> list[list[str]]:
    """Return the stand-ins that other groups show, where each was counted with all the events.

    Those groups may be too small to compare gains in R², so a stand-in must instead track the part
    of the event that the other chosen events do not.
    """
    chosen, found = data.places(events), [list[str]() for _ in events]
    beside = {e for group in groups if set(chosen) <= set(group.events) for e in group.events}
    for other in sorted(beside - set(chosen)):
        matrix = Moments.of(products(data, counting(data, (*chosen, other)))).matrix
        for event, names in enumerate(found):
            rest = [place for place in range(len(chosen)) if place != event]
            own = 1 - explained(matrix, rest, event)
            tracked = explained(matrix, [*rest, len(chosen)], event) - (1 - own)
            if own > 1e-9 and tracked > _STAND_IN_TRACKING * own:
                names.append(data.names[other])
    return found


def inflation(matrix: FloatArray, chosen: Chosen) -> FloatArray:
    """Return the factor by which the other chosen events inflate the variance of each cost."""
    left = [1 - explained(matrix, [e for e in chosen if e != event], event) for event in chosen]
    return 1 / np.maximum(left, 1e-12)


def copies(stack: FloatArray, order: Sequence[int]) -> dict[int, int]:
    """Return the events that move exactly in step with an earlier one in `order`, with that one."""
    varies = np.diagonal(stack, axis1=1, axis2=2) > 0
    apart = (np.abs(stack) < 1 - 1e-12) & (varies[:, :, None] | varies[:, None, :])
    same = apart.sum(axis=0) == 0
    found: dict[int, int] = {}
    for place, event in enumerate(order):
        earlier = [other for other in order[:place] if same[event, other]]
        if earlier and varies[:, event].any():
            found[event] = earlier[0]
    return found


def combinations(matrix: FloatArray, among: Sequence[int]) -> list[int]:
    """Return the events that are exact weighted sums of earlier ones."""
    left, found = matrix.copy(), []
    for event in among:
        if left[event, event] > 1e-10:
            left -= np.outer(left[event], left[event]) / left[event, event]
        elif matrix[event, event]:
            found.append(event)
    return found
