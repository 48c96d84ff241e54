"""How a layer reads the features of edges, whatever its aggregator."""

from torch import Tensor, nn

from sane.graph.primitives import linear, rectified_sum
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
        return linear(rectified_sum(hop.incoming, x, self.embedding(hop.features)), self.linear.weight, aggregated)
