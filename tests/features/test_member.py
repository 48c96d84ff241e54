import numpy as np
import pytest
import torch
from torch.testing import assert_close

import sane
from sane.features import member
from sane.features.member import Member, output_chunks, outputs
from sane.features.pipeline import InputPipeline
from sane.nn.network import Network
from sane.training import inference
from sane.training.loop import seeded
from tests.features.problems import make_problem
from tests.graphs import communities
from tests.nn.test_propagation import architecture_of

DESIGNS = {
    "gnn": architecture_of("none", "gat", "gcn", inputs=["labels"]),
    "plain sgc": architecture_of("sgc", training={"learning_rate": 0.2}),
    "sgc": architecture_of("sgc", "gcn", sampler="neighbor"),
    "sign": architecture_of("sign", "none", scaling="standard", inputs=["degree"]),
    "appnp": architecture_of("appnp", "none"),
    "ppnp": architecture_of("ppnp", "none"),
    "pprgo": architecture_of("pprgo", "none"),
    "shadow": architecture_of("none", "gcn", sampler={"name": "shadow_ensemble", "readout": "mean"}, inputs=["labels"]),
}


@pytest.mark.parametrize("name", DESIGNS)
def test_a_large_graphs_chunks_hold_a_small_graphs_outputs(name, monkeypatch):
    problem, design, rows = make_problem(), DESIGNS[name], np.array([90, 3, 41, 4])
    fitted = InputPipeline(problem).fit(design.scaling, design.inputs, design.propagation)
    features, late = fitted.apply(problem.graph)
    sizes = features.width // fitted.copies, 3, late.shape[1]
    members = [Member(design, seeded(seed, lambda: Network(design, *sizes)).eval(), fitted) for seed in range(2)]
    expected = outputs(members, problem.graph)
    assert_close(outputs(members, problem.graph, rows=rows), [each[rows] for each in expected])
    assert outputs(members, problem.graph, rows=rows[:0])[0].shape == (0, 3)
    monkeypatch.setattr(member, "is_large", lambda graph: True)
    monkeypatch.setattr(member, "_DRAWN_ROWS", 50)
    monkeypatch.setattr(inference, "CHUNK_FLOATS", 2000)
    chunks = list(output_chunks(members, problem.graph))
    assert len(chunks) > 1
    assert_close([torch.cat(own) for own in zip(*chunks, strict=True)], expected, atol=1e-4, rtol=1e-4)
    assert_close(outputs(members, problem.graph, rows=rows), [each[rows] for each in expected], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", list(DESIGNS)[1:])
def test_each_design_learns_and_predicts_alike_when_reloaded_and_as_a_module(name, tmp_path):
    data, design = communities(90), DESIGNS[name]
    design = design.replace(dropout=0.0, training={"learning_rate": 0.1})
    sane.train(design, data, epochs=25, seeds=1, quiet=True, out=tmp_path / "run")
    run = sane.load(tmp_path / "run")
    predicted = torch.tensor(run.predict(data).filter(regex="^p_").to_numpy()).float()
    assert (predicted.argmax(1) == data.y).float().mean() > 0.8
    assert_close(run.model()(data.x, data.edge_index).softmax(1), predicted, atol=1e-4, rtol=0)
