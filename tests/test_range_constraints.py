from collections import Counter
from itertools import permutations

import numpy as np
import pytest
from scipy.stats import chisquare

from workbench.errors import WorkbenchError
from workbench.inputs import Range, draw, format_range, parse_input, repair, satisfies

SPANS = [
    Range(-5, 40, size=12),
    Range(0, 100, size=12, order="sorted"),
    Range(0, 100, size=12, order="sorted", first=10, last=90),
    Range(3, 14, size=12, order="permutation"),
    Range(3, 14, size=12, order="permutation", first=14, last=5),
    Range(0, 100, size=12, order="permutation", last=0),
    Range(0, 100, size=12, first=7),
]


def holds(span, array):
    values = array.tolist()
    return (
        len(values) == span.size
        and all(span.low <= value <= span.high for value in values)
        and span.first in (None, values[0])
        and span.last in (None, values[-1])
        and (span.order != "sorted" or values == sorted(values))
        and (span.order != "permutation" or len(set(values)) == len(values))
    )


@pytest.mark.parametrize("span", SPANS, ids=format_range)
@pytest.mark.parametrize("dtype", ["i1", "i8", "f4"])
def test_drawn_and_repaired_values_keep_the_constraints(span, dtype):
    rng = np.random.default_rng(1)
    for _ in range(30):
        drawn = draw(span, rng, np.dtype(dtype), span.size)
        assert drawn.dtype == dtype and holds(span, drawn) and satisfies(span, drawn)
        wild = rng.integers(-20, 120, span.size).astype(dtype)
        before = wild.copy()
        assert holds(span, repair(span, wild))
        assert satisfies(span, wild) == holds(span, wild)
        assert (wild == before).all()


def test_every_permutation_is_equally_likely():
    rng, span = np.random.default_rng(0), Range(0, 3, order="permutation", first=2)
    seen = Counter(tuple(draw(span, rng, np.dtype("i4"), 4).tolist()) for _ in range(1200))
    assert set(seen) == {(2, *rest) for rest in permutations([0, 1, 3])}
    assert chisquare(list(seen.values())).pvalue > 0.01


def test_the_widest_integers_are_not_rounded():
    span = Range(2**64 - 4, 2**64 - 1, order="permutation")
    drawn = draw(span, np.random.default_rng(0), np.dtype("u8"), 4)
    assert sorted(drawn.tolist()) == list(range(2**64 - 4, 2**64))


@pytest.mark.parametrize("span", [*SPANS, Range(-1.5, 2.5, order="sorted")], ids=format_range)
def test_a_range_survives_its_text_form(span):
    assert parse_input(format_range(span)) == span


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0..9:11:permutation", "cannot give 11 different values"),
        ("0..9:4:permutation:first=1:last=1", "different values"),
        ("0.5..9:permutation", "whole numbers"),
        ("0..9:first=10", "first lies outside"),
        ("0..9:sorted:first=5:last=4", "must not exceed"),
        ("0..9:1:first=5:last=4", "one element"),
        ("0..9:shuffled", "Cannot read"),
        ("0..9:sorted:permutation", "Cannot read"),
    ],
)
def test_impossible_constraints_are_refused(text, message):
    with pytest.raises(WorkbenchError, match=message):
        parse_input(text)
