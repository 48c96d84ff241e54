"""What every readout begins and ends with."""

import torch.nn.functional as F
from torch import Tensor, nn

from sane.nn.linear import Linear
from sane.space.choice import Choice
from sane.space.registry import LAYER_AGGREGATORS


class Headed(nn.Module):
    """A layer aggregator and the linear head that follows it."""

    def __init__(self, choice: Choice, width: int, layers: int, out_channels: int, normalises: bool) -> None:
        super().__init__()
        self.combine = choice.make(LAYER_AGGREGATORS, width, layers)
        self.head = Linear(self.combine.out_channels, out_channels)
        self.layers, self.normalises = layers, normalises

    def combined(self, states: list[Tensor], rows: int, gates: Tensor | None) -> Tensor:
        """Of each state, only the first `rows` rows are read."""
        return self.combine([state if len(state) == rows else state[:rows] for state in states], gates)

    def normalised(self, embedding: Tensor) -> Tensor:
        return F.normalize(embedding) if self.normalises else embedding

    def logits(self, embedding: Tensor) -> Tensor:
        # The entries of a unit vector are so small that the head would take long to grow confident.
        return self.head(embedding * embedding.shape[1] ** 0.5 if self.normalises else embedding)
