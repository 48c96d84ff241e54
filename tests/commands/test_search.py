import json
import os

import numpy as np
import pandas as pd
import pytest
import torch

import sane
from sane.commands.options import Options
from sane.searchers import bench
from sane.searchers.allowance import Budget
from sane.storage.journal import Journal
from tests.graphs import QUICK, communities, network

SEARCHERS = ["sane", "darts", {"name": "darts", "order": 2, "epsilon": 0.3}]


def outcome(run):
    return (
        run.architecture,
        run.trials.drop(columns="seconds").to_csv(),
        run.result["validation"],
        run.predict().to_csv(),
    )


def space_file(tmp_path, text):
    (tmp_path / "space.toml").write_text(text)
    return tmp_path / "space.toml"


@pytest.fixture(scope="module")
def reference():
    return sane.search(communities(), **QUICK)


@pytest.mark.parametrize("searcher", SEARCHERS, ids=str)
def test_shuffled_test_labels_change_only_the_test_scores(searcher):
    shuffled = communities()
    shuffled.y[shuffled.test_mask] = shuffled.y[shuffled.test_mask].roll(1)
    runs = [sane.search(data, searcher=searcher, **QUICK) for data in (communities(), shuffled)]
    assert outcome(runs[0]) == outcome(runs[1])
    assert runs[0].result["test"]["mean"] > runs[1].result["test"]["mean"] + 0.2
    assert runs[0].result["baselines"]["trees"]["validation"] == runs[1].result["baselines"]["trees"]["validation"]


def test_another_seed_gives_another_search(reference):
    assert outcome(sane.search(communities(), seed=1, **QUICK)) != outcome(reference)


def test_worker_processes_change_nothing_and_receive_plugins(tmp_path):
    @sane.aggregator("local_mean")
    class LocalMean(torch.nn.Linear):
        def forward(self, x, adjacency):
            (tmp_path / f"pid-{os.getpid()}").touch()
            return super().forward(sane.primitives.weighted_sum(adjacency.with_loops.row_normalised, x))

    space = space_file(tmp_path, 'extends = "paper"\naggregator = ["local_mean"]')
    alone, together = (
        sane.search(communities(), space=space, workers=count, **QUICK | {"trials": 40}) for count in (1, 2)
    )
    assert outcome(alone) == outcome(together)
    assert len(list(tmp_path.glob("pid-*"))) == 2


def test_the_result_has_the_documented_form(reference):
    result = reference.result
    assert result["baselines"].keys() == {"trivial", "mlp", "gcn", "trees"}
    for scores in (result["test"], result["validation"], result["baselines"]["gcn"]["test"]):
        assert scores["mean"] == pytest.approx(np.mean(scores["scores"]))
    assert len(result["test"]["scores"]) == 2
    assert len(reference.trials) == result["trials"] == 4
    assert reference.trials.status.tolist().count("winner") == 1
    data = communities()
    right = reference.predict().prediction.to_numpy() == data.y.numpy()
    assert result["test"]["ensemble"] == pytest.approx(right[data.test_mask].mean())
    accuracy = result["test"]["ensemble"]
    assert result["test"]["standard_error"] == pytest.approx(np.sqrt(accuracy * (1 - accuracy) / 48), rel=0.3)


@pytest.mark.parametrize("searcher", ["sane", "darts"])
def test_no_seeds_stops_at_the_architecture(searcher):
    run = sane.search(communities(), searcher=searcher, space="paper", **QUICK | {"seeds": 0})
    assert len(run.architecture.layers) == 3
    assert (run.result["test"], run.result["baselines"]) == (None, {})
    assert "class Model" in run.export("pyg")
    with pytest.raises(sane.SaneError, match="sane train"):
        run.predict()


@pytest.mark.parametrize("searcher", ["sane", "darts"])
def test_a_space_of_one_architecture_is_searched_once(tmp_path, searcher):
    run = sane.search(communities(), searcher=searcher, space=space_file(tmp_path, 'aggregator = "gin"'), **QUICK)
    assert run.trials.aggregators.tolist() == ["gin gin gin"]


