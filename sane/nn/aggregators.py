"""The node aggregators. Each maps x [senders, in_channels] and an adjacency to [receivers, out_channels].

In the formulas v receives, u sends, and z = W·x. Two class attributes are read if present:
`edge_cost`, the work for an edge in weighted sums, which sizes a search's plan, and `has_self_term`, true
where x_v already has weights of its own, so that `separate_self` has nothing to add.
"""

import torch
from torch import Tensor, nn

from sane.errors import SaneError
from sane.graph import primitives
from sane.graph.adjacency import Adjacency
from sane.nn.linear import Linear, glorot_linear
from sane.space.registry import AGGREGATORS


@AGGREGATORS.register("gcn")
class GCN(nn.Module):
    """Σ Â_vu·z_u, with Â = D^-½·(A + I)·D^-½."""

    edge_cost = 1.0

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.linear = glorot_linear(in_channels, out_channels)

    def forward(self, x: Tensor, adjacency: Adjacency) -> Tensor:
        return self.linear(primitives.weighted_sum(adjacency.with_loops.symmetrically_normalised, x))


class _Sage(nn.Module):
    edge_cost = 1.0
    has_self_term = True

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.neighbours = Linear(in_channels, out_channels)
        self.own = Linear(in_channels, out_channels, bias=False)

    def pool(self, x: Tensor, adjacency: Adjacency) -> Tensor:
        raise NotImplementedError

    def forward(self, x: Tensor, adjacency: Adjacency) -> Tensor:
        terms = self.pool(x, adjacency), self.neighbours.weight, x, self.own.weight
        return primitives.linear_sum(adjacency.receiver_count, self.neighbours.bias, *terms)


@AGGREGATORS.register("sage_mean")
class SageMean(_Sage):
    """W_r·x_v + W·mean x_u."""

    def pool(self, x: Tensor, adjacency: Adjacency) -> Tensor:
        return primitives.weighted_sum(adjacency.row_normalised, x)


@AGGREGATORS.register("sage_sum")
class SageSum(_Sage):
    """W_r·x_v + W·Σ x_u."""

    def pool(self, x: Tensor, adjacency: Adjacency) -> Tensor:
        return primitives.weighted_sum(adjacency, x)


@AGGREGATORS.register("sage_max")
class SageMax(_Sage):
    """W_r·x_v + W·max x_u."""

    edge_cost = 1.7

    def pool(self, x: Tensor, adjacency: Adjacency) -> Tensor:
        return primitives.largest(adjacency, x)


@AGGREGATORS.register("gin")
class GIN(nn.Module):
    """MLP(x_v + Σ x_u), with two layers."""

    edge_cost = 1.0

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.first = Linear(in_channels, out_channels)
        self.second = Linear(out_channels, out_channels)

    def forward(self, x: Tensor, adjacency: Adjacency) -> Tensor:
        return self.second(self.first(primitives.weighted_sum(adjacency.with_loops, x)).relu_())


class _Attention(nn.Module):
    """Σ softmax_u(e_vu)·z_u over v's senders and v itself, head by head. Subclasses give the scores e."""

    edge_cost = 4.0
    vectors: tuple[str, ...] = (
        "receiving",
        "sending",
    )  # a, b and w of the formulas: [channels a head, heads]

    def __init__(self, in_channels: int, out_channels: int, heads: int) -> None:
        super().__init__()
        if out_channels % heads:
            raise SaneError(f"A width of {out_channels} cannot be split among {heads} heads. Change either.")
        self.heads = heads
        self.linear = glorot_linear(in_channels, out_channels, bias=False)
        self.bias = nn.Parameter(torch.zeros(out_channels))
        shape = out_channels // heads, heads
        self.attention = nn.ParameterDict({name: nn.init.xavier_uniform_(torch.empty(shape)) for name in self.vectors})

    def scaled(self, vector: str, z: Tensor) -> Tensor:
        """vector ⊙ z."""
        return z * self.attention[vector].view(-1)

    def dotted(self, z: Tensor) -> tuple[Tensor, ...]:
        """vector·z within each head, for every vector."""
        return primitives.head_dots(z, torch.stack(list(self.attention.values())).flatten(1), self.heads)

    def scores(self, z: Tensor, adjacency: Adjacency) -> Tensor:
        raise NotImplementedError

    def forward(self, x: Tensor, adjacency: Adjacency) -> Tensor:
        z, looped = self.linear(x), adjacency.with_loops
        return primitives.attend(looped, self.scores(z, looped), z).add_(self.bias)


