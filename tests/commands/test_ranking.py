import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import Data

import sane
from sane.commands import run_command
from sane.data.dataset import Labels
from sane.data.load import load_dataset
from sane.errors import SaneError
from tests.typed_graphs import alignment_task, graph_task, link_task, listeners, typed_task

LIGHT = {"format": 1, "layers": [{"aggregator": "lightgcn"}] * 2, "width": 16}


def train(data, epochs=8, changes=None, **options):
    architecture = sane.Architecture.from_dict(LIGHT | (changes or {}))
    return sane.train(architecture, data, **{"epochs": epochs, "workers": 1, "quiet": True} | options)


@pytest.fixture(autouse=True, scope="module")
def short_trainings():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sane.searchers.search.MAX_EPOCHS", 12)
        patch.setattr("sane.searchers.search.USEFUL_EPOCHS", 4)
        patch.setattr("sane.searchers.scale.USEFUL_EPOCHS", 4)
        patch.setattr("sane.searchers.baselines.USEFUL_EPOCHS", 2)
        patch.setattr("sane.report.page.render_page", lambda findings: "")
        yield


@pytest.fixture(scope="module")
def run(short_trainings):
    return train(link_task(), seeds=2)


def test_top_leaves_out_every_known_link_and_nothing_else(run):
    known = set(map(tuple, listeners()["listens"].edge_index.T.numpy().astype(str)))
    listed = run.predict(top=1000)
    assert (
        set(zip(listed.source, listed.destination, strict=True))
        == {(str(user), str(item)) for user in range(60) for item in range(48)} - known
    )
    assert (listed.groupby("source").score.diff().dropna() <= 0).all()
    pd.testing.assert_frame_equal(run.predict(top=3), listed[listed["rank"] <= 3].reset_index(drop=True))


def test_the_best_candidates_are_of_the_users_own_group(run):
    best = run.predict(top=1)
    assert np.mean(best.source.astype(int) % 4 == best.destination.astype(int) % 4) > 0.85


def test_a_moved_run_predicts_what_it_wrote(run, tmp_path):
    written = pd.read_csv(run.folder / "predictions.csv", dtype={"source": str, "destination": str})
    assert list(written) == ["source", "destination", "score", "rank"]
    moved = sane.load(shutil.copytree(run.folder, tmp_path / "moved"))
    pd.testing.assert_frame_equal(moved.predict(), written, check_dtype=False)
    assert moved.predict(embeddings=True).type.value_counts().to_dict() == {"user": 60, "item": 48}


def test_given_pairs_score_as_in_the_lists(run, tmp_path):
    listed = run.predict(top=2).sample(frac=1, random_state=0)
    listed[["destination", "source"]].to_csv(tmp_path / "pairs.csv", index=False)
    for pairs in (tmp_path / "pairs.csv", pd.DataFrame({"who": listed.source.astype(int), "what": listed.destination})):
        assert run.predict(pairs=pairs).score.to_numpy() == pytest.approx(listed.score.to_numpy(), abs=1e-5)
    with pytest.raises(SaneError, match=r"59.* is no id of the type item"):
        run.predict(pairs=pd.DataFrame({"source": [0], "destination": [59]}))


def test_given_pairs_are_found_by_the_names_of_the_edge_columns_or_the_types():
    edges = pd.DataFrame(np.random.default_rng(0).integers(20, size=(200, 2)), columns=["who", "what"])
    run = train(sane.from_tables(edges=edges, task="link", types="user,item"), epochs=1, refit=False)
    for pairs in ({"what": [1], "who": [2]}, {"day": [3], "item": [1], "user": [2]}):
        assert run.predict(pairs=pd.DataFrame(pairs)).iloc[0, :2].tolist() == ["2", "1"]


def test_lists_that_take_long_are_made_only_on_request_and_announced(monkeypatch):
    monkeypatch.setattr("sane.runs.recommending.MOST_LISTED", 60 * 48 - 1)
    run = train(link_task(), epochs=1, refit=False)
    assert not (run.folder / "predictions.csv").exists()
    with pytest.warns(UserWarning, match="2,880 pairs, which takes about"):
        assert len(run.predict(top=1)) == 60


@pytest.mark.parametrize("task", [link_task, alignment_task])
def test_other_test_pairs_change_only_the_test_scores(task):
    dataset = task()
    test = Labels(dataset.test.rows, np.random.default_rng(0).permutation(dataset.test.values))
    first, second = train(dataset), train(replace(dataset, test=test))
    assert first.result["refit"]
    assert first.result["validation"] == second.result["validation"]
    assert first.result["test"]["metrics"]["auc"] > second.result["test"]["metrics"]["auc"] + 0.15


def test_the_links_of_a_random_graph_cannot_be_predicted():
    edges = torch.randint(500, (2, 6000), generator=torch.Generator().manual_seed(0))
    result = train(load_dataset(Data(edge_index=edges, num_nodes=500), task="link"), refit=False).result
    assert result["test"]["metrics"]["auc"] == pytest.approx(0.5, abs=0.035)


