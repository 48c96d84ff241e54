"""The node aggregators. Each maps x [senders, in_channels] and an adjacency to [receivers, out_channels].

In the formulas v receives, u sends, and z = W·x. Three attributes are read if present:
`edge_cost`, the work for an edge in weighted sums, which sizes a search's plan; `has_self_term`, true where x_v
already has weights of its own, so that `separate_self` has nothing to add; and `reads_neighbours`, false where
the layer needs no hop, and so may be given None for an adjacency.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sane.errors import SaneError
from sane.graph import primitives
from sane.graph.adjacency import Adjacency
from sane.graph.lanes import HEAD_COUNTS
from sane.nn.linear import Linear, glorot_linear
from sane.space.registry import AGGREGATORS


class Staged(nn.Module):
    """An aggregator in two stages, so that inference in chunks of receivers does each sender's work only once."""

    is_lean = True  # `receive` reads only its edges' rows, and builds no vector for each edge

    def send(self, x: Tensor) -> tuple[Tensor, ...]:
        """Matrices with a row for each row of x, which depends on that row alone."""
        return (x,)

    def receive(self, adjacency: Adjacency, *sent: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, x: Tensor, adjacency: Adjacency) -> Tensor:
        return self.receive(adjacency, *self.send(x))


def head_width(width: int, heads: int) -> int:
    if width % heads:
        raise SaneError(f"A width of {width} cannot be split among {heads} heads. Change either.")
    return width // heads


@AGGREGATORS.register("gcn")
class GCN(Staged):
    """Σ Â_vu·z_u, with Â = D^-½·(A + I)·D^-½."""

    edge_cost = 1.0

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.linear = glorot_linear(in_channels, out_channels)

    def receive(self, adjacency: Adjacency, *sent: Tensor) -> Tensor:
        return self.linear(primitives.weighted_sum(adjacency.with_loops.symmetrically_normalised, *sent))


class _Sage(Staged):
    edge_cost = 1.0
    has_self_term = True

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.neighbours = Linear(in_channels, out_channels)
        self.own = Linear(in_channels, out_channels, bias=False)

    def pool(self, x: Tensor, adjacency: Adjacency) -> Tensor:
        raise NotImplementedError

    def receive(self, adjacency: Adjacency, *sent: Tensor) -> Tensor:
        (x,) = sent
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
class GIN(Staged):
    """MLP(x_v + Σ x_u), with two layers."""

    edge_cost = 1.0

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.first = Linear(in_channels, out_channels)
        self.second = Linear(out_channels, out_channels)

    def receive(self, adjacency: Adjacency, *sent: Tensor) -> Tensor:
        return primitives.gin(adjacency, sent[0], self.first, self.second)


class _Attention(Staged):
    """Σ softmax_u(e_vu)·z_u over v's senders and v itself, head by head. Subclasses give the scores e."""

    edge_cost = 4.0
    vectors: tuple[str, ...] = ("receiving", "sending")  # a, b and w of the formulas: [channels a head, heads]

    def __init__(
        self, in_channels: int, out_channels: int, heads: int, pool: Callable[..., Tensor] = primitives.attend
    ) -> None:
        super().__init__()
        self.shape, self.pool = (head_width(out_channels, heads), heads), pool
        # Idle heads of zeros make up a count that the kernels take.
        self.heads = min((count for count in HEAD_COUNTS if count >= heads), default=heads)
        self.edge_cost *= self.heads / heads
        self.is_lean &= self.heads in HEAD_COUNTS
        self.linear = glorot_linear(in_channels, out_channels, bias=False)
        self.bias = nn.Parameter(torch.zeros(out_channels))
        self.attention = nn.ParameterDict(
            {name: nn.init.xavier_uniform_(torch.empty(self.shape)) for name in self.vectors}
        )

    def _with_idle_heads(self, x: Tensor) -> Tensor:
        idle = self.heads - self.shape[1]
        return F.pad(x.unflatten(-1, self.shape), (0, idle)).flatten(-2) if idle else x

    def vector(self, name: str) -> Tensor:
        return self._with_idle_heads(self.attention[name].view(-1))

    def dotted(self, z: Tensor) -> tuple[Tensor, ...]:
        """vector·z within each head, for every vector."""
        vectors = torch.stack(list(self.attention.values())).flatten(1)
        return primitives.head_dots(z, self._with_idle_heads(vectors), self.heads)

    def keys(self, z: Tensor) -> tuple[Tensor, ...]:
        """What the scores need of each node besides z."""
        return ()

    def scores(self, adjacency: Adjacency, z: Tensor, *keys: Tensor) -> Tensor:
        raise NotImplementedError

    def send(self, x: Tensor) -> tuple[Tensor, ...]:
        z = self._with_idle_heads(self.linear(x))
        return z, *self.keys(z)

    def receive(self, adjacency: Adjacency, *sent: Tensor) -> Tensor:
        looped = adjacency.with_loops
        out = self.pool(looped, self.scores(looped, *sent), sent[0])
        if self.heads > self.shape[1]:
            out = out.unflatten(1, (-1, self.heads))[..., : self.shape[1]].flatten(1)
        return out.add_(self.bias)


