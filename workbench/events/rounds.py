"""Which groups to measure next.

All the groups so far are pooled into one estimate of the correlations, by maximum likelihood. It
only steers the measuring: no run is invented, and no reported cost or accuracy comes from it.
"""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from workbench.events.candidates import LEAST_RUNS, Data
from workbench.events.groups import Group
from workbench.events.sample import Moments
from workbench.events.search import Chosen, best_sets, explained
from workbench.tables import FloatArray

_RIDGE = 1e-5  # keeps exact sums and copies of events from making the likelihood infinite
_CYCLES, _CONVERGED = 40, 1e-5
_WORTH_A_REGISTER = 0.001  # of R²
_STANDARD_ERRORS = 2.0
_WIDTH = 100
_WORTH_CARRYING = 1.2  # how much more would be unexplained without the event


@dataclass(frozen=True)
class Evidence:
    """What the groups so far suggest."""

    names: list[str]
    matrix: FloatArray  # correlations, with the target last
    shared: FloatArray  # how many runs counted each pair of events
    forced: Chosen
    groups: list[Group]

    def best(self, size: int, *, proven: bool = False) -> Chosen:
        """Return the most promising events. `proven` admits only pairs that have met."""
        together = self.shared >= LEAST_RUNS if proven else None
        kept, reached = self.forced, explained(self.matrix, self.forced)
        found = best_sets(self.matrix[None], size, self.forced, _WIDTH, 1 / _RIDGE / 10, together)
        for chosen, r2 in found:
            if r2 - reached > _WORTH_A_REGISTER * (len(chosen) - len(kept)) > 0:
                kept, reached = chosen, r2
        return kept

    def rivals(self, best: Chosen, size: int) -> list[Chosen]:
        """Return the most promising set without each of the best.

        One event may mimic a blend of several causes, and then none of them gains beside it.
        """
        found = []
        for event in (event for event in best if event not in self.forced):
            matrix = self.matrix.copy()
            matrix[event], matrix[:, event] = 0, 0
            found.append(dataclasses.replace(self, matrix=matrix).best(size))
        return found

    def carried(self, best: Chosen, registers: int) -> Chosen:
        """Return the events to keep in every group: the weak give their registers up to trials."""
        while free := [event for event in best if event not in self.forced]:
            rest = max((_without(best, event) for event in free), key=self.r2)
            if len(best) < registers and self._left(rest) > _WORTH_CARRYING * self._left(best):
                break
            best = rest
        return best

    def r2(self, chosen: Sequence[int]) -> float:
        return explained(self.matrix, chosen)

    def _left(self, chosen: Sequence[int]) -> float:
        return max(1 - self.r2(chosen), 1e-12)

    def hopes(self, best: Chosen, size: int) -> dict[int, float]:
        """Return the most that each other event could yet add to the R² of the best, best first."""
        left, hopes = self._left(best), {}
        # A cause can hide until the others are accounted for, so runs without them count little.
        runs = np.zeros(len(self.names))
        for events, rows in self.groups:
            beside = [event for event in best if event in events]
            runs[list(events)] += len(rows) * min(left / self._left(beside), 1) ** 2
        for event in set(range(len(self.names))) - set(best):
            joined = (*best, event)
            partial = np.sqrt(max(1 - self._left(joined) / left, 0))
            bound = min(1, partial + _STANDARD_ERRORS / np.sqrt(max(runs[event], 1))) ** 2 * left
            if explained(self.matrix, best, event) > 1 - 100 * _RIDGE:
                bound = 0  # a copy of what is there
            elif len(joined) > size:
                rest = [self.r2(_without(joined, e)) for e in best if e not in self.forced]
                bound -= self.r2(joined) - max(rest, default=0)
            hopes[event] = bound
        return dict(sorted(hopes.items(), key=lambda item: (-item[1], item[0])))

    def have_met(self, events: Sequence[int]) -> bool:
        return any(set(events) <= set(group.events) for group in self.groups)

    def filled(self, best: Chosen, registers: int) -> Chosen:
        """Return the best events, with the runners-up in the registers that are left."""
        while len(best) < min(registers, len(self.names)):
            others = [event for event in range(len(self.names)) if event not in best]
            best = (*best, others[int(np.argmax([self.r2((*best, event)) for event in others]))])
        return best

    def named(self, events: Sequence[int]) -> tuple[str, ...]:
        return tuple(self.names[event] for event in events)


