import numpy as np
import pytest
import torch
from torch.testing import assert_close
from torch_geometric.data import Batch, Data

import sane
from sane.errors import SaneError
from tests.graphs import network
from tests.typed_graphs import molecules


def random_graph(nodes, seed):
    generator = torch.Generator().manual_seed(seed)
    edges = (torch.rand(nodes, nodes, generator=generator).triu(1) > 0.6).nonzero().T
    x, attributes = (torch.randn(size, generator=generator).double() for size in ((nodes, 3), (edges.shape[1], 2)))
    return Data(x, torch.cat([edges, edges.flip(0)], dim=1), attributes.repeat(2, 1))


def renumbered(data):
    order = torch.randperm(data.num_nodes, generator=torch.Generator().manual_seed(0))
    return Data(data.x[order], order.argsort()[data.edge_index].flip(1), data.edge_attr.flip(0))


def logits(model, graphs):
    batch = Batch.from_data_list(graphs)
    return model(batch.x, batch.edge_index, batch.batch, batch.edge_attr)


@pytest.mark.parametrize("subgraphs", ["none", "nested", "gnn_ak", "esan", "osan"])
def test_a_graphs_output_depends_on_neither_its_batch_nor_its_node_order(subgraphs):
    torch.manual_seed(0)
    architecture = network("gin", "gat", subgraphs=subgraphs, readout="combined", norm="batch")
    model = sane.build(architecture, 3, 2, task="graph", edge_channels=2).double().eval()
    graphs = [random_graph(nodes, seed) for seed, nodes in enumerate((6, 1, 6, 8))]
    alone = torch.cat([model(each.x, each.edge_index, edge_attr=each.edge_attr) for each in map(renumbered, graphs)])
    assert_close(logits(model, graphs), alone, rtol=0, atol=1e-11)
    assert not torch.allclose(alone[0], alone[2])


def test_gradients_reach_the_features_of_nodes_and_edges():
    torch.manual_seed(0)
    model, data = sane.build(network("gcn"), 3, 2, task="graph", edge_channels=2).double().eval(), random_graph(4, 3)
    leaves = data.x.requires_grad_(), data.edge_attr.requires_grad_()
    assert data.num_edges
    assert torch.autograd.gradcheck(lambda x, attributes: model(x, data.edge_index, None, attributes), leaves)


@pytest.mark.parametrize("norm", ["none", "batch"])
def test_a_weight_that_changes_before_the_backward_pass_is_noticed(norm):
    model, data = sane.build(network("gin", norm=norm), 3, 2, task="graph"), random_graph(4, 3)
    total = model(data.x, data.edge_index).sum()
    with torch.no_grad():
        model.layers[0].slot[0].incoming.second.weight.add_(1)
    with pytest.raises(RuntimeError, match="inplace"):
        total.backward()


def test_the_combined_readout_keeps_a_low_precision():
    model, data = sane.build(network(readout="combined"), 3, 2, task="graph").bfloat16(), random_graph(4, 3)
    assert model(data.x, data.edge_index).dtype == torch.bfloat16


@pytest.mark.parametrize(
    ("batch", "attributes", "words"),
    [
        ([1, 1, 0], None, "each node's graph"),
        ([0, 1, 1], None, "different graphs"),
        ([0, 0, 1], torch.ones(1, 2), "edge_attr"),
    ],
)
def test_arguments_that_do_not_belong_together_are_refused(batch, attributes, words):
    model = sane.build(network(), 3, 2, task="graph")
    with pytest.raises(SaneError, match=words):
        model(torch.ones(3, 3), torch.tensor([[0], [1]]), torch.tensor(batch), attributes)


@pytest.mark.parametrize("task", ["node", "graph"])
def test_an_architecture_that_reads_types_cannot_be_built(task):
    with pytest.raises(SaneError, match="types"):
        sane.build(network(heterogeneity="rgcn"), 3, 2, task=task)


@pytest.mark.parametrize(("features", "inputs"), [(True, ["degree", "returns", "colours"]), (True, []), (False, [])])
def test_a_runs_model_and_its_predictions_agree_on_new_graphs(features, inputs):
    architecture, new = network("gin", inputs=inputs, norm="batch"), molecules(9, seed=1, features=features)
    run = sane.train(architecture, molecules(features=features), epochs=2, seeds=1, workers=1, quiet=True)
    with torch.no_grad():
        expected = logits(run.model(), new).softmax(1)
    np.testing.assert_allclose(run.predict(new).iloc[:, -2:], expected, atol=1e-4)
    assert run.predict(new, embeddings=True).shape == (9, 1 + architecture.width)
