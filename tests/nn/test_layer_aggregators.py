import pytest
import torch
from torch.func import functional_call

from sane.space.registry import LAYER_AGGREGATORS
from tests.graph.checks import on_every_backend
from tests.nn.references import assert_matches


def jumping_knowledge(mode, p, x):
    from torch_geometric.nn import JumpingKnowledge

    weights = {}
    if mode == "lstm":
        for ours, suffix in (("upward", "l0"), ("downward", "l0_reverse")):
            weights[f"lstm.weight_ih_{suffix}"] = p[f"{ours}.from_input.weight"]
            weights[f"lstm.weight_hh_{suffix}"] = p[f"{ours}.from_hidden.weight"]
            weights[f"lstm.bias_ih_{suffix}"] = p[f"{ours}.from_input.bias"]
            weights[f"lstm.bias_hh_{suffix}"] = torch.zeros_like(p[f"{ours}.from_input.bias"])
        weights["att.weight"] = torch.cat([p["upward.score.weight"], p["downward.score.weight"]], dim=1)
    # PyG's hidden size is num_layers × channels / 2, and ours is the width.
    layer = JumpingKnowledge(mode, x.shape[2], num_layers=2).double()
    return functional_call(layer, weights, (list(x),))


REFERENCES = {
    "concat": lambda p, x: jumping_knowledge("cat", p, x),
    "max": lambda p, x: jumping_knowledge("max", p, x),
    "lstm": lambda p, x: jumping_knowledge("lstm", p, x),
    "unit_concat": lambda p, x: torch.cat(list(x / x.norm(dim=2, keepdim=True)), dim=1),
    "sum": lambda p, x: x.sum(0),
    "mean": lambda p, x: x.mean(0),
    "attention": lambda p, x: ((x @ p["score.weight"].T).softmax(0) * x).sum(0),
}


@on_every_backend
@pytest.mark.parametrize(("layers", "width"), [(1, 5), (2, 16), (4, 5), (4, 32)])
@pytest.mark.parametrize("name", list(LAYER_AGGREGATORS.entries))
def test_each_layer_aggregator_equals_its_reference(name, layers, width, device, dtype):
    module = LAYER_AGGREGATORS[name](width, layers)
    assert_matches(module, lambda own, x: own(list(x), None), REFERENCES[name], (layers, 9, width), device, dtype)
