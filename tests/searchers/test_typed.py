import random
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch

import sane
from sane.errors import SaneError
from sane.graph.families import families
from sane.graph.schema import Relation, edgeless_schema
from sane.graph.typed_block import TypedBlock
from sane.searchers.bilevel import Bilevel
from sane.searchers.cost import CostModel
from sane.searchers.importance import relation_importance
from sane.searchers.mutation import mutated
from sane.searchers.ranking_trainer import RankingTrainer
from sane.searchers.sane import _along
from sane.searchers.scale import SAMPLE, standard_space
from sane.searchers.supernet import Supernet
from sane.searchers.trainer import Trainer
from sane.space.space import load_space
from sane.tasks.node import task_for
from tests.graphs import network, trainer_for
from tests.typed_graphs import academic, alignment_task, edge_task, link_task

TRAINER = trainer_for(academic())
SPACE = standard_space(TRAINER)


def bilevel_of(trainer=TRAINER, aggregators=("gcn", "gat")):
    space = standard_space(trainer).listing({"aggregator": list(aggregators)})
    supernet = Supernet(space, trainer.playbook.supernet, trainer.device)
    return Bilevel(supernet, trainer.start(supernet.architecture, 0, supernet.candidates))


def test_a_link_runs_one_candidate_and_yet_the_other_gets_a_gradient(monkeypatch):
    bilevel, read, keeping = bilevel_of(), [], TypedBlock.keeping
    supernet, training = bilevel.supernet, bilevel.training
    monkeypatch.setattr(TypedBlock, "keeping", lambda block, mask: read.append(mask) or keeping(block, mask))
    left, *taken = supernet.links
    overrides = [int(slot == left) if slot in supernet.links else None for slot in range(len(supernet.alphas))]
    batches = [training.batches(feed)[0] for feed in (training.train, training.validation)]
    gradients = bilevel.alpha_gradients(*batches, overrides)
    assert [int(mask.sum()) for mask in read] == [4, 6]  # one pass a layer, the first without one family
    assert all(torch.isclose(gradients[slot][1], -gradients[slot][0], rtol=1e-3) for slot in taken)
    assert all(gradients[slot][1] != 0 for slot in taken[-3:])
    assert not gradients[left].any()


def test_gating_leaves_the_supernet_equal_to_the_network_that_lists_those_relations():
    bilevel = bilevel_of(aggregators=["gcn"])
    supernet, model = bilevel.supernet, bilevel.training.network.eval()
    (batch,), picks = bilevel.training.batches(bilevel.training.train), [0] * len(supernet.alphas)
    picks[supernet.links[1]] = picks[supernet.links[3]] = 1
    derived = SPACE.closest(TRAINER.playbook.supernet | supernet.decisions(picks))[0]
    assert [len(layer.relations) for layer in derived.layers] == [4, 4]
    twin = TRAINER.network(derived).eval()
    twin.load_state_dict(model.state_dict(), strict=False)
    torch.testing.assert_close(model(batch, path=bilevel._path(picks)), twin(batch))


def test_trials_reach_relations_only_where_a_layer_can_list_them():
    rng, (plain, decisions) = random.Random(0), SPACE.closest(TRAINER.playbook.plain)
    children = [SPACE.closest(mutated(SPACE, decisions, rng))[0] for _ in range(150)]
    assert not plain.reads_types
    assert any(layer.relations for child in children for layer in child.layers)
    assert "relations" not in SPACE.closest({"propagation": "sehgnn", "relations": "some"})[1]
    assert "relations" not in load_space("typed").closest({"relations": "some"})[1]


def test_the_relations_that_darts_favours_are_in_its_result(monkeypatch):
    monkeypatch.setattr("sane.searchers.supernet._HEAD_START", 0.0)
    run = sane.search(academic(60), searcher="darts", epochs=3, seeds=0, workers=1, quiet=True)
    assert any(layer.relations is not None for layer in run.architecture.layers)


def test_a_proposed_paths_relations_are_raced_with_the_leaders_settings():
    supernet = bilevel_of().supernet
    picks = [int(slot == supernet.links[-1]) for slot in range(len(supernet.alphas))]
    leader = SPACE.closest({"heterogeneity": "hgt", "depth": 3})[1]
    raced = SPACE.closest(_along({"depth": supernet.depth} | supernet.decisions(picks), leader))[0]
    assert raced.heterogeneity.name == "hgt"
    assert [layer.relations and len(layer.relations) for layer in raced.layers] == [None, None, 4]


