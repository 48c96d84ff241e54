"""From a batch's features to the first layer's input."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from sane.graph.layout import Layout
from sane.graph.primitives import linear, rectify_and_drop, weighted_sum
from sane.graph.typed_primitives import Groups, grouped_linear
from sane.nn.linear import glorot_linear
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

    def __init__(self, architecture: Architecture, in_channels: int, out_channels: int, copies: int = 0) -> None:
        super().__init__()
        self.copies = copies or architecture.propagation.make(PROPAGATIONS).copies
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


class PathFusion(Projection):
    """SeHGNN's: a two-layer MLP for each meta-path, then x + γ·attention(x) across a node's paths, side by side."""

    passes = 6

    def __init__(self, architecture: Architecture, layout: Layout) -> None:
        settings, width = architecture.propagation.make(PROPAGATIONS), architecture.width
        labels = any(choice.name == "labels" for choice in architecture.inputs)
        paths = sum(map(len, settings.meta_paths(layout.relations, labels=labels)))
        super().__init__(architecture, settings.components, width, paths)
        self.second = nn.Parameter(torch.randn(paths, width, width) / math.sqrt(width))
        self.norms = nn.ModuleList(nn.LayerNorm(paths * width) for _ in range(2))
        self.query, self.key = (glorot_linear(width, math.ceil(width / 4)) for _ in range(2))
        self.value = glorot_linear(width, width)
        self.gamma = nn.Parameter(torch.zeros(()))
        self.further_products = paths * width * (5 * width // 2 + 12 * paths)

    def _finished(self, index: int, x: Tensor, seeds: Seeds) -> Tensor:
        normed = self.norms[index](x.view(-1, len(self.bias)))
        return self.activation(normed, *((self.dropout, seeds()) if self.training else ())).view(x.shape)

    def forward(self, batch: Batch, seeds: Seeds) -> Tensor:
        count, paths = len(batch.numbers), self.copies
        groups = Groups.of(np.tile(np.arange(paths), count), paths)
        x = self._drop(batch.numbers, self.input_dropout, seeds).reshape(count * paths, -1)
        first = self.weight.unflatten(1, (paths, -1)).transpose(0, 1), self.bias.view(paths, -1)
        x = self._finished(0, grouped_linear(groups, x, *first), seeds)
        x = self._finished(1, grouped_linear(groups, x, self.second), seeds)
        queries, keys, values = (each(x).view(count, paths, -1) for each in (self.query, self.key, self.value))
        shares = (queries @ keys.mT / math.sqrt(keys.shape[2])).softmax(2)
        return x.view(count, -1).addcmul((shares @ values).flatten(1), self.gamma)


def projection_for(architecture: Architecture, in_channels: int, out_channels: int, layout: Layout) -> Projection:
    is_fused = architecture.propagation.name == "sehgnn"
    return PathFusion(architecture, layout) if is_fused else Projection(architecture, in_channels, out_channels)
