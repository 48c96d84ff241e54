import time

import pytest
import torch

import sane
from tests.graphs import QUICK, communities


def test_a_limit_on_parameters_holds_for_the_saved_model_but_not_for_the_baselines():
    run = sane.search(communities(), max_parameters="1k", **QUICK)
    assert sum(parameter.numel() for parameter in run.model().parameters()) <= 1000
    assert "gcn" in run.result["baselines"]
    assert "against parameters" in (run.folder / "report.html").read_text()


def test_a_limit_on_inference_time_leaves_out_a_slow_aggregator(tmp_path, monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(time, "thread_time", lambda: clock.append(clock.pop() + 0.001) or clock[0])

    @sane.aggregator("sluggish")
    class Sluggish(torch.nn.Linear):
        def forward(self, x, adjacency):
            clock[0] += 1
            return super().forward(adjacency.own(x))

    (tmp_path / "space.toml").write_text('depth = [1, 2]\nwidth = [8, 16]\naggregator = ["gcn", "sluggish"]')
    options = QUICK | {"seeds": 0, "searcher": "random", "space": tmp_path / "space.toml"}
    run = sane.search(communities(), max_inference_time="5ms", **options)
    assert set(run.trials.aggregators) == {"gcn", "gcn gcn"}
    assert run.trials.inference_seconds.tolist() == pytest.approx([0.001] * 4)
    assert "against inference time" in (run.folder / "report.html").read_text()


@pytest.mark.parametrize("searcher", ["sane", "darts", "rl-shared"])
def test_a_limit_that_nothing_meets_is_named(searcher):
    with pytest.raises(sane.SaneError, match=r"Even a network of [\d,]+ parameters is over --max-parameters"):
        sane.search(communities(), searcher=searcher, max_parameters=10, **QUICK | {"seeds": 0})
