import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sane.report.plots import front_of
from sane.report.standings import Heat, Standings, band_of


def heat(entry, seed, points):
    return Heat(entry, seed, list(points), list(points.values()), list(points.values()), 1, None)


def test_a_band_is_the_mean_of_step_curves_from_when_every_seed_has_a_model():
    band = band_of([heat("a", 0, {1: 0.5, 4: 0.7}), heat("a", 1, {2: 0.3})], "validation", until=10)
    assert dict(zip(band.seconds, band.mean, strict=True)) == pytest.approx({2: 0.4, 4: 0.5, 10: 0.5})
    assert band.error[-1] == pytest.approx(0.2)


def test_an_entry_catches_up_within_one_standard_error_of_the_best_other():
    heats = [heat("fast", 0, {1: 0.6, 3: 0.71, 5: 0.9}), heat("slow", 0, {8: 0.7}), heat("slow", 1, {9: 0.8})]
    standings = Standings(heats, "accuracy", 10, "fast", dict.fromkeys(["fast", "slow"]))
    assert (standings.seconds_to_match("fast"), standings.seconds_to_match("slow")) == (3, None)


@settings(derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6)), min_size=1, max_size=12, unique=True))
def test_the_front_is_the_points_that_no_other_beats_on_both_counts(points):
    unbeaten = [a for a in points if not any(b != a and b[0] <= a[0] and b[1] >= a[1] for b in points)]
    assert [points[index] for index in front_of(*np.array(points).T)] == sorted(unbeaten)
