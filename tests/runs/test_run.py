import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import load_file
from sklearn.metrics import roc_auc_score

import sane
from sane.runs.folder import is_finished
from sane.runs.tables import write_table
from sane.space.space import load_space
from tests.graphs import QUICK, communities, network

BRIEF = {"epochs": 30, "quiet": True}


def tables(count=150, seed=0, prefix="n"):
    data, rng = communities(count, seed=seed), np.random.default_rng(seed)
    ids = np.array([f"{prefix}{row:03}" for row in range(count)])
    nodes = pd.DataFrame({"id": ids, "size": data.x[:, 0].numpy(), "colour": rng.choice(["red", "blue"], count)})
    nodes["topic"] = np.array(["art", "<script>", '"""'])[data.y]
    return nodes, pd.DataFrame(ids[data.edge_index.T], columns=["from", "to"])


def probabilities(table):
    return table.filter(regex="^p_").to_numpy()


@settings(derandomize=True, max_examples=12, deadline=None)
@given(st.randoms(use_true_random=False), st.booleans())
def test_any_member_of_the_space_trains_and_every_way_of_reloading_agrees(rng, directed):
    architecture = load_space("default").sample(rng)[0].replace(width=16, norm="layer")
    data = communities(60)
    data.edge_index = data.edge_index[:, : data.num_edges // 2] if directed else data.edge_index
    run = sane.train(architecture, data, directed=directed, epochs=2, quiet=True)
    saved = probabilities(pd.read_csv(run.folder / "predictions.csv")).astype(np.float32)
    np.testing.assert_array_equal(probabilities(sane.load(run.folder).predict()), saved)
    weights = run.folder / "members" / "0" / "model.safetensors"
    built, exported = sane.build(run.architecture, 8, 3).eval(), {}
    built.load_state_dict(load_file(weights))
    exec(run.export("pyg"), exported)
    for model in (run.model(), built, exported["load"](weights)):
        np.testing.assert_allclose(model(data.x, data.edge_index).softmax(1).detach(), saved, atol=2e-3)


def test_a_built_model_trains_in_a_plain_loop_and_notices_changed_arguments():
    torch.manual_seed(0)
    data, model = communities(), sane.build(network("gat", "sage_mean"), 8, 3)
    optimiser = torch.optim.Adam(model.parameters(), lr=0.02)
    for _ in range(40):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(model(data.x, data.edge_index), data.y).backward()
        optimiser.step()
    before = model.eval()(data.x, data.edge_index)
    assert (before.argmax(1) == data.y).float().mean() > 0.8
    data.edge_index[0] = data.edge_index[0].roll(1)
    assert not torch.allclose(model(data.x, data.edge_index), before)
    assert torch.equal(model(data.x, data.edge_index), model(data.x, data.edge_index.clone()))


def test_a_built_model_treats_sparse_and_dense_features_alike():
    data, model = communities(), sane.build(network(), 240, 3).eval()
    x = torch.eye(240)
    expected = model(x.clone().requires_grad_(), data.edge_index)
    torch.testing.assert_close(model(x, data.edge_index), expected)
    torch.testing.assert_close(model(x.to_sparse(), data.edge_index), expected)
    with torch.inference_mode():
        torch.testing.assert_close(model(x.clone(), data.edge_index.clone()), expected)


@pytest.fixture(scope="module")
def on_tables():
    architecture = network("sage_mean", inputs=["labels", "spectral"], scaling="quantile")
    return sane.train(architecture, sane.from_tables(*tables(), target="topic"), seeds=2, **BRIEF)


def test_a_moved_run_predicts_as_it_did_in_the_users_own_words(on_tables, tmp_path):
    shutil.move(on_tables.save(tmp_path / "here"), tmp_path / "there")
    table = sane.load(tmp_path / "there").predict()
    pd.testing.assert_frame_equal(table, on_tables.predict(), check_exact=True)
    assert table.id.tolist() == tables()[0].id.tolist()
    assert set(table.prediction) == {"art", "<script>", '"""'}
    assert "<script>" not in (tmp_path / "there" / "report.html").read_text(encoding="utf-8")


def test_reordered_rows_and_columns_and_new_nodes_need_no_retraining(on_tables):
    nodes, edges = tables()
    newcomer = pd.DataFrame({"id": ["new"], "size": [0.3], "colour": ["mauve"]})
    changed = pd.concat([nodes.drop(columns="topic"), newcomer]).iloc[::-1, ::-1]
    table, own = on_tables.predict(nodes=changed, edges=edges).set_index("id"), on_tables.predict().set_index("id")
    assert probabilities(table.loc[["new"]]).sum() == pytest.approx(1)
    np.testing.assert_allclose(probabilities(table.loc[own.index]), probabilities(own), atol=1e-4)


def test_new_nodes_given_alone_join_the_runs_graph(on_tables):
    nodes, edges = tables()
    newcomers = pd.DataFrame({"id": ["x", "y"], "size": [0.3, 2.0], "colour": ["red", "mauve"]})
    links = pd.DataFrame({"from": ["x", "n007", "x"], "to": ["n001", "y", "y"]})
    whole = on_tables.predict(nodes=pd.concat([nodes, newcomers]), edges=pd.concat([edges, links]))
    pd.testing.assert_frame_equal(on_tables.predict(nodes=newcomers, edges=links), whole)


def test_a_graph_too_large_to_keep_is_predicted_when_given_again(monkeypatch):
    monkeypatch.setattr("sane.runs.stored_graph.MAX_BYTES", 1)
    run = sane.train(network(inputs=["labels"]), communities(), **BRIEF)
    with pytest.raises(sane.SaneError, match="Give the data again"):
        run.predict()
    saved = pd.read_csv(run.folder / "predictions.csv")
    np.testing.assert_allclose(probabilities(run.predict(communities())), probabilities(saved), atol=1e-6)


def test_a_missing_column_is_named(on_tables):
    nodes, edges = tables()
    with pytest.raises(sane.SaneError, match="size"):
        on_tables.predict(nodes=nodes.drop(columns="size"), edges=edges)


def test_tables_encoded_apart_from_the_run_are_refused(on_tables):
    with pytest.raises(sane.SaneError, match="as tables"):
        on_tables.predict(sane.from_tables(*tables(seed=1), target="topic"))


def test_equal_ids_in_an_unrelated_graph_are_not_taken_for_the_same_nodes(on_tables):
    nodes, edges = tables(seed=1)
    with pytest.raises(sane.SaneError, match="unrelated"):
        on_tables.predict(nodes=nodes, edges=edges)


def test_a_search_keeps_a_model_for_unrelated_graphs():
    run = sane.search(sane.from_tables(*tables(300), target="topic"), **QUICK | {"trials": 1})
    assert "labels" in run.architecture.to_dict()["inputs"]
    nodes, edges = tables(300, seed=1)
    with pytest.warns(UserWarning, match="unrelated"):
        table = run.predict(nodes=nodes.drop(columns="topic"), edges=edges)
    assert (table.prediction == nodes.topic).mean() > 0.4


def test_embeddings_are_what_the_head_reads():
    run, data = sane.train(network("gcn", "gin"), communities(), **BRIEF), communities()
    embeddings = torch.tensor(run.predict(embeddings=True).filter(like="e_").to_numpy())
    model = run.model()
    torch.testing.assert_close(model.readout[0].head(embeddings), model(data.x, data.edge_index), atol=1e-4, rtol=0)


def test_no_other_temperature_makes_the_validation_labels_likelier():
    data = communities(3000)
    run = sane.train(network(), data, **BRIEF)  # too short to be confident by itself
    logits = torch.tensor(probabilities(run.predict())).log()[data.val_mask]
    losses = [torch.nn.functional.cross_entropy(logits * factor, data.y[data.val_mask]) for factor in (1, 0.8, 1.25)]
    assert losses[0] == min(losses)


AWKWARD = {
    "regression": lambda nodes: nodes.assign(topic=np.exp(2 * nodes["size"])),
    "booleans": lambda nodes: nodes.assign(topic=nodes["size"] > 0),
    "gapped integers": lambda nodes: nodes.assign(topic=np.arange(150) % 3 * 4 + 1),
    "mostly blank": lambda nodes: nodes.assign(topic=nodes.topic.where(np.arange(150) % 5 == 0)),
    "a class of one": lambda nodes: nodes.assign(topic=["rare", *nodes.topic[1:]]),
    "no features": lambda nodes: nodes[["id", "topic"]],
}


@pytest.mark.parametrize("change", AWKWARD.values(), ids=AWKWARD)
def test_awkward_tables_are_searched_and_every_node_is_predicted(change):
    nodes, edges = tables()
    run = sane.search(sane.from_tables(nodes := change(nodes), edges, target="topic"), **QUICK | {"seeds": 1})
    table = run.predict()
    assert len(table) == 150 and not table.isna().any(axis=None)
    assert run.result["metric"] == "mae" or set(table.prediction) <= set(nodes.topic)
    better = np.less if run.result["metric"] == "mae" else np.greater
    assert better(run.result["validation"]["mean"], run.result["baselines"]["trivial"]["validation"]["mean"])


def test_a_graph_without_edges_is_searched():
    data = communities()
    data.edge_index = data.edge_index[:, :0]
    assert np.isfinite(probabilities(sane.search(data, **QUICK).predict())).all()


def test_several_targets_are_predicted_as_sets_of_labels():
    nodes, edges = tables()
    nodes = nodes.assign(big=nodes["size"] > 0, red=nodes.colour == "red").drop(columns="topic")
    run = sane.search(sane.from_tables(nodes, edges, target=["big", "red"]), **QUICK)
    assert run.result["metric"] == "f1_micro" and run.result["test"]["ensemble"] > 0.9
    assert set(run.predict().prediction) == {"", "big", "red", "big;red"}


def test_a_class_only_in_the_test_split_counts_as_a_mistake():
    data = communities()
    data.y[data.test_mask] = 7
    assert sane.train(network(), data, **BRIEF).result["test"]["mean"] == 0


def test_a_spreadsheet_runs_nothing_and_plain_ids_keep_their_spelling(tmp_path):
    ids = ["=1+1", "@SUM(A1)", "-2+cmd|'x'!A0", "@alice", "-5", "007", "NA"]
    write_table(pd.DataFrame({"=id": ids}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text().split() == ["'=id", *(f"'{each}" for each in ids[:3]), *ids[3:]]


def test_a_run_of_format_1_still_opens_and_predicts():
    folder = Path(__file__).parent / "format_1"
    run, saved = sane.load(folder), pd.read_csv(folder / "predictions.csv")
    np.testing.assert_allclose(probabilities(run.predict()), probabilities(saved), atol=1e-4)
    nodes, edges = tables(60)
    np.testing.assert_allclose(probabilities(run.predict(nodes=nodes, edges=edges)), probabilities(saved), atol=1e-4)


@pytest.mark.parametrize("kind", ["typed", "edge", "link", "alignment", "graph"])
def test_a_stored_run_of_each_kind_still_opens_and_predicts(kind):
    folder = Path(__file__).parent / f"format_1_{kind}"
    saved = pd.read_csv(folder / "predictions.csv").filter(regex="^(p_|score$)")
    assert saved.size
    np.testing.assert_allclose(sane.load(folder).predict()[saved.columns], saved, atol=1e-3)


def test_the_command_behind_a_run_of_format_1_is_still_recognised():
    folder = Path(__file__).parent / "format_1"
    stored = json.loads((folder / "run.json").read_text())["command"]
    assert is_finished(
        folder, stored | {"architecture": sane.load(folder).architecture.to_dict(), "max_parameters": None}
    )


def test_a_model_from_one_twitch_graph_predicts_the_other(tmp_path):
    twitch = Path(os.environ.get("SANE_DATA", tmp_path)).parent / "tables" / "twitch"
    if not twitch.exists():
        pytest.skip("needs real tables")
    files = {"nodes": "{}_target.csv", "edges": "{}_edges.csv", "features": "{}.json"}
    english, french = ({key: twitch / name.format(graph) for key, name in files.items()} for graph in ("ENGB", "FR"))
    run = sane.search(sane.from_tables(**english, id="new_id", target="mature"), **QUICK | {"trials": 1, "seeds": 1})
    with pytest.raises(sane.SaneError, match=r"'3754'.*'views'"):
        run.predict(**french)
    nodes = pd.read_csv(french["nodes"]).drop_duplicates("new_id")
    with pytest.warns(UserWarning, match="unrelated"):
        table = run.predict(**french | {"nodes": nodes})
    assert table.new_id.tolist() == nodes.new_id.astype(str).tolist()
    assert roc_auc_score(nodes.mature, table.p_True) > 0.55
