import math
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sane import Architecture, SaneError
from sane.searchers.mutation import mutated
from sane.space.space import Range, load_space, nearest

DEFAULT = load_space("default")


def space_of(tmp_path, text):
    (tmp_path / "mine.toml").write_text(text)
    return load_space(tmp_path / "mine.toml")


def test_the_paper_space_has_the_papers_size():
    sizes = []
    load_space("paper").build(
        lambda name, domain: sizes.append((name, domain)) or getattr(domain, "low", None) or domain[0]
    )
    assert math.prod(len(domain) for name, domain in sizes if name.startswith("layer")) == 31_944


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers())
def test_a_sample_survives_json_and_is_its_own_closest_member(seed):
    architecture, decisions = DEFAULT.sample(random.Random(seed))
    assert Architecture.from_dict(architecture.to_dict()) == architecture
    assert DEFAULT.closest(decisions) == (architecture, decisions)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers())
def test_mutations_stay_in_the_space(seed):
    rng = random.Random(seed)
    _, child = DEFAULT.closest(mutated(DEFAULT, DEFAULT.sample(rng)[1], rng))

    def check(name, domain):
        assert domain.low <= child[name] <= domain.high if isinstance(domain, Range) else child[name] in domain
        return child[name]

    DEFAULT.build(check)


def test_a_file_overrides_what_it_extends_and_inherits_the_rest(tmp_path):
    (tmp_path / "base.toml").write_text('extends = "default"\ndepth = [2, 3]')
    space = space_of(tmp_path, 'extends = "base.toml"\ntraining.learning_rate = { low = 0.1, high = 0.2 }\nwidth = 8')
    assert (space.domains["depth"], space.domains["width"]) == ([2, 3], [8])
    assert space.domains["training.learning_rate"] == Range(0.1, 0.2)
    assert space.domains["norm"] == DEFAULT.domains["norm"]


def test_options_are_decided_only_when_their_choice_is_taken(tmp_path):
    space = space_of(tmp_path, 'inputs = [{ name = "labels", hops = [2, 4] }]')
    assert "inputs.labels.hops" not in space.closest({})[1]
    architecture, _ = space.closest({"inputs.labels": True, "inputs.labels.hops": 5})
    assert architecture.to_dict()["inputs"] == [{"name": "labels", "hops": 4}]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('aggregator = ["gcn", "sage_maxx"]', "aggregator: Unknown aggregator 'sage_maxx'. Did you mean 'sage_max'"),
        ("widht = [8]", "Did you mean 'width'"),
        ("training.rate = 1", "training.learning_rate"),
        ("width = []", "The list is empty"),
        ("width = [8, -1]", "width: .*greater than"),
        ("depth = [0]", "from 1 to 64"),
        ("dropout = { low = 0.5, high = 0.1 }", "low must not exceed high"),
        ("dropout = { low = 0, high = 0.5, log = true }", "above 0"),
        ("dropout = { from = 0 }", "Write a range as"),
        ("aggregator = { low = 0, high = 1 }", "aggregator"),
        ('inputs = [{ name = "labels", hops = [2, "far"] }]', "labels option hops"),
        ("aggregator = [{ name = 3 }]", "aggregator"),
        ('extends = "mine.toml"', "extends itself"),
        ('extends = "defualt"', "Did you mean 'default'"),
        ("depth = [1,", "not a valid space file"),
    ],
)
def test_a_broken_space_names_the_key_and_the_mend(tmp_path, text, expected):
    with pytest.raises(SaneError, match=expected):
        space_of(tmp_path, text)


def test_each_layer_of_graphnas_has_its_9408_combinations():
    sizes = []
    architecture, decisions = load_space("graphnas").build(
        lambda name, domain: (sizes.append(len(domain)) if name.startswith("layers.1.") else None) or nearest(domain, 6)
    )
    assert math.prod(sizes) == 9408
    assert architecture.layers[0].width == decisions["layers.0.heads"] * decisions["layers.0.head_width"] == 24
    assert [layer.skip for layer in architecture.layers] == [False, True]
