import ast
import random
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given, settings, strategies
from safetensors.torch import save_file

from sane.data.dataset import Target
from sane.errors import SaneError
from sane.features.pipeline import InputPipeline
from sane.nn.network import Network
from sane.runs.export import pyg_source
from sane.sampling.batch import NodeInputs
from sane.sampling.full import FullSampler
from sane.space.architecture import Architecture
from sane.space.registry import ACTIVATIONS, AGGREGATORS, INPUTS, LAYER_AGGREGATORS, NORMS, PROPAGATIONS, SCALINGS
from sane.space.space import load_space
from sane.tasks.node import Classification, MultiLabel, Regression, task_for
from sane.training.loop import infer
from tests.features.problems import awkward_problems, make_problem

UNEXPORTED_INPUTS = ("edge_statistics", "returns", "colours", "identity", "relations", "anchors")
UNTYPED_PROPAGATIONS = [name for name in PROPAGATIONS.entries if name != "sehgnn"]


def architecture_of(*layers, **settings):
    layers = [{"aggregator": layer} if isinstance(layer, str) else layer for layer in layers or ["gcn"]]
    return Architecture.from_dict({"format": 1, "layers": layers, "width": 12, "heads": 4} | settings)


def tame(problem):
    """Features near 1, so that one tolerance suits every model."""
    features = problem.graph.features
    features = replace(features, numbers=np.log(features.numbers) / 2)
    return replace(problem, graph=replace(problem.graph, features=features))


def carelessly_listed(graph):
    """The graph's edges shuffled, with lighter repeats and loops, and one way only if it is undirected."""
    edges = graph.links.tocoo()
    listed = np.flatnonzero(graph.directed | (edges.row < edges.col))
    senders, receivers, weights = edges.col[listed], edges.row[listed], edges.data[listed]
    columns = [[senders, receivers, weights], [senders[:9], receivers[:9], weights[:9] / 2], [[0], [0], [3]]]
    if graph.weighted:
        columns.append([[0], [1], [0]])
    table = torch.from_numpy(np.random.default_rng(0).permutation(np.hstack(columns), axis=1))
    return table[:2].long(), table[2].float()


