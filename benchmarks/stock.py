"""sane's networks as a careful PyG user would write them: the peer in the speed benchmark."""

import torch
import torch.nn.functional as F
from torch import nn
from torch_geometric.nn import GATConv, GCNConv, GINConv, JumpingKnowledge, MessagePassing, SAGEConv
from torch_geometric.utils import add_self_loops, softmax, to_torch_csr_tensor

HEADS = 8
ATTENTION = ("gat", "gat_sym", "gat_cos", "gat_linear", "gat_gen_linear", "geniepath")


class AttentionVariant(MessagePassing):
    """The four scores that PyG has no layer for, laid out as its GATConv is."""

    def __init__(self, name, width):
        super().__init__(aggr="sum", node_dim=0)
        self.name = name
        self.linear = nn.Linear(width, width, bias=False)
        self.a, self.b, self.w = (nn.Parameter(torch.randn(1, HEADS, width // HEADS) / 8) for _ in range(3))
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, x, edges):
        z = self.linear(x).view(len(x), HEADS, -1)
        a, b = z * self.a, z * self.b
        if self.name in ("gat_sym", "gat_linear"):
            a, b = a.sum(-1), b.sum(-1)
        senders, receivers = edges
        if self.name == "gat_linear":
            scores = b.tanh().index_select(0, senders)
        else:
            a_v, b_u = a.index_select(0, receivers), b.index_select(0, senders)
            if self.name == "gat_sym":
                back = a.index_select(0, senders) + b.index_select(0, receivers)
                scores = F.leaky_relu(a_v + b_u, 0.2) + F.leaky_relu(back, 0.2)
            elif self.name == "gat_cos":
                scores = (a_v * b_u).sum(-1)
            else:
                scores = (self.w * torch.tanh(a_v + b_u)).sum(-1)
        weights = softmax(scores, receivers, num_nodes=len(x))
        return self.propagate(edges, z=z, weights=weights).flatten(1) + self.bias

    def message(self, z_j, weights):
        return z_j * weights.unsqueeze(-1)


class GeniePath(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.breadth = GATConv(width, width, add_self_loops=False)
        self.gates = nn.ModuleList(nn.Linear(width, width) for _ in range(3))

    def forward(self, x, edges):
        t = self.breadth(x, edges).tanh()
        admit, content, emit = (gate(t) for gate in self.gates)
        return emit.sigmoid() * torch.tanh(admit.sigmoid() * content.tanh())


def layer(name, width):
    if name == "gcn":
        return GCNConv(width, width, cached=True)
    if name.startswith("sage_"):
        return SAGEConv(width, width, aggr=name.removeprefix("sage_"))
    if name == "gin":
        return GINConv(nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width)))
    if name == "gat":
        return GATConv(width, width // HEADS, HEADS, add_self_loops=False)
    return GeniePath(width) if name == "geniepath" else AttentionVariant(name, width)


def edges_for(names, edge_index, node_count, sparse):
    """Each aggregator's edges, prepared once: self-loops for attention, and a CSR matrix where it is read."""
    looped = add_self_loops(edge_index, num_nodes=node_count)[0]
    plain = to_torch_csr_tensor(edge_index.flip(0), size=node_count) if sparse else edge_index
    return {name: looped if name in ATTENTION else plain for name in names}


class Network(nn.Module):
    """Three layers and concatenation; with several aggregators, the paper's supernet."""

    def __init__(self, names, width, in_channels, classes):
        super().__init__()
        self.projection = nn.Linear(in_channels, width)
        self.layers = nn.ModuleList(nn.ModuleDict({name: layer(name, width) for name in names}) for _ in range(3))
        modes = ("cat", "max", "lstm") if len(names) > 1 else ("cat",)
        self.combine = nn.ModuleList(JumpingKnowledge(mode, width, num_layers=2) for mode in modes)
        self.heads = nn.ModuleList(nn.Linear(3 * width if mode == "cat" else width, classes) for mode in modes)

    def forward(self, x, edges, alphas=None):
        x, states = F.dropout(self.projection(x), 0.5, self.training), []
        for index, candidates in enumerate(self.layers):
            outs = [candidate(x, edges[name]) for name, candidate in candidates.items()]
            x = outs[0] if alphas is None else _mixed(outs, alphas[0][index])
            x = F.dropout(x.relu(), 0.5, self.training)
            states.append(x if alphas is None else x * alphas[1][index].softmax(0)[0])
        logits = [head(combine(states)) for combine, head in zip(self.combine, self.heads, strict=True)]
        return logits[0] if alphas is None else _mixed(logits, alphas[2])


def _mixed(outs, alpha):
    return sum(weight * out for weight, out in zip(alpha.softmax(0), outs, strict=True))