def test_failing_candidates_are_recorded_and_the_search_goes_on(tmp_path):
    @sane.aggregator("greedy")
    class Greedy(torch.nn.Linear):
        def forward(self, x, adjacency):
            return torch.empty(2**60)

    text = 'depth = 1\naggregator = ["gcn", "greedy"]\ntraining.learning_rate = [0.01, 1e30]'
    run = sane.search(communities(), space=space_file(tmp_path, text), **QUICK)
    errors = " ".join(run.trials.query("status == 'failed'").error)
    assert "allocate" in errors and ("loss became" in errors or "not finite" in errors)
    assert run.result["test"]["mean"] > 0.6


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError])
@pytest.mark.parametrize("jobs_before", [9, 14])
def test_an_interrupted_search_resumes_to_the_same_end(reference, tmp_path, monkeypatch, failure, jobs_before):
    train, calls = bench.train, []

    def failing(*arguments):
        calls.append(None)
        if len(calls) > jobs_before:
            raise failure
        return train(*arguments)

    with monkeypatch.context() as patch, pytest.raises(failure):
        patch.setattr(bench, "train", failing)
        sane.search(communities(), out=tmp_path, **QUICK)
    kept = (tmp_path / "journal.jsonl").read_text()
    with pytest.raises(sane.SaneError, match="unfinished"):
        sane.load(tmp_path)
    assert outcome(sane.search(communities(), out=tmp_path, **QUICK)) == outcome(reference)
    assert (tmp_path / "journal.jsonl").read_text().startswith(kept)


def test_a_finished_command_is_not_run_again_and_another_is_refused(reference, tmp_path):
    folder = reference.save(tmp_path / "run")

    def contents():
        return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    before = contents()
    assert sane.search(communities(), out=folder, **QUICK).result == reference.result
    with pytest.raises(sane.SaneError, match="another run, which differs in: seed"):
        sane.search(communities(), out=folder, seed=1, **QUICK)
    with pytest.raises(sane.SaneError, match="differs in: data"):
        sane.search(communities(seed=1), out=folder, **QUICK)
    with pytest.raises(sane.SaneError, match="would be overwritten"):
        reference.save(folder)
    assert contents() == before


def test_a_users_own_file_is_never_overwritten(tmp_path):
    (tmp_path / "predictions.csv").write_text("mine")
    with pytest.raises(sane.SaneError, match=r"predictions\.csv"):
        sane.search(communities(), out=tmp_path, **QUICK)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_too_little_memory_is_refused_before_anything_is_written(tmp_path):
    with pytest.raises(sane.SaneError, match="Raise --memory"):
        sane.search(communities(), memory="1MB", out=tmp_path / "run", **QUICK)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("searcher", ["sane", "darts"])
def test_a_budget_that_is_already_spent_still_gives_a_model(searcher):
    run = sane.search(communities(), searcher=searcher, budget=0.001, quiet=True)
    assert len(run.predict()) == 240


def test_many_final_trainings_leave_room_to_search():
    run = sane.search(communities(), budget=4, seeds=12, refit=True, quiet=True)
    assert len(run.predict()) == 240


@pytest.mark.parametrize("searcher", ["sane", "darts"])
def test_a_search_in_which_everything_fails_ends_and_gives_up_its_folder(tmp_path, searcher):
    space = space_file(tmp_path, 'extends = "paper"\naggregator = "gin"\ntraining.learning_rate = 1e30')
    with pytest.raises(sane.SaneError, match="be trained"):
        sane.search(communities(), space=space, searcher=searcher, seeds=1, epochs=3, out=tmp_path / "run", quiet=True)
    assert sane.train(network(), communities(), epochs=2, out=tmp_path / "run", quiet=True).result["test"]


@pytest.mark.parametrize("heads", ["[1, 8]", "8"])
def test_a_width_that_the_heads_do_not_divide_is_searched(tmp_path, heads):
    space = space_file(tmp_path, f'extends = "paper"\nwidth = 50\nheads = {heads}')
    assert sane.search(communities(), space=space, **QUICK).architecture.width == 50


def test_a_huge_network_is_refused_without_being_built():
    with pytest.raises(sane.SaneError, match="more memory"):
        sane.train(network(*["sage_mean"] * 64, width=8192), communities(), memory="8GB", quiet=True)


