"""Activations and normalisations."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sane.graph.primitives import normalise, rectify_and_drop
from sane.space.registry import ACTIVATIONS, NORMS


@dataclass(frozen=True)
class Activation:
    """A torch function, or else a slope for negative values, which runs fused with dropout."""

    function: Callable[[Tensor], Tensor] | None = None
    slope: float = 1.0

    def __call__(
        self, x: Tensor, rate: float = 0.0, seed: int = 0, residual: Tensor | None = None, norm: nn.Module | None = None
    ) -> Tensor:
        """dropout(activation(norm(x))) + residual."""
        slope = self.slope
        if isinstance(norm, BatchNorm):
            x, slope = norm(x, slope), 1.0
        elif norm is not None:
            x = norm(x)
        x = x if self.function is None else self.function(x)
        return rectify_and_drop(x, slope=slope, rate=rate, seed=seed, residual=residual)


def _register(name: str, activation: Activation) -> None:
    ACTIVATIONS.register(name)(lambda: activation)


_register("relu", Activation(slope=0.0))
_register("leaky_relu", Activation(slope=0.01))
_register("identity", Activation())
_register("elu", Activation(F.elu))
_register("gelu", Activation(F.gelu))
_register("tanh", Activation(torch.tanh))
_register("sigmoid", Activation(torch.sigmoid))
_register("softplus", Activation(F.softplus))
_register("relu6", Activation(F.relu6))


@NORMS.register("none")
def no_norm(width: int) -> nn.Module:
    return nn.Identity()


@NORMS.register("layer")
def layer_norm(width: int) -> nn.Module:
    return nn.LayerNorm(width)


@NORMS.register("batch")
class BatchNorm(nn.BatchNorm1d):
    def __init__(self, width: int) -> None:
        super().__init__(width)

    def forward(self, x: Tensor, slope: float = 1.0) -> Tensor:
        """Negative outputs are multiplied by `slope`, in the same pass."""
        if not self.training or x.shape[0] < 2:
            normed = F.batch_norm(x, self.running_mean, self.running_var, self.weight, self.bias)
            return rectify_and_drop(normed, slope=slope)
        return normalise(x, self, self.next_momentum(), slope)

    def next_momentum(self) -> float:
        """A full-batch network is validated after a few steps, long before torch's slow average would catch up."""
        assert self.num_batches_tracked is not None
        return max(1 / int(self.num_batches_tracked.add_(1)), 0.3)
