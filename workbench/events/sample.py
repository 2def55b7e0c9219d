"""Runs that all counted the same events, cut into chunks to hold out and to resample.

Each chunk's sums of products are taken once, so a fold or a resample costs nothing for each run.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from workbench.events.candidates import Data
from workbench.events.search import Chosen, Search, weights
from workbench.tables import FloatArray, IntArray

RESAMPLES = 25
LEAST_SEQUENCES = 5
_FOLDS, _CHUNKS, _MOST_UNIT_FOLDS = 5, 40, 60


@dataclass(frozen=True)
class Moments:
    """Means, standard deviations and correlations. A constant has zeros for its correlations."""

    runs: float
    mean: FloatArray
    spread: FloatArray
    matrix: FloatArray

    @classmethod
    def of(cls, products: FloatArray) -> "Moments":
        """Read sums of products, whose first variable is the constant 1."""
        runs = products[0, 0]
        mean = products[0, 1:] / runs
        covariance = products[1:, 1:] / runs - np.outer(mean, mean)
        variance = np.diag(covariance)
        varies = variance > 1e-11 * np.diag(products)[1:] / runs
        spread = np.sqrt(np.where(varies, variance, 0))
        scale = np.divide(1, spread, out=np.zeros_like(spread), where=varies)
        return cls(runs, mean, spread, covariance * np.outer(scale, scale))

    def line(self, chosen: Sequence[int]) -> FloatArray:
        """Return the intercept, then a slope for every event: zero for those not chosen."""
        at, slopes = list(chosen), np.zeros(len(self.mean) - 1)
        spread = np.where(self.spread[at] > 0, self.spread[at], 1)
        slopes[at] = weights(self.matrix, at) * self.spread[-1] / spread
        return np.concatenate([[self.mean[-1] - slopes @ self.mean[:-1]], slopes])


class Sample:
    """Some events of `data`, in the runs that counted them all."""

    def __init__(self, data: Data, events: Sequence[int], rows: IntArray) -> None:
        self.names = [data.names[event] for event in events]
        chunk, self.folds = _chunks(data, rows)
        order = np.argsort(chunk, kind="stable")
        self.rows = rows[order]
        self.target = data.target[self.rows]
        self.ends = np.searchsorted(chunk[order], np.arange(chunk.max() + 2))
        self.values = np.ones((len(events) + 2, len(rows)))
        # Sums of products lose every digit of a count like 10^12 ± 100 unless it is centred first.
        for row, source in zip(
            self.values[1:], [*(data.counts[e] for e in events), data.target], strict=True
        ):
            np.take(source, self.rows, out=row, mode="clip")
            row -= row[0]
            row -= row.mean()
        self.products = np.array([self._chunk(i) @ self._chunk(i).T for i in range(len(self))])

    def __len__(self) -> int:
        """The number of chunks."""
        return len(self.ends) - 1

    def _chunk(self, index: int) -> FloatArray:
        return self.values[:, self.ends[index] : self.ends[index + 1]]

    def moments(self, times: np.ndarray) -> Moments:
        """Return the moments with each chunk taken so many times."""
        return Moments.of(np.tensordot(times.astype(float), self.products, 1))

    @cached_property
    def whole(self) -> Moments:
        return self.moments(np.ones(len(self)))

    def held_out(self, search: Search | list[Chosen], among: Sequence[int]) -> FloatArray:
        """Return each run's prediction at each k, from a choice and a fit that never saw it.

        A list in place of the search is a choice made elsewhere, so only the fit is repeated.
        """
        sizes = search.k if isinstance(search, Search) else len(search)
        predicted = np.empty((sizes, len(self.rows)))
        fold = np.arange(len(self)) % self.folds
        for held in range(min(self.folds, len(self))):
            rest = self.moments(fold != held)
            path = choose(search, [rest], among) if isinstance(search, Search) else search
            lines = np.array([rest.line(chosen) for chosen in path])
            for index in np.flatnonzero(fold == held).tolist():
                span = slice(self.ends[index], self.ends[index + 1])
                predicted[:, span] = lines @ self._chunk(index)[:-1]
        return predicted + (self.target[0] - self.values[-1, 0])

    def resampled(self, search: Search, among: Sequence[int]) -> list[Chosen]:
        """Return the choice made on each of several bootstrap samples of the chunks."""
        if len(search.forced) == len(among):
            return [tuple(among)]
        draws = bootstrap(len(self))
        return [choose(search, [self.moments(times)], among)[-1] for times in draws]


def choose(search: Search, parts: Sequence[Moments], among: Sequence[int]) -> list[Chosen]:
    """Return the search's choice at each k, among some events. Forced ones count in `among`."""
    at = np.array([*among, -1])
    stack = np.array([part.matrix[at[:, None], at] for part in parts])
    path = search.path(stack, sum(part.runs for part in parts) / len(parts))
    return [tuple(among[place] for place in chosen) for chosen in path]


def bootstrap(items: int) -> IntArray:
    """Return how often each item is drawn, in each resample."""
    return np.random.default_rng(0).multinomial(items, np.full(items, 1 / items), RESAMPLES)


def accuracy(target: FloatArray, predicted: FloatArray) -> pd.DataFrame:
    """Return R² and the mean relative error, for each row of predictions."""
    errors, total = predicted - target, np.square(target - target.mean()).sum()
    sized = target != 0
    relative = np.abs(errors[:, sized] / target[sized]).sum(axis=1) / max(sized.sum(), 1)
    r2 = 1 - np.square(errors).sum(axis=1) / total if np.ptp(target) > 0 else 0.0
    return pd.DataFrame({"k": np.arange(len(errors)) + 1, "r2": r2, "relative_error": relative})


def _chunks(data: Data, rows: IntArray) -> tuple[IntArray, int]:
    """Return each run's chunk, and the number of folds that the chunks are dealt into."""
    if data.units is not None:
        unit, distinct = pd.factorize(data.units[rows])
        if data.unit_name == "programs" and len(distinct) > 1:
            return unit % _MOST_UNIT_FOLDS, _MOST_UNIT_FOLDS
        if len(distinct) >= LEAST_SEQUENCES:
            return unit % _CHUNKS, _FOLDS
    # Neighbours stay together, since on a real board each run is much like the one before.
    return np.arange(len(rows)) * min(_CHUNKS, len(rows)) // len(rows), _FOLDS