@AGGREGATORS.register("gat")
class GAT(_Attention):
    """Attention with e_vu = LeakyReLU(a·z_v + b·z_u)."""

    def scores(self, z: Tensor, adjacency: Adjacency) -> Tensor:
        a, b = self.dotted(z)
        return primitives.additive_scores(adjacency, adjacency.own(a), b)


@AGGREGATORS.register("gat_sym")
class GATSym(_Attention):
    """Attention with gat's e_vu + e_uv."""

    edge_cost = 5.5

    def scores(self, z: Tensor, adjacency: Adjacency) -> Tensor:
        a, b = self.dotted(z)
        forth = primitives.additive_scores(adjacency, adjacency.own(a), b)
        return forth.add_(primitives.additive_scores(adjacency, adjacency.own(b), a))


@AGGREGATORS.register("gat_cos")
class GATCos(_Attention):
    """Attention with e_vu = Σ (a⊙z_v)⊙(b⊙z_u)."""

    edge_cost = 5.0

    def scores(self, z: Tensor, adjacency: Adjacency) -> Tensor:
        both = (self.attention["receiving"] * self.attention["sending"]).view(-1)
        return primitives.dot_scores(adjacency, adjacency.own(z) * both, z, self.heads)


@AGGREGATORS.register("gat_linear")
class GATLinear(_Attention):
    """Attention with e_vu = tanh(a·z_u)."""

    vectors = ("sending",)

    def scores(self, z: Tensor, adjacency: Adjacency) -> Tensor:
        nothing = z.new_zeros(adjacency.receiver_count, self.heads)
        return primitives.additive_scores(adjacency, nothing, primitives.tanh(self.dotted(z)[0]), slope=1)


@AGGREGATORS.register("gat_gen_linear")
class GATGenLinear(_Attention):
    """Attention with e_vu = w·tanh(a⊙z_v + b⊙z_u)."""

    edge_cost = 11.0
    vectors = ("receiving", "sending", "mix")

    def scores(self, z: Tensor, adjacency: Adjacency) -> Tensor:
        receiving, sending = self.scaled("receiving", adjacency.own(z)), self.scaled("sending", z)
        return primitives.tanh_scores(adjacency, receiving, sending, self.attention["mix"].view(1, -1), self.heads)


@AGGREGATORS.register("geniepath")
class GeniePath(nn.Module):
    """An LSTM cell, from a zero state, on tanh(one-head gat)."""

    edge_cost = 4.0

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.breadth = GAT(in_channels, out_channels, heads=1)
        self.input_gate = glorot_linear(out_channels, out_channels)
        self.cell = glorot_linear(out_channels, out_channels)
        self.output_gate = glorot_linear(out_channels, out_channels)

    def forward(self, x: Tensor, adjacency: Adjacency) -> Tensor:
        t = primitives.tanh(self.breadth(x, adjacency))
        gates = self.input_gate(t), self.cell(t), self.output_gate(t)
        return primitives.lstm_cell(*gates, remember=False)[0]


@AGGREGATORS.register("none")
class NoNeighbours(nn.Module):
    """W·x_v: a layer that aggregates nothing."""

    edge_cost = 0.0
    has_self_term = True

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.linear = glorot_linear(in_channels, out_channels)

    def forward(self, x: Tensor, adjacency: Adjacency) -> Tensor:
        return primitives.linear_sum(adjacency.receiver_count, self.linear.bias, x, self.linear.weight)
