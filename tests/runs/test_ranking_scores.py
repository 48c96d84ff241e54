from dataclasses import replace

import pytest

from sane.runs.ranking_scores import ranking_seconds, refit_growth
from tests.typed_graphs import alignment_task, link_task


@pytest.mark.parametrize("task", [link_task, alignment_task])
def test_time_is_set_aside_for_the_test_pairs(task):
    dataset = task()
    assert ranking_seconds(dataset, 64, 3) > 1.2 * ranking_seconds(replace(dataset, test=None), 64, 3)


def test_a_refit_grows_by_the_validation_and_the_test_pairs():
    assert refit_growth(alignment_task(train_share=0.3)) == 4
