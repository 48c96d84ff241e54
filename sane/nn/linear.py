"""Linear layers on the fast dense product."""

from torch import Tensor, nn

from sane.graph.primitives import linear


class Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)


def glorot_linear(in_channels: int, out_channels: int, bias: bool = True) -> Linear:
    layer = Linear(in_channels, out_channels, bias)
    nn.init.xavier_uniform_(layer.weight)
    if bias:
        nn.init.zeros_(layer.bias)
    return layer
