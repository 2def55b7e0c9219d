"""Checks of the slowest runs: a heavy tail, outliers, ties, and the method's own fit."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from workbench.wcet.checks.base import (
    DOUBTFUL,
    SIGNIFICANT,
    SUPPORTED,
    UNSUPPORTED,
    Check,
    Evidence,
    Finding,
    untested,
)
from workbench.wcet.curves import Curves
from workbench.wcet.envelope import FEWEST_IN_A_MODE, slow_mode
from workbench.wcet.likelihood import fit_pareto
from workbench.wcet.methods import DEFAULT
from workbench.wcet.model import FEWEST_RUNS, PLANNING_PROBABILITY, Model
from workbench.wcet.ranks import FEWEST_LEVELS, Ranked

_DEPTHS = (50, 200, 1000, 2000, 5000)
_TIP = 30
_HEAVY_Z = 2.5


@dataclass(frozen=True)
class _Pareto:
    """A generalised Pareto law fitted to the slowest runs."""

    shape: float
    z: float
    curve: Curves

    def at(self, p: float) -> float:
        return float(self.curve.highest(np.array([p]))[0])


def heavy_tail(evidence: Evidence) -> Check:
    """Look for a tail heavier than exponential, and ask whether it would pass the bound."""
    ranked = evidence.steady.ranked
    deepest = min(len(ranked) // 2, (slow_mode(ranked) or len(ranked)) - 1)
    if deepest < _TIP or len(ranked.levels[0]) < FEWEST_LEVELS:
        return untested("heavy tail", "the slowest runs are too few, or too much alike")
    fits = [_fit_to_the_tip(ranked, depth) for depth in {min(k, deepest) for k in _DEPTHS}]
    if not any(fits):
        return untested("heavy tail", "the slowest runs form a mode of their own, and no tail")
    bound = evidence.model.planned
    worst = max(
        filter(None, fits),
        key=lambda fit: (fit.z > _HEAVY_Z and fit.at(PLANNING_PROBABILITY) > bound, fit.z),
    )
    found = Finding("heavy tail", "likelihood-ratio z", worst.z, "Pareto shape", worst.shape)
    if worst.z <= _HEAVY_Z:
        return found.judged(SUPPORTED, "The tail is no heavier than an exponential one.")
    meaning = f"The tail is heavier than an exponential one (shape {worst.shape:.2f})"
    if worst.at(PLANNING_PROBABILITY) <= bound:
        return found.judged(SUPPORTED, meaning + ", but carried on it stays under the bound.")
    advice = (
        "Find what the slowest runs have in common, and remove it or measure it as a scenario "
        "of its own. More runs will show whether the tail ends."
    )
    grave = worst.z > 2 * _HEAVY_Z and worst.at(1e-6) > bound
    meaning += ", and carried on it would pass the bound."
    return found.judged(UNSUPPORTED if grave else DOUBTFUL, meaning, advice)


def isolated_outliers(evidence: Evidence) -> Check:
    """Look for a few runs that stand far above the rest: a mode that was barely sampled."""
    ranked = evidence.steady.ranked
    if len(ranked) < FEWEST_RUNS + FEWEST_IN_A_MODE:
        return untested("isolated outliers", "there are too few runs")
    top = ranked.spread[:51]
    count = int(np.diff(top[:FEWEST_IN_A_MODE]).argmin()) + 1
    # Times an exponential tail's gaps by their rank, and they are all alike.
    gaps = -np.diff(top) * np.arange(1, len(top))
    ratio = gaps[count - 1] / max(gaps[count:].mean(), 1e-9 * ranked.maximum, 1e-300)
    rest = Model.of(ranked.times[count:], evidence.model.margin)
    used = rest.share_of_headroom(ranked.maximum)
    found = Finding("isolated outliers", "gap / usual gap", ratio, "share of headroom taken", used)
    if stats.f.sf(ratio, 2, 2 * len(gaps[count:])) > SIGNIFICANT:
        return found.judged(SUPPORTED, "No run stands apart from the rest.")
    meaning = (
        f"{'One run stands' if count == 1 else f'{count} runs stand'} apart, at up to "
        f"{evidence.show(ranked.maximum)} against {evidence.show(rest.ranked.maximum)}."
    )
    if used < 0.5:
        return found.judged(SUPPORTED, meaning + " That is well within the margin.")
    advice = (
        "Something rare was barely sampled, and may be slower still. Keep these runs, find their "
        "cause, and measure until it has been seen tens of times."
    )
    return found.judged(DOUBTFUL, meaning, advice)


def distinct_values(evidence: Evidence) -> Check:
    """Look for a timer too coarse to show a tail, and for times cut off at a ceiling."""
    values, counts = evidence.model.ranked.levels
    tied = counts[0] / len(evidence)
    found = Finding("distinct values", "distinct times", len(values), "share at the maximum", tied)
    meaning = f"The runs take {len(values):,} distinct times."
    if len(values) == 1:
        meaning = "Every run took the same time."
    if evidence.sample.simulated:
        return found.judged(SUPPORTED, meaning + " A model's count is exact, so ties hide nothing.")
    if len(values) < FEWEST_LEVELS:
        advice = "Use a finer timer, and check that the inputs vary. The bound rests on the margin."
        return found.judged(DOUBTFUL, meaning + " That is too few to show a tail.", advice)
    if values[-1] == 0:
        meaning = f"The time is zero in {counts[-1]:,} of the runs."
        return found.judged(DOUBTFUL, meaning, "Use a finer timer, or drop runs that never ran.")
    if counts[0] >= 10 and counts[0] > 5 * counts[1:6].mean():
        meaning = f"{counts[0]:,} runs tie at the maximum, as if they had been cut off there."
        return found.judged(DOUBTFUL, meaning, "Look for a timeout, or a counter that saturates.")
    return found.judged(SUPPORTED, meaning)


def method_fit(evidence: Evidence) -> Check | None:
    """Hold a method other than the default against the runs, and against the default."""
    model = evidence.model
    if model.fit.method == DEFAULT and not evidence.tuned:
        return None
    _, fitted, limit = (float(curve[0]) for curve in model.band(PLANNING_PROBABILITY))
    beaten = int((model.times > fitted).sum())
    ratio = model.planned / Model.of(model.times, model.margin).planned
    found = Finding("method", "runs over the fit at 1e-9", beaten, "bound / default's", ratio)
    advice = "Plan with the default method, and let it choose its thresholds."
    if limit < model.ranked.maximum:
        meaning = "The runs refute this fit: the slowest is over its upper limit at 1e-9."
        return found.judged(UNSUPPORTED, meaning, advice)
    if ratio < 0.99:
        return found.judged(DOUBTFUL, f"The bound is {1 - ratio:.0%} under the default's.", advice)
    return found.judged(SUPPORTED, "The bound is no lower than the default method's.")


def _fit_to_the_tip(ranked: Ranked, depth: int) -> _Pareto | None:
    """Fit the slowest `depth` runs, unless the very slowest fall well short of that law.

    A second mode looks heavy from below and light from within. A heavy tail is heavy all the way.
    """
    times = ranked.spread
    if times[0] == times[depth]:
        return None
    scale, shape, z = fit_pareto(times[:depth] - times[depth])
    if shape > 0:
        tip_scale = scale + shape * (times[_TIP] - times[depth])
        if np.log1p(shape * (times[:_TIP] - times[_TIP]) / tip_scale).mean() / shape < 0.6:
            return None
    return _Pareto(shape, z, Curves(times[depth], scale, shape, len(ranked) / depth))