@AGGREGATORS.register("gat")
class GAT(_Attention):
    """Attention with e_vu = LeakyReLU(a·z_v + b·z_u)."""

    def keys(self, z: Tensor) -> tuple[Tensor, ...]:
        return self.dotted(z)

    def scores(self, adjacency: Adjacency, z: Tensor, *keys: Tensor) -> Tensor:
        a, b = keys
        return primitives.additive_scores(adjacency, adjacency.own(a), b)


@AGGREGATORS.register("gat_sym")
class GATSym(GAT):
    """Attention with gat's e_vu + e_uv."""

    edge_cost = 5.5

    def scores(self, adjacency: Adjacency, z: Tensor, *keys: Tensor) -> Tensor:
        return super().scores(adjacency, z, *keys).add_(super().scores(adjacency, z, *reversed(keys)))


@AGGREGATORS.register("gat_cos")
class GATCos(_Attention):
    """Attention with e_vu = Σ (a⊙z_v)⊙(b⊙z_u)."""

    edge_cost = 5.0

    def scores(self, adjacency: Adjacency, z: Tensor, *keys: Tensor) -> Tensor:
        both = self.vector("receiving") * self.vector("sending")
        return primitives.dot_scores(adjacency, adjacency.own(z) * both, z, self.heads)


@AGGREGATORS.register("gat_linear")
class GATLinear(_Attention):
    """Attention with e_vu = tanh(a·z_u)."""

    vectors = ("sending",)

    def keys(self, z: Tensor) -> tuple[Tensor, ...]:
        return (primitives.tanh(self.dotted(z)[0]),)

    def scores(self, adjacency: Adjacency, z: Tensor, *keys: Tensor) -> Tensor:
        nothing = z.new_zeros(adjacency.receiver_count, self.heads)
        return primitives.additive_scores(adjacency, nothing, keys[0], slope=1)


@AGGREGATORS.register("gat_gen_linear")
class GATGenLinear(_Attention):
    """Attention with e_vu = w·tanh(a⊙z_v + b⊙z_u)."""

    edge_cost = 11.0
    vectors = ("receiving", "sending", "mix")
    is_lean = False  # sending b⊙z as well as z would double the memory of inference

    def scores(self, adjacency: Adjacency, z: Tensor, *keys: Tensor) -> Tensor:
        receiving, sending = adjacency.own(z) * self.vector("receiving"), z * self.vector("sending")
        return primitives.tanh_scores(adjacency, receiving, sending, self.vector("mix")[None], self.heads)


@AGGREGATORS.register("geniepath")
class GeniePath(Staged):
    """An LSTM cell, from a zero state, on tanh(one-head gat)."""

    edge_cost = 4.0

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.breadth = GAT(in_channels, out_channels, heads=1)
        self.input_gate = glorot_linear(out_channels, out_channels)
        self.cell = glorot_linear(out_channels, out_channels)
        self.output_gate = glorot_linear(out_channels, out_channels)

    def send(self, x: Tensor) -> tuple[Tensor, ...]:
        return self.breadth.send(x)

    def receive(self, adjacency: Adjacency, *sent: Tensor) -> Tensor:
        t = primitives.tanh(self.breadth.receive(adjacency, *sent))
        gates = self.input_gate(t), self.cell(t), self.output_gate(t)
        return primitives.lstm_cell(*gates, remember=False)[0]


@AGGREGATORS.register("none")
class NoNeighbours(nn.Module):
    """W·x_v: a layer that aggregates nothing."""

    edge_cost = 0.0
    reads_neighbours = False
    has_self_term = True

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.linear = glorot_linear(in_channels, out_channels)

    def forward(self, x: Tensor, adjacency: Adjacency | None) -> Tensor:
        rows = len(x) if adjacency is None else adjacency.receiver_count
        return primitives.linear_sum(rows, self.linear.bias, x, self.linear.weight)
