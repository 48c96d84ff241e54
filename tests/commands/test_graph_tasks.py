import json
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import torch
from typer.testing import CliRunner

import sane
from sane.cli.commands import app
from sane.data.load import load_dataset
from sane.errors import SaneError
from tests.graphs import network
from tests.typed_graphs import molecules

QUICK = {"trials": 2, "epochs": 2, "seeds": 1, "workers": 1, "quiet": True}


@pytest.fixture(autouse=True)
def short_trainings():
    with patch.multiple("sane.searchers.search", MAX_EPOCHS=12, USEFUL_EPOCHS=4):
        yield


@pytest.fixture
def no_baselines():
    with patch("sane.commands.search.fit_baselines", return_value={}):
        yield


def test_a_search_tells_rings_from_paths_where_the_mlp_cannot():
    run = sane.search(molecules(120, features=False), metric="accuracy", **QUICK)
    assert run.result["test"]["ensemble"] == 1
    assert set(run.result["baselines"]) == {"trivial", "trees", "gin", "mlp"}
    assert run.result["baselines"]["mlp"]["test"]["ensemble"] < 0.8
    assert len(run.predict()) == 120


@pytest.mark.usefixtures("no_baselines")
@pytest.mark.parametrize("searcher", ["darts", "random", "bayes", "rl", "rl-shared", "evolution"])
def test_every_searcher_regresses_graphs_with_edge_features(searcher):
    run = sane.search(molecules(30, regression=True), searcher=searcher, **QUICK)
    assert run.trials.error.isna().all() and np.isfinite(run.result["test"]["mean"])


def test_an_answer_that_only_the_edges_hold_is_learned():
    graphs = molecules(80)
    for number, data in enumerate(graphs):
        data.y = torch.tensor([number // 2 % 2])
        data.edge_attr = torch.full_like(data.edge_attr, int(data.y))
    architecture = network("gcn", dropout=0.0, readout="mean", training={"learning_rate": 0.03})
    assert sane.train(architecture, graphs, epochs=10, seeds=1, workers=1, quiet=True).result["test"]["mean"] == 1


@pytest.mark.parametrize("setting", [{"sampler": "neighbor"}, {"propagation": "appnp"}, {"inputs": ["spectral"]}])
def test_what_suits_only_nodes_is_refused(setting):
    with pytest.raises(SaneError, match=next(iter(setting)).removesuffix("s")):
        sane.train(network(**setting), molecules(), workers=1, quiet=True)


@pytest.mark.usefixtures("no_baselines")
def test_a_test_folds_labels_change_its_score_and_nothing_that_was_chosen(tmp_path):
    graphs = molecules(36, regression=True)
    honest = sane.cross_validate(graphs, folds=2, out=tmp_path, **QUICK)
    tested = [load_dataset(graphs, split=f"fold:{fold}/2").test.rows for fold in range(2)]
    assert sorted(np.concatenate(tested)) == list(range(36))
    for row in tested[0]:
        graphs[row].y = 20.5 - graphs[row].y
    changed, first = sane.search(graphs, split="fold:0/2", **QUICK), honest.runs[0]
    assert changed.architecture == first.architecture
    assert changed.predict().equals(first.predict())
    assert changed.result["test"]["ensemble"] != honest.scores.winner[0]
    saved = json.loads((tmp_path / "cross_validation.json").read_text())["test"]["winner"]
    scores = [sane.load(tmp_path / f"fold-{fold}").result["test"]["ensemble"] for fold in range(2)]
    assert saved == {
        "mean": pytest.approx(np.mean(scores)),
        "std": pytest.approx(np.std(scores, ddof=1)),
        "scores": scores,
    }


@pytest.mark.usefixtures("no_baselines")
def test_tables_are_read_for_each_fold_and_the_folds_are_found_again_without_out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"id": range(40), "size": np.sin(range(40)), "kind": ["a", "b"] * 20}).to_csv("nodes.csv", index=False)
    pd.DataFrame({"from": range(39), "to": range(1, 40)}).to_csv("edges.csv", index=False)
    command = "search --nodes nodes.csv --edges edges.csv --target kind --folds 2 --searcher random --trials 1"
    command += " --seeds 1 --workers 1 --quiet --json"
    first, again = (json.loads(CliRunner().invoke(app, command).stdout) for _ in range(2))
    assert first == again
    splits = [sane.load(f"runs/{name}").result["split"] for name in first["folders"]]
    assert splits == ["test fold 0 of 2", "test fold 1 of 2"]
    assert "--split" in str(CliRunner().invoke(app, command + " --split 3").exception)
    with pytest.raises(SaneError, match="partial"):
        sane.cross_validate(sane.from_tables("nodes.csv", "edges.csv", target="kind"))


@pytest.mark.parametrize("options", [{"folds": 1}, {"split": 3}, {"seeds": 0}])
def test_cross_validation_refuses_options_that_defeat_it(options):
    with pytest.raises(SaneError, match=f"--{next(iter(options))}"):
        sane.cross_validate(molecules(), **options)
