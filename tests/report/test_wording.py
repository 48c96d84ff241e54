import random

import pytest
from hypothesis import given, settings, strategies

from sane.report.wording import describe, format_score, format_spread
from sane.space.architecture import Architecture
from sane.space.space import load_space


@pytest.mark.parametrize(
    ("value", "metric", "text"),
    [
        (0.8734, "accuracy", "87.3%"),
        (1.0, "auc", "100.0%"),
        (0.8734, "mae", "0.8734"),
        (12.3456, "rmse", "12.35"),
        (1234567.8, "mae", "1,234,568"),
        (0.0, "mae", "0"),
        (3.21e-9, "mae", "3.21e-09"),
        (float("inf"), "mae", "inf"),
        (float("nan"), "rmse", "nan"),
    ],
)
def test_scores_are_percent_and_errors_keep_their_units(value, metric, text):
    assert format_score(value, metric) == text


def test_a_spread_is_as_precise_as_its_score():
    assert format_spread(12.3456, 0.04321, "mae") == "12.35 ± 0.04"


def test_a_description_counts_repeats_and_omits_unread_layers():
    layers = [{"aggregator": name, "skip": name != "gin"} for name in ("gcn", "gcn", "sage_max", "gin")]
    architecture = Architecture.from_dict({"format": 1, "layers": layers})
    assert describe(architecture) == "gcn×2 → sage_max · concat · width 64"


@settings(derandomize=True, deadline=None)
@given(strategies.integers())
def test_any_description_fits_a_line_and_keeps_its_width(seed):
    architecture, _ = load_space("default").sample(random.Random(seed))
    assert len(describe(architecture)) <= 70
    assert f"width {architecture.width}" in describe(architecture)