def test_a_budget_replays_its_readings_of_the_clock(tmp_path):
    first = Budget(10, 1e12, 2, Journal(tmp_path / "journal"))
    readings = [first.left(), first.left()]
    again = Budget(10, 0, 2, Journal(tmp_path / "journal"))
    assert [again.left(), again.left()] == readings
    assert again.left() < 0


@pytest.mark.parametrize(("text", "seconds"), [("90", 90), ("90s", 90), ("1.5m", 90), ("1m 30S", 90), ("2h", 7200)])
def test_budgets_are_read_as_people_write_them(text, seconds):
    assert Options.checked(budget=text).budget == seconds


@pytest.mark.parametrize(
    "given", [{"budget": "soon"}, {"budget": "-5s"}, {"budget": 0}, {"memory": "8 hens"}, {"seeds": -1}]
)
def test_a_bad_option_is_named(given):
    with pytest.raises(sane.SaneError, match=next(iter(given))):
        Options.checked(**given)


def test_refitting_keeps_the_scores_and_learns_the_held_out_labels():
    data = communities()
    data.x = torch.eye(240)  # lets a network memorise whatever it is trained on
    data.y = data.y[torch.randperm(240, generator=torch.Generator().manual_seed(0))]
    data.x[data.val_mask] = data.x[data.train_mask][:48]
    data.y[data.val_mask] = data.y[data.train_mask][:48]
    architecture = {"format": 1, "layers": [{"aggregator": "none"}], "dropout": 0.0}
    plain, refitted = (sane.train(architecture, data, epochs=80, refit=refit, quiet=True) for refit in (False, True))
    assert plain.result["test"] == refitted.result["test"]
    right = [
        (run.predict().prediction.to_numpy() == data.y.numpy())[data.test_mask].mean() for run in (plain, refitted)
    ]
    assert right[0] < 0.6 and right[1] == 1


def test_the_folder_holds_no_pickle(reference):
    for path in reference.folder.rglob("*.*"):
        assert path.suffix in (".json", ".jsonl", ".csv", ".html", ".safetensors", "")
    assert json.loads((reference.folder / "run.json").read_text())["format"] == 1
    assert len(pd.read_csv(reference.folder / "predictions.csv")) == 240


@pytest.mark.parametrize("searcher", SEARCHERS, ids=str)
def test_a_search_runs_on_the_primitives_that_other_devices_use(monkeypatch, searcher):
    data = communities()
    data.x = torch.cat([data.x, torch.eye(240)], dim=1)  # sparse
    with monkeypatch.context() as patch:
        patch.setattr(sane.primitives, "_is_tuned", lambda *_: False)
        run = sane.search(data, searcher=searcher, **QUICK | {"seeds": 1, "trials": 2})
    saved = pd.read_csv(run.folder / "predictions.csv")
    np.testing.assert_allclose(run.predict().filter(like="p_"), saved.filter(like="p_"), atol=1e-3)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
@pytest.mark.parametrize("searcher", SEARCHERS, ids=str)
def test_a_search_on_cuda_predicts_alike_on_a_cpu(searcher):
    run = sane.search(communities(), searcher=searcher, device="cuda", **QUICK)
    on_cpu = sane.load(run.folder, device="cpu").predict()
    np.testing.assert_allclose(run.predict().filter(like="p_"), on_cpu.filter(like="p_"), atol=1e-3)


@pytest.mark.skipif("SANE_DATA" not in os.environ, reason="needs real graphs")
def test_a_short_search_on_cora_is_near_the_published_scores():
    result = sane.search("Cora", **QUICK).result
    assert result["validation"]["mean"] > 0.85
    assert result["baselines"]["gcn"]["validation"]["mean"] > result["baselines"]["mlp"]["validation"]["mean"] + 0.05


@pytest.mark.parametrize(("space", "searcher"), [("graphnas", "sane"), ("graphnas", "darts"), ("mlp", "sane")])
def test_the_other_built_in_spaces_are_searched_and_exported(space, searcher):
    run = sane.search(communities(), space=space, searcher=searcher, **QUICK | {"seeds": 0, "trials": 2})
    assert {layer.aggregator.name for layer in run.architecture.layers} == {space}
    assert "class Model" in run.export("pyg")
