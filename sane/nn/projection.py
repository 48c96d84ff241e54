"""From a batch's features to the first layer's input."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from sane.graph.layout import Layout
from sane.graph.primitives import linear, rectify_and_drop, weighted_sum
from sane.sampling.batch import FARTHEST, Batch, subgraph_head
from sane.space.architecture import Architecture
from sane.space.registry import ACTIVATIONS, PROPAGATIONS

Seeds = Callable[[], int]  # a fresh seed for each dropout mask


class Projection(nn.Module):
    """The linear map from the features, which stay sparse where they are, between two dropouts.

    SIGN's copies of the features each have `width` columns of their own, and an activation. Within shaDow's
    subgraphs, an embedding of the distance to the target is added. Without layers it gives the logits.
    """

    further_products, passes = 0, 1  # for a row, beyond the linear map; and how often its result is gone over

    def __init__(self, architecture: Architecture, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.copies = architecture.propagation.make(PROPAGATIONS).copies
        width = architecture.width if architecture.layers else out_channels
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(in_channels, self.copies * width)))
        self.bias = nn.Parameter(torch.zeros(self.copies * width))
        self.distances = nn.Parameter(torch.zeros(FARTHEST + 1, width)) if subgraph_head(architecture.sampler) else None
        self.activation = architecture.activation.make(ACTIVATIONS)
        self.input_dropout = architecture.input_dropout
        self.dropout = architecture.dropout if architecture.layers else 0.0

    def _drop(self, x: Tensor, rate: float, seeds: Seeds) -> Tensor:
        return rectify_and_drop(x, rate=rate, seed=seeds()) if self.training and rate else x

    def _of_copies(self, numbers: Tensor) -> Tensor:
        blocks = numbers.chunk(self.copies, dim=1), self.weight.T.chunk(self.copies), self.bias.chunk(self.copies)
        return self.activation(torch.cat([linear(*block) for block in zip(*blocks, strict=True)], dim=1))

    def _of_features(self, numbers: Tensor, batch: Batch, seeds: Seeds) -> Tensor:
        if (indicators := batch.indicators) is None:
            return linear(numbers, self.weight.T, self.bias)
        if self.training and self.input_dropout:
            indicators = indicators.reweighted(self._drop(indicators.weights, self.input_dropout, seeds))
        if dense := numbers.shape[1]:
            of_numbers, of_indicators = self.weight.split([dense, indicators.sender_count])
            return linear(numbers, of_numbers.T, weighted_sum(indicators, of_indicators).add_(self.bias))
        return weighted_sum(indicators, self.weight).add_(self.bias)

    def forward(self, batch: Batch, seeds: Seeds) -> Tensor:
        numbers = self._drop(batch.numbers, self.input_dropout, seeds)
        out = self._of_copies(numbers) if self.copies > 1 else self._of_features(numbers, batch, seeds)
        if self.distances is not None:
            assert batch.distances is not None
            out = out + self.distances.index_select(0, batch.distances)
        return self._drop(out, self.dropout, seeds)


def projection_for(architecture: Architecture, in_channels: int, out_channels: int, layout: Layout) -> Projection:
    return Projection(architecture, in_channels, out_channels)
