import json

import pytest

from sane import Architecture, SaneError

LAYERS = [{"aggregator": "gcn"}]


def test_only_the_format_and_aggregators_are_required_and_every_key_is_written(tmp_path):
    Architecture.from_dict({"format": 1, "layers": LAYERS}).save(tmp_path / "a.json")
    written = json.loads((tmp_path / "a.json").read_text())
    assert written.keys() == Architecture.model_fields.keys()
    assert written["layers"] == [{"aggregator": "gcn", "skip": True}]
    assert (written["layer_aggregator"], written["width"], written["sampler"]) == ("concat", 64, {"name": "full"})
    assert written["training"] == {"learning_rate": 0.005, "weight_decay": 0.0005}


def test_a_layer_overrides_the_network_and_unread_layers_are_not_live():
    layers = [{"aggregator": {"name": "gat"}, "width": 8}, {"aggregator": "gin"}, {"aggregator": "gcn", "skip": False}]
    live = Architecture.from_dict({"format": 1, "layers": layers, "width": 32}).live_layers()
    assert [layer["width"] for layer in live] == [8, 32]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"layers": [{"aggregator": "gatt"}]}, r"layers.0.aggregator: Unknown aggregator 'gatt'. Did you mean 'gat'"),
        ({"layers": [{}]}, "Add the required key 'aggregator'"),
        ({"layers": []}, "is empty. Add a layer"),
        ({"layers": LAYERS * 65}, "at most 64"),
        ({"layers": [{"aggregator": "gcn", "skip": False}]}, "No layer reaches the output"),
        ({"layers": [{"aggregator": {"name": "gcn", "hops": 2}}]}, "gcn takes no options"),
        ({"widht": 3}, "Did you mean 'width'"),
        ({"width": "wide"}, "width: .*integer"),
        ({"dropout": 1}, "dropout: .*less than 1"),
        ({"inputs": [{"name": "labels", "hops": -1}]}, "labels option hops"),
        ({"training": {"learning_rate": float("nan")}}, "training.learning_rate"),
        ({"format": 2}, "Upgrade sane"),
    ],
)
def test_a_mistake_is_located_and_explained(changes, expected):
    with pytest.raises(SaneError, match=expected):
        Architecture.from_dict({"format": 1, "layers": LAYERS} | changes)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b'{"format": 1,', "line 1"),
        (b"[" * 100_000, "not a valid"),
        (b"\xff\xfe", "not a valid"),
        (b" " * 2**21, "limit"),
    ],
    ids=["cut", "nested", "binary", "huge"],
)
def test_a_broken_file_is_named(tmp_path, content, expected):
    (tmp_path / "a.json").write_bytes(content)
    with pytest.raises(SaneError, match=f"a.json.*{expected}"):
        Architecture.load(tmp_path / "a.json")
