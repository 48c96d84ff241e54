import json
import random

import numpy as np
import pytest

import sane
from sane.commands import compare as command
from sane.commands.entries import ablated, compared
from sane.runs.folder import is_finished
from sane.space.space import load_space
from tests.graphs import communities
from tests.typed_graphs import academic

SMALL = {"budget": 600, "trials": 2, "space": "paper", "quiet": True}  # the trials end each search, not the clock


@pytest.fixture(autouse=True, scope="module")
def short_trainings():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sane.searchers.search.MAX_EPOCHS", 10)
        patch.setattr("sane.searchers.search.USEFUL_EPOCHS", 4)
        patch.setattr("sane.searchers.darts._SUPERNET_EPOCHS", 2)
        yield


def contest(data=None, **options):
    return sane.compare(data or communities(), **SMALL | {"searchers": "darts,rl-shared,gcn-jk", "seeds": 2} | options)


@pytest.fixture(scope="module")
def reference(short_trainings):
    return contest()


def test_a_comparison_writes_its_curves_summary_pictures_and_page(reference):
    curves, folder = reference.curves, reference.folder
    assert list(curves) == ["searcher", "seed", "seconds", "validation", "test"]
    for _, rows in curves.groupby(["searcher", "seed"]):
        assert rows.seconds.is_monotonic_increasing and rows.validation.is_monotonic_increasing
    finals = curves.groupby(["searcher", "seed"]).last().groupby("searcher").mean()
    summary = reference.summary.set_index("searcher").loc[finals.index]
    np.testing.assert_allclose(summary[["validation", "test"]], finals[["validation", "test"]])
    assert summary.standing[summary.validation.idxmax()] == "leader" or summary.validation.duplicated().any()
    assert (folder / "efficiency.png").read_bytes().startswith(b"\x89PNG")
    assert (folder / "efficiency.pdf").read_bytes().startswith(b"%PDF")
    assert (folder / "report.html").read_text().count("<svg") == 2
    assert not (folder / ".unfinished").exists()


def test_test_labels_change_only_the_test_scores(reference):
    shuffled = communities()
    shuffled.y[shuffled.test_mask] = shuffled.y[shuffled.test_mask].roll(1)
    other = contest(shuffled)
    assert other.curves.validation.equals(reference.curves.validation) and other.winners == reference.winners
    assert other.result["leader"] == reference.result["leader"]
    assert other.summary.test.max() < reference.summary.test.max() - 0.1


def test_an_interrupted_comparison_repeats_no_finished_search(reference, tmp_path, monkeypatch):
    compete, calls = command.compete, []

    def failing(*arguments):
        calls.append(None)
        if len(calls) > 2:
            raise KeyboardInterrupt
        return compete(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(command, "compete", failing)
        contest(out=tmp_path)
    calls.clear()
    monkeypatch.setattr(command, "compete", lambda *arguments: calls.append(None) or compete(*arguments))
    assert contest(out=tmp_path).curves.drop(columns="seconds").equals(reference.curves.drop(columns="seconds"))
    assert len(calls) == 4


def test_a_comparison_is_no_run_and_overwrites_nothing(reference, tmp_path):
    with pytest.raises(sane.SaneError, match="comparison"):
        sane.load(reference.save(tmp_path / "saved"))
    (tmp_path / "summary.csv").write_text("mine")
    with pytest.raises(sane.SaneError, match=r"summary\.csv"):
        contest(out=tmp_path)


def test_an_error_is_best_when_lowest_and_names_stay_text_without_test_labels(tmp_path):
    data = communities()
    data.y, data.test_mask = data.x[:, 0] * 100, data.test_mask & False
    (path := tmp_path / "$x_$<b>.toml").write_text('extends = "paper"')
    ablation = sane.ablate("mlp", data, **SMALL | {"space": path, "seeds": 2})
    summary = ablation.summary.set_index("searcher")
    assert ablation.result["leader"] == summary.validation.idxmin() and summary.test.isna().all()
    assert (ablation.curves.groupby(["searcher", "seed"]).validation.diff().dropna() < 0).all()
    assert "random on $x_$&lt;b&gt;" in (ablation.folder / "report.html").read_text()
    assert json.loads((ablation.folder / "result.json").read_text())["finals"] == 2


def test_hand_designed_models_fix_the_architecture_and_tune_the_rest():
    paper, rng = load_space("paper"), random.Random(0)
    entries = compared("hand-designed", paper)
    assert len(entries) == 10
    for entry in entries:
        layers = entry.space.sample(rng)[0].layers
        assert {layer.aggregator.name.removesuffix("_mean") for layer in layers} == {entry.name.removesuffix("-jk")}
        assert sum(layer.skip for layer in layers) == (len(layers) if entry.name.endswith("-jk") else 1)
        assert all(entry.space.domains[key] == paper.domains[key] for key in ("width", "training.learning_rate"))


def test_each_typed_model_is_tuned_as_itself_and_refused_without_types():
    names = ["rgcn", "han", "hgt", "simple_hgn", "kgat", "sehgnn", "blind"]
    winners = contest(academic(36), searchers=names, space="default", seeds=1).winners
    assert {name: each.heterogeneity.name for name, each in winners.items()} == {
        name: name.replace("sehgnn", "blind") for name in names
    }
    assert [name for name, each in winners.items() if each.propagation.name != "none"] == ["sehgnn"]
    with pytest.raises(sane.SaneError, match=r"no types\.\nLeave rgcn out"):
        contest(searchers="random,rgcn")


def test_a_comparison_stored_before_the_newer_settings_is_still_recognised(reference, tmp_path):
    reference.save(tmp_path)
    now, then = (json.loads((tmp_path / "run.json").read_text()) for _ in range(2))
    for _, (_, space) in then["command"]["entries"]:
        del space["heterogeneity"]
    (tmp_path / "run.json").write_text(json.dumps(then))
    assert is_finished(tmp_path, now["command"])


def test_the_ablations_vary_what_they_name():
    paper = load_space("paper")
    assert [entry.searcher.options["epsilon"] for entry in ablated("epsilon", paper)] == [0, 0.2, 0.5, 0.9, 1]
    assert [entry.space.domains["depth"] for entry in ablated("depth", paper)] == [[depth] for depth in range(1, 7)]
    assert {entry.space.name for entry in ablated("space", paper)} == {"paper", "graphnas"}


@pytest.mark.parametrize(
    ("options", "message"),
    [({"searchers": "sane,bayse"}, "Did you mean 'bayes'"), ({"searchers": ""}, "nothing"), ({"seeds": 0}, "nothing")],
)
def test_a_mistake_is_named(options, message):
    with pytest.raises(sane.SaneError, match=message):
        contest(**options)


def test_an_entry_that_fails_is_named_and_the_others_are_compared():
    @sane.searcher("broken")
    def broken(search):
        raise MemoryError("no room")

    result = contest(searchers="broken,random", seeds=1).result
    assert [row["searcher"] for row in result["entries"]] == ["random"]
    assert result["failures"] == ["broken, seed 0: no room"]
