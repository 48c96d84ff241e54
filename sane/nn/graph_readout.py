"""From the states of a batch's nodes to the logits of its graphs."""

from torch import Tensor, nn

from sane.graph.primitives import run_sums
from sane.nn.head import Headed
from sane.nn.linear import Linear
from sane.nn.pointwise import BatchNorm
from sane.sampling.batch import Batch
from sane.space.architecture import Architecture
from sane.space.choice import Choice
from sane.space.registry import READOUTS


class GraphReadout(Headed):
    """ReLU(W·pool(states) + b) for each graph.

    Under a batch norm the pooled row is normalised too: graphs differ by little, beside what all their sums share.
    """

    def __init__(self, choice: Choice, architecture: Architecture, layers: int, out_channels: int) -> None:
        width = architecture.width
        super().__init__(choice, width, layers, out_channels, architecture.normalise_embedding)
        self.pool = architecture.readout.make(READOUTS, self.combine.out_channels)
        self._sums_each_layer = (choice.name, architecture.readout.name) == ("concat", "sum")
        self.norm = BatchNorm(self.pool.out_channels) if architecture.norm.name == "batch" else nn.Identity()
        self.hidden, self.head = Linear(self.pool.out_channels, width), Linear(width, out_channels)

    def embed(self, states: list[Tensor], batch: Batch, gates: Tensor | None) -> Tensor:
        assert batch.members is not None
        if self._sums_each_layer and gates is None:  # without copying the states side by side
            pooled = run_sums(batch.members, states)
        else:
            pooled = self.pool(batch.members, self.combined(states, batch.members.sender_count, gates))
        return self.normalised(self.hidden(self.norm(pooled)).relu_())

    def forward(self, states: list[Tensor], batch: Batch, gates: Tensor | None) -> Tensor:
        return self.logits(self.embed(states, batch, gates))