def gather(data: Data, measured: list[Group]) -> Evidence:
    """Pool the groups. Two events that never met are taken to share only what others explain."""
    values = np.vstack([np.ones(len(data.target)), data.counts, data.target])
    for row in values[1:]:
        seen = row[~np.isnan(row)]
        row -= seen.mean()
        row /= seen.std() or 1
    shared = np.zeros((len(data.names),) * 2)
    for group in measured:
        shared[np.ix_(group.events, group.events)] += len(group.rows)
    pooled = _Likelihood(values, measured).maximise() if measured else np.eye(len(values))
    return Evidence(
        data.names, Moments.of(pooled).matrix, shared, tuple(data.places(data.forced)), measured
    )


def trials(
    carried: tuple[str, ...], others: Sequence[str], registers: int
) -> list[tuple[str, ...]]:
    """Return groups that try the others in the registers that the carried events leave free."""
    free = registers - len(carried)
    if free < 1:
        return []
    return [(*carried, *others[start : start + free]) for start in range(0, len(others), free)]


def common_groups(
    parts: Sequence[Evidence], size: int, registers: int, most: int
) -> list[tuple[str, ...]]:
    """Return the best group for all the programs, then those best with one program left out."""
    names = list(dict.fromkeys(name for part in parts for name in part.names))
    stack = np.zeros((len(parts), len(names) + 1, len(names) + 1))
    for matrix, part in zip(stack, parts, strict=True):
        at = [*map(names.index, part.names), -1]
        matrix[np.ix_(at, at)] = part.matrix
    forced = list(dict.fromkeys(names.index(n) for part in parts for n in part.named(part.forced)))

    def best(some: FloatArray) -> tuple[str, ...]:
        found = best_sets(some, size, forced, most_inflation=1 / _RIDGE / 10)
        found = best_sets(some, registers, found[-1][0]) if found else []
        return tuple(names[event] for event in sorted(found[-1][0])) if found else ()

    votes = Counter(best(np.delete(stack, i, axis=0)) for i in range(len(parts)) if len(parts) > 1)
    ranked = dict.fromkeys([best(stack), *(group for group, _ in votes.most_common())])
    return list(ranked)[:most]


def _without(events: Chosen, dropped: int) -> Chosen:
    return tuple(event for event in events if event != dropped)


class _Likelihood:
    """The normal likelihood of second moments, given groups that each saw some of the variables."""

    def __init__(self, values: FloatArray, groups: list[Group]) -> None:
        self.size = len(values)
        widest = max(len(group.events) for group in groups) + 2
        # Spare variables, independent of all, pad the groups to one size for batched algebra.
        self.padded = self.size + widest
        places = np.tile(self.size + np.arange(widest), (len(groups), 1))
        self.seen = np.tile(np.eye(widest), (len(groups), 1, 1))
        for index, group in enumerate(groups):
            at = [0, *(event + 1 for event in group.events), self.size - 1]
            own = values[np.array(at)[:, None], group.rows]
            places[index, : len(at)] = at
            self.seen[index, : len(at), : len(at)] = own @ own.T / len(group.rows)
            self.seen[index, range(1, len(at)), range(1, len(at))] += _RIDGE
        self.cells = places[:, :, None] * self.padded + places[:, None, :]
        runs = np.array([len(group.rows) for group in groups])
        self.weight = runs / runs.sum()

    def step(self, moments: FloatArray) -> tuple[FloatArray, float]:
        """Return one step of expectation-maximisation, and the deviance before it."""
        expected = moments.ravel()[self.cells]
        inverse = np.linalg.inv(expected)
        ratio = inverse @ self.seen
        deviance = np.linalg.slogdet(expected)[1] + np.trace(ratio, axis1=1, axis2=2)
        pull = (ratio @ inverse - inverse) * self.weight[:, None, None]
        total = np.bincount(self.cells.ravel(), pull.ravel(), self.padded**2)
        moved = moments + moments @ total.reshape(moments.shape) @ moments
        return (moved + moved.T) / 2, float(deviance @ self.weight)

    def maximise(self) -> FloatArray:
        """Iterate, with Varadhan and Roland's squared extrapolation: most values are missing."""
        moments, before = np.eye(self.padded), np.inf
        for _ in range(_CYCLES):
            once, _ = self.step(moments)
            twice, deviance = self.step(once)
            if before - deviance < _CONVERGED:
                break
            before = deviance
            stride, bend = once - moments, twice - 2 * once + moments
            reach = np.linalg.norm(stride) / max(float(np.linalg.norm(bend)), 1e-300)
            start, moments = moments, twice
            while reach > 1.5:
                leap = start + 2 * reach * stride + reach**2 * bend
                if _is_positive(leap) and (landed := self.step(leap))[1] <= deviance:
                    moments = landed[0]
                    break
                reach = min(reach / 2, 1000)
        return moments[: self.size, : self.size]


def _is_positive(matrix: FloatArray) -> bool:
    try:
        return bool(np.isfinite(np.linalg.cholesky(matrix)).all())
    except np.linalg.LinAlgError:
        return False
