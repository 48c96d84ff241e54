"""A faster way to train plain batch-normed GIN layers on a collection. It computes what they compute one by one."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from sane.graph.gin_stack import Finish, GinStack
from sane.graph.lanes import LANES
from sane.graph.primitives import has_tuned_products
from sane.nn.aggregators import GIN
from sane.nn.pointwise import BatchNorm
from sane.nn.projection import Seeds
from sane.sampling.batch import Hop


def _is_plain(layer: Any) -> bool:
    aggregation, *others = layer.slot
    extras = aggregation.outgoing, aggregation.own, layer.edges, layer.activation.function
    is_gin = type(aggregation.incoming) is GIN and isinstance(layer.norm, BatchNorm)
    return is_gin and not others and not any(extras) and layer.in_channels == layer.width and layer.width % LANES == 0


class Stacked:
    def __init__(self, layers: list[Any]) -> None:
        plain = layers if all(map(_is_plain, layers)) else []
        self._parts = [(each, each.slot[0].incoming.first, each.slot[0].incoming.second, each.norm) for each in plain]

    def can_run(self, x: Tensor) -> bool:
        is_training = bool(self._parts) and all(layer.training and norm.training for layer, *_, norm in self._parts)
        return is_training and has_tuned_products(x) and x.shape[0] > 1

    def __call__(self, x: Tensor, hop: Hop, seeds: Seeds) -> Sequence[Tensor]:
        """Each layer's output."""
        finishes: list[Finish] = []
        parameters: list[Tensor] = []
        for layer, first, second, norm in self._parts:
            running = norm.running_mean.numpy(), norm.running_var.numpy(), norm.next_momentum(), norm.eps
            finishes.append(Finish(running, layer.activation.slope, layer.dropout, seeds(), layer.residual is not None))
            parameters += first.weight, first.bias, second.weight, second.bias, norm.weight, norm.bias
        return GinStack.run(hop.incoming, finishes, x, *parameters)
