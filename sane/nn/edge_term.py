"""How a layer reads the features of edges, whatever its aggregator."""

from torch import Tensor, nn

from sane.graph.primitives import linear, sum_messages
from sane.nn.linear import Linear
from sane.sampling.batch import Hop


class EdgeTerm(nn.Module):
    """Adds W·Σ ReLU(x_u + E·e_uv + b) to an aggregator's output: GINE's sum, over the incoming edges."""

    def __init__(self, edge_channels: int, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.embedding = Linear(edge_channels, in_channels)
        self.linear = Linear(in_channels, out_channels, bias=False)

    def forward(self, x: Tensor, hop: Hop, aggregated: Tensor) -> Tensor:
        assert hop.features is not None
        adjacency = hop.incoming
        messages = (self.embedding(hop.features) + x.index_select(0, adjacency.senders)).relu_()
        return linear(sum_messages(adjacency, messages * adjacency.weights[:, None]), self.linear.weight, aggregated)