def test_a_user_without_history_gets_what_those_with_the_same_features_have():
    data = listeners()
    data["user"].x = torch.eye(4)[torch.arange(60) % 4]
    data["listens"].edge_index = data["listens"].edge_index[:, data["listens"].edge_index[0] >= 8]
    best = (
        train(load_dataset(data, task="link", target="listens"))
        .predict(top=3)
        .astype({"source": int, "destination": int})
    )
    assert best[best.source < 8].eval("source % 4 == destination % 4").mean() > 0.9


def test_an_alignment_is_found_both_ways_and_lists_only_unmatched_entities():
    dataset = alignment_task()
    run = train(replace(dataset, test=None), changes={"width": 64})
    best, offset = run.predict(top=1), dataset.problem.graph.ends[1].start
    assert sorted(best.source.astype(int)) == dataset.test.rows.tolist()
    assert np.mean(best.destination.astype(int) == dataset.test.values - offset) > 0.7
    complete = train(dataset, changes={"width": 64})
    with pytest.warns(UserWarning, match="nothing to list"):
        assert complete.predict().empty
    metrics = complete.result["test"]["metrics"]
    assert min(metrics["hits@1"], metrics["hits@1 reversed"]) > 0.7


@pytest.mark.parametrize(
    "changes",
    [
        {"sampler": "neighbor", "training": {"batch_size": 128}},
        {"normalise_embedding": False},
        {"heterogeneity": "kgat", "training": {"objective": {"name": "bpr", "triples": 1.0}}},
    ],
)
def test_other_ways_to_train_find_the_groups(changes):
    assert train(link_task(), changes=changes, refit=False).result["validation"]["metrics"]["auc"] > 0.75


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"sampler": "cluster"}, "full or neighbor"),
        ({"inputs": ["anchors"]}, "two graphs of an alignment"),
        ({"training": {"objective": {"name": "bpr", "triples": 1.0}}}, "KGAT"),
    ],
)
def test_what_cannot_rank_is_refused(changes, reason):
    with pytest.raises(SaneError, match=reason):
        train(link_task(), changes=changes)


@pytest.mark.parametrize("task", [typed_task, graph_task])
def test_an_objective_is_refused_where_it_would_be_ignored(task):
    with pytest.raises(SaneError, match=r"Leave out training\.objective"):
        train(task(), changes={"training": {"objective": "bpr"}})


def test_a_budget_that_scoring_alone_would_overrun_is_refused(monkeypatch):
    monkeypatch.setattr("sane.commands.search.ranking_seconds", lambda *_: 100.0)
    with pytest.raises(SaneError, match="Give a --budget of"):
        sane.search(link_task(), budget=60, workers=1, quiet=True)


@pytest.mark.parametrize("task", [link_task, alignment_task])
def test_a_search_is_scored_beside_its_baselines(task):
    result = sane.search(task(), trials=3, seeds=1, epochs=2, metric="mrr", workers=1, quiet=True).result
    wanted = {"popularity", "ease", "lightgcn", "kgat"} if task is link_task else {"gcn_align"}
    assert result["test"]["ensemble"] == result["test"]["metrics"]["mrr"]
    assert all(result["baselines"][name]["test"]["sources"] == result["test"]["sources"] for name in wanted)


def test_final_trainings_without_a_budget_take_whole_epochs(monkeypatch):
    courses, refitted = [], run_command.refitted

    def watched(lab, trainer, ensemble, seed):
        courses.extend(ensemble.courses)
        return refitted(lab, trainer, ensemble, seed)

    monkeypatch.setattr(run_command, "refitted", watched)
    monkeypatch.setattr("sane.commands.search.fit_baselines", lambda *_: {})
    sane.search(link_task(), searcher="random", trials=1, seeds=2, workers=1, quiet=True)
    assert [course.steps / course.epoch for course in courses] == [4, 4]


def test_every_searcher_can_be_compared(tmp_path):
    (space := tmp_path / "small.toml").write_text(
        'extends = "link"\ndepth = 1\nwidth = 16\ntraining.objective = [{ name = "softmax", negatives = 16 }]'
    )
    searchers = ["sane", "darts", "random", "bayes", "rl", "rl-shared", "evolution"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sane.searchers.darts._SUPERNET_EPOCHS", 2)
        comparison = sane.compare(
            link_task(), searchers=searchers, space=space, budget=600, trials=2, seeds=1, workers=1, quiet=True
        )
    assert not comparison.result["failures"]
    assert list(comparison.result["winners"]) == searchers


def test_a_held_out_reply_to_a_training_link_is_not_scored_but_is_never_offered():
    follows = [(f"n{each}", f"n{(each + step) % 12}") for step in (1, 2, 3, 4) for each in range(12)]
    frame = pd.DataFrame([*follows, ("n1", "n0")], columns=["from", "to"]).assign(day=range(49))
    dataset = sane.from_tables(edges=frame, task="link", directed=True, split_by="time:day")
    assert sum(len(part.rows) for part in dataset.labelled_parts) == 48
    offered = train(dataset, epochs=1).predict(top=12)
    assert set(offered[offered.source == "n1"].destination) == {f"n{each}" for each in range(6, 12)}