@pytest.mark.parametrize("sampled", [False, True])
def test_every_standard_design_and_rival_takes_a_step(sampled):
    trainer = TRAINER.sampled(SAMPLE) if sampled else TRAINER
    space, blind = standard_space(trainer), trainer.playbook.rivals()["blind"].designs
    assert not any(space.closest(each)[0].reads_types for each in blind)
    for wishes in [*trainer.playbook.standards(), *blind]:
        training = trainer.start(space.closest(wishes | {"width": 16})[0], 0)
        assert np.isfinite(training.step(training.batches(training.train)[0]))


def test_many_relations_make_few_families():
    relations = [Relation(f"r{kind}", 0, 0, kind ^ 1) for kind in range(60)]
    schema = edgeless_schema(["entity"], [9], [0], [True], relations).adding(41, np.array([0]), np.array([1]))
    found = families(schema)
    assert (found["r40"], found["r41"], found["r59"]) == ("r40", "r40", "23 other relations")
    assert len(set(found.values())) == 8


def test_the_relation_that_tells_the_class_matters_most():
    training = TRAINER.start(architecture := network(heterogeneity="rgcn", dropout=0.0), 0)
    training.run(40, None)
    members = [TRAINER.member(architecture, training)]
    losses = relation_importance(TRAINER.problem, TRAINER.task, members)
    assert next(iter(losses)) == "writes"
    assert losses["writes"] > 0.15 > losses["cites"]
    assert relation_importance(TRAINER.problem, TRAINER.task, members, seconds=0) == {}


def test_featureless_types_get_embeddings_unless_the_inputs_are_given():
    completed = TRAINER.playbook.completed
    assert [each.name for each in completed(network()).inputs] == ["identity"]
    assert [each.name for each in completed(network(propagation="sehgnn")).inputs] == ["identity", "labels"]
    assert not completed(network(inputs=[])).inputs


def test_a_space_refuses_other_words_for_relations(tmp_path):
    (tmp_path / "space.toml").write_text('relations = ["writes"]')
    with pytest.raises(SaneError, match='Give "all", or "some"'):
        load_space(tmp_path / "space.toml")


@pytest.mark.parametrize("task", [edge_task, link_task, alignment_task])
def test_every_model_trains_on_edges_links_and_alignments_and_sehgnn_is_refused(task):
    problem = task().problem
    trainer = (Trainer if task is edge_task else RankingTrainer)(problem, task_for(problem), torch.device("cpu"))
    for name, sampler in product(["rgcn", "han", "hgt", "simple_hgn", "kgat"], ["full", "neighbor"]):
        architecture = trainer.playbook.completed(network("gcn", "gcn", heterogeneity=name, sampler=sampler))
        if trainer.playbook.refusal(architecture) is None:
            (training := trainer.start(architecture, 0)).run(1, None)
            assert np.isfinite(training.course.best.merit)
            member = trainer.member(architecture, training)
    assert set(relation_importance(problem, trainer.task, [member])) == set(families(problem.graph.schema).values())
    assert trainer.playbook.refusal(network(propagation="sehgnn"))


def test_giving_a_sampler_does_not_cost_an_architecture_its_embeddings():
    run = sane.train(network(), academic(36), sampler="neighbor", epochs=1, workers=1, quiet=True)
    assert [each.name for each in run.architecture.inputs] == ["identity"]


def test_a_layer_may_list_thousands_of_relations():
    space = replace(SPACE, families={f"r{kind}": f"r{min(kind, 1)}" for kind in range(5000)})
    assert len(space.closest({"relations": "some", "relations.r0": False})[0].layers[0].relations) == 4999


@pytest.mark.parametrize("name", ["rgcn", "hgt"])
def test_the_matrices_formed_for_many_relations_are_counted_as_memory(name):
    data = academic(36)
    for kind in range(500):
        data["paper", f"r{kind}", "paper"].edge_index = torch.tensor([[0], [1]])
    cost = CostModel(trainer_for(data)).of(network(heterogeneity=name, width=256))
    assert cost.memory - 24 * cost.parameters > 1000 * 256 * 256 * 4


def test_the_blind_baseline_is_no_worse_than_the_searchs_own_blind_trials(monkeypatch):
    no_links = {"aggregator": "none", "depth": 1, "width": 16}
    monkeypatch.setattr("sane.searchers.playbooks.typed.blind_designs", lambda sampled: [no_links])

    def typed_wins(search):
        trials = [
            search.add(search.cut_to_fit({"heterogeneity": name, "depth": 1}), "standard") for name in ("blind", "rgcn")
        ]
        search.train(trials)
        return trials[1]

    monkeypatch.setattr("sane.commands.search.run_searcher", lambda searcher, search: typed_wins(search))
    run = sane.search(academic(), seeds=1, quiet=True)
    assert run.result["baselines"]["blind"]["validation"]["ensemble"] == pytest.approx(run.trials.validation[0])
    assert run.trials.validation[0] > run.result["baselines"]["mlp"]["validation"]["ensemble"]
