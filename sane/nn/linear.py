"""Linear layers on the fast dense product."""

import torch.nn.functional as F
from torch import Tensor, nn

from sane.graph.lanes import LANES
from sane.graph.primitives import linear


class Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)

    def added_to(self, start: Tensor, x: Tensor) -> Tensor:
        """start + self(x) in one pass, for a layer without a bias."""
        return linear(x, self.weight, start)


def linear_of_blocks(blocks: list[Tensor], weight: Tensor, bias: Tensor) -> Tensor:
    """A linear layer on the concatenation of equally wide blocks."""
    # Padded once here, so that no product has to pad its own start.
    spare = -len(bias) % LANES
    out = F.pad(bias, (0, spare))
    for block, columns in zip(blocks, F.pad(weight, (0, 0, 0, spare)).chunk(len(blocks), dim=1), strict=True):
        out = linear(block, columns, out)
    return out[:, : len(bias)]


def glorot_linear(in_channels: int, out_channels: int, bias: bool = True) -> Linear:
    layer = Linear(in_channels, out_channels, bias)
    nn.init.xavier_uniform_(layer.weight)
    if bias:
        nn.init.zeros_(layer.bias)
    return layer
