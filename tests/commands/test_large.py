"""Searching on samples and training with a sampler, with the sizes that call for them scaled down."""

import re

import pandas as pd
import pytest

import sane
from sane.commands.train import _Countdown
from sane.searchers import bench
from sane.searchers.bench import Job
from sane.searchers.trainer import Sample
from sane.training.loop import Course, Patience
from tests.graphs import communities, network

SAMPLED = {"trials": 5, "epochs": 4, "quiet": True}


@pytest.fixture(scope="module", autouse=True)
def small_is_large():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sane.sampling.sampler.LARGE_NODES", 500)
        patch.setattr("sane.searchers.scale.SAMPLE", Sample(200, 100))
        patch.setattr("sane.searchers.search.MAX_EPOCHS", 30)
        patch.setattr("sane.searchers.search.USEFUL_EPOCHS", 10)
        patch.setattr("sane.searchers.finalists._LEAST_EPOCHS", 30)
        yield


def test_a_large_graph_is_searched_on_samples_and_scored_on_all_its_nodes(capsys):
    data = communities(900)
    run = sane.search(data, **SAMPLED | {"quiet": False})
    assert "too large to search whole" in capsys.readouterr().err
    assert (run.result["space"], run.result["sampled"]) == ("large", True)
    assert "full" not in set(run.trials.sampler) and run.trials.confirmed_merit.count() == 2
    assert run.trials.status[run.trials.confirmed_merit.idxmax()] == "winner"
    saved = pd.read_csv(run.folder / "predictions.csv")
    assert saved.prediction.equals(run.predict().prediction)
    right = saved.prediction.to_numpy() == data.y.numpy()
    assert run.result["validation"]["ensemble"] == pytest.approx(right[data.val_mask].mean())
    assert run.result["test"]["ensemble"] == pytest.approx(right[data.test_mask].mean())
    assert run.result["baselines"]["sgc"]["test"]["mean"] > run.result["baselines"]["mlp"]["test"]["mean"]


@pytest.mark.parametrize("searcher", ["darts", "evolution"])
def test_a_space_without_samplers_gets_one_on_a_large_graph(searcher):
    run = sane.search(communities(900), space="paper", searcher=searcher, seeds=2, **SAMPLED | {"trials": 2})
    assert run.architecture.sampler.name == "neighbor" and len(run.result["test"]["scores"]) == 2


def test_a_small_graph_searches_the_samplers_and_propagations_that_a_space_lists(tmp_path):
    (space := tmp_path / "space.toml").write_text(
        'depth = 1\nsampler = ["full", "cluster"]\npropagation = ["none", "appnp"]'
    )
    trials = sane.search(communities(), space=space, searcher="random", seeds=0, **SAMPLED).trials
    assert set(trials.sampler + " " + trials.propagation) == {"full none", "cluster none", "full appnp"}


def test_a_killed_training_goes_on_from_its_checkpoint_to_the_same_end(tmp_path, monkeypatch):
    train, epochs = bench.train, []

    def training(out):
        return sane.train(network("gcn", "gat"), communities(900), sampler="saint_walk", epochs=8, out=out, quiet=True)

    def killed_once(*arguments):
        reached, seconds = train(*arguments)
        epochs.append(reached.course.epoch)
        if len(epochs) == 5:
            raise KeyboardInterrupt
        return reached, seconds

    whole = training(tmp_path / "whole")
    monkeypatch.setattr(bench, "train", killed_once)
    monkeypatch.setattr(bench, "SECONDS_BETWEEN_SAVES", 0)
    with pytest.raises(KeyboardInterrupt):
        training(tmp_path / "run")
    assert training(tmp_path / "run").predict().equals(whole.predict())
    assert epochs == [1, 2, 3, 4, 5, 5, 6, 7, 8]


def test_a_training_that_cannot_fit_is_refused_with_mends_that_work(tmp_path):
    data, wide = communities(60_000), network("gat", "gat", width=512)
    with pytest.raises(sane.SaneError, match=r"needs about [\d.]+ GB.*\n.*--sampler neighbor") as refusal:
        sane.train(wide, data, memory="1.6GB", out=tmp_path / "run", quiet=True)
    assert not (tmp_path / "run").exists()
    enough = re.search(r"--memory to (\S+GB)", str(refusal.value))[1]
    for options in ({"memory": enough}, {"memory": "1.6GB", "sampler": "neighbor"}):
        with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(bench, "train", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
            sane.train(wide, data, quiet=True, **options)


def test_progress_counts_towards_the_earliest_stop_from_where_the_command_began():
    class Running:
        course = Course(epoch=10, best_epoch=10)

    countdown = _Countdown([Job(network(), 0, 100, Patience(20))], workers=1)
    assert countdown.share_done(Running, 0) == 0
    Running.course.epoch = 14
    assert countdown.share_done(Running, 1.0) == pytest.approx(5 / 20)


def test_a_budget_that_predicting_alone_would_pass_and_too_many_workers_are_refused():
    with pytest.raises(sane.SaneError, match="Give a --budget of 1m or more"):
        sane.search(communities(900), budget=0.01, quiet=True)
    with pytest.raises(sane.SaneError, match=r"on 200 workers(?s:.*)give --workers \d+"):
        sane.train(network(width=1024), communities(), seeds=200, workers=200, memory="1GB", quiet=True)