def export(architecture, problem=None, task=None):
    """A network with random weights, what a run would save of it, and its exported file."""
    problem = tame(problem or make_problem(nodes=30))
    fitted = InputPipeline(problem).fit(architecture.scaling, architecture.inputs, architecture.propagation)
    features, late = fitted.apply(graph := problem.graph)
    torch.manual_seed(0)
    network = Network(architecture, features.width // fitted.copies, len(problem.target.names), late.shape[1]).eval()
    weights = network.state_dict()
    for value in weights.values():
        if value.is_floating_point():
            value += torch.randn_like(value) / 20
    if architecture.inputs or architecture.scaling.name != "none":
        weights |= {f"inputs.{key}": torch.tensor(array) for key, array in fitted.state.items()}
    source = pyg_source(
        architecture,
        in_channels=graph.features.width,
        number_channels=len(network.projection.weight),
        late_channels=late.shape[1],
        target=problem.target,
        task=task or Classification("accuracy", []),
        directed=graph.directed,
        weighted=graph.weighted,
    )
    file = {}
    exec(source, file)
    sampler = FullSampler(graph, np.arange(graph.node_count), torch.device("cpu"))
    (batch,) = sampler.batches(NodeInputs(features, late), network.depth)
    arguments = torch.from_numpy(graph.features.dense()), *carelessly_listed(graph)
    return SimpleNamespace(network=network, batch=batch, weights=weights, source=source, file=file, arguments=arguments)


def loaded(case):
    model = case.file["Model"]()
    model.load_state_dict(case.weights)
    return model.eval()


def assert_same_logits(case, model=None):
    expected = infer(case.network, [case.batch])
    found = (model or loaded(case))(*case.arguments)
    torch.testing.assert_close(found, expected, rtol=0, atol=1e-4 * max(expected.abs().max().item(), 1))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("aggregator", list(AGGREGATORS.entries))
def test_every_aggregator_gives_our_logits(aggregator, directed, weighted):
    second = {"aggregator": aggregator, "directions": "both", "separate_self": True, "width": 6, "heads": 3}
    problem = make_problem(nodes=30, degree=2, directed=directed, weighted=weighted)
    assert_same_logits(export(architecture_of(aggregator, second), problem))


@pytest.mark.parametrize("attention", ["const", "gcn", "gat", "sym_gat", "cos", "linear", "gen_linear"])
def test_the_options_of_aggregators_give_our_logits(attention):
    choices = [{"name": "graphnas", "attention": attention, "pool": pool} for pool in ("sum", "mean", "max", "mlp")]
    layers = [{"aggregator": choice} for choice in [*choices, {"name": "mlp", "width": 8, "depth": 3}]]
    assert_same_logits(export(architecture_of(*layers, heads=6), make_problem(nodes=30, directed=True, weighted=True)))


@pytest.mark.parametrize(
    "setting",
    [{"layer_aggregator": name} for name in LAYER_AGGREGATORS.entries]
    + [{"layer_aggregator": {"name": "unit_concat", "first": False}}]
    + [{"activation": name} for name in ACTIVATIONS.entries]
    + [{"normalise_embedding": True}]
    + [{"norm": name} for name in NORMS.entries]
    + [{"scaling": name} for name in SCALINGS.entries]
    + [{"inputs": [name]} for name in INPUTS.entries if name not in UNEXPORTED_INPUTS],
    ids=str,
)
def test_every_other_choice_gives_our_logits_from_the_saved_file(setting, tmp_path):
    narrow = {"aggregator": "gin", "width": 5, "residual": True, "norm": "layer", "activation": "tanh"}
    hidden = {"aggregator": "gat", "skip": False}
    case = export(architecture_of("gcn", narrow, hidden, "sage_max", hidden, **setting))
    save_file(case.weights, tmp_path / "model.safetensors", metadata={"a": "b"})
    assert_same_logits(case, case.file["load"](tmp_path / "model.safetensors"))


@pytest.mark.parametrize("name", UNEXPORTED_INPUTS)
def test_an_input_that_a_file_cannot_hold_is_named(name):
    with pytest.raises(SaneError, match=name):
        export(architecture_of(inputs=[name]))


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("propagation", [*UNTYPED_PROPAGATIONS, {"name": "pprgo", "symmetric": True}], ids=str)
def test_every_propagation_gives_our_logits_with_layers_and_without(propagation, directed):
    problem = make_problem(nodes=30, degree=1, directed=directed, weighted=directed)
    architecture = architecture_of("gcn", "gat", propagation=propagation, inputs=["degree", "labels"] * directed)
    assert_same_logits(export(architecture, problem))
    if propagation not in ("none", "sign"):
        assert_same_logits(export(architecture.replace(layers=[]), problem))


@settings(derandomize=True, deadline=None, max_examples=30)
@given(awkward_problems, strategies.integers())
def test_any_architecture_gives_our_logits_on_any_graph(problem, seed):
    space = load_space("default").fixing({"width": 16, "depth": seed % 4 + 1})
    assert_same_logits(export(space.sample(random.Random(seed))[0], problem))


def test_a_graph_without_features_gets_a_constant_column():
    assert_same_logits(export(architecture_of("gin"), make_problem(numbers=0, indicators=0)))


def test_the_state_of_a_loaded_model_loads_again():
    case = export(architecture_of(scaling="bins", inputs=["labels"]))
    with pytest.raises(RuntimeError, match="load"):
        case.file["Model"]()(*case.arguments)
    case.weights = loaded(case).state_dict()
    assert_same_logits(case)


def test_training_gives_our_gradients():
    case = export(architecture_of("gcn", "gat", dropout=0.0, norm="batch", residual=True))
    model = loaded(case).train()
    model(*case.arguments).square().mean().backward()
    case.network.train()(case.batch).square().mean().backward()
    ours, theirs = ({name: p.grad for name, p in each.named_parameters()} for each in (case.network, model))
    torch.testing.assert_close(theirs, ours, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize(("before", "between", "within"), [(0.5, 0.0, 0.0), (0.0, 0.3, 0.0), (0.0, 0.0, 0.6)])
def test_dropout_is_as_noisy_as_ours(before, between, within):
    layer = {"aggregator": "none", "dropout": within, "residual": True}
    case = export(architecture_of(layer, input_dropout=before, dropout=between), make_problem(nodes=300))
    model, network = loaded(case).train(), case.network.train()
    theirs = torch.stack([model(*case.arguments) for _ in range(40)]).var(0).mean()
    ours = torch.stack([network(case.batch) for _ in range(40)]).var(0).mean()
    assert 0.9 < theirs / ours < 1.1


@pytest.mark.parametrize(
    "task",
    [
        Classification("balanced_accuracy", [1e-05, *[1 / 30] * 30]),
        MultiLabel("f1_micro", [0.1], threshold=0.3),
        Regression("rmse", [-1e9 - 0.25], 3.5),
        Regression("mae", [120.0], 1e-3, compressed=True),
    ],
)
def test_predict_gives_the_tasks_predictions(task):
    logits = torch.linspace(-40, 40, 30).view(10, 3)
    predict = export(architecture_of(), task=task).file["predict"]
    torch.testing.assert_close(predict(logits), torch.from_numpy(task.predictions(logits)))


def test_class_names_stay_data():
    names = ('"""', "'\nraise SystemExit", "\\", "{{ 7 * 7 }}", "图", "\ud800\0", 7, 0.5, True, float("-inf"))
    case = export(architecture_of(), replace(make_problem(), target=Target("classification", names)))
    assert repr(case.file["CLASSES"]) == repr(list(names))
    assert case.source.encode().decode() == case.source


@pytest.mark.parametrize("aggregator", list(AGGREGATORS.entries))
def test_the_file_defines_nothing_that_it_does_not_use(aggregator):
    tree = ast.parse(export(architecture_of(aggregator)).source)
    defined = {node.name for node in tree.body if isinstance(node, ast.ClassDef | ast.FunctionDef)}
    assert defined - {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)} == {"load", "predict"}


def test_a_model_of_an_unweighted_graph_ignores_weights():
    case = export(architecture_of())
    x, edge_index, weights = case.arguments
    assert_same_logits(case, lambda *_: loaded(case)(x, edge_index, torch.rand_like(weights)))


def test_a_negative_weight_is_refused():
    case = export(architecture_of(), make_problem(weighted=True))
    x, edge_index, weights = case.arguments
    with pytest.raises(ValueError, match="zero or more"):
        loaded(case)(x, edge_index, -weights)


def test_shadow_is_refused():
    with pytest.raises(SaneError, match=r"subgraph for each node.*\n.*run.model"):
        export(architecture_of(sampler="shadow_hop"))


def test_a_plugin_is_refused(monkeypatch):
    monkeypatch.setitem(AGGREGATORS.entries, "mine", AGGREGATORS["gcn"])
    with pytest.raises(SaneError, match=r"aggregator 'mine' is a plugin's.*\n.*--format json"):
        export(architecture_of("mine"))


def test_the_file_runs_without_sane(tmp_path):
    problem = make_problem(directed=True, weighted=True)
    architecture = architecture_of(*AGGREGATORS.entries, norm="batch", scaling="quantile", inputs=["labels"])
    case = export(architecture, problem, task_for(problem))
    (tmp_path / "exported.py").write_text(case.source, encoding="utf-8")
    save_file(case.weights, tmp_path / "model.safetensors")
    torch.save(case.arguments, tmp_path / "arguments.pt")
    script = """
import sys
sys.modules.update(sane=None, safetensors=None, numba=None)
import exported, torch
torch.save(exported.load("model.safetensors")(*torch.load("arguments.pt")), "logits.pt")
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert_same_logits(case, lambda *_: torch.load(tmp_path / "logits.pt"))
