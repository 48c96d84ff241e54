"""The layer aggregators: each combines a node's states from several layers into `out_channels` numbers.

A supernet passes `gates`, one number from 0 to 1 a layer. Gates of 0 and 1 give exactly what leaving those
layers out would give.
"""

from functools import reduce

import torch
from torch import Tensor, nn

from sane.graph.primitives import linear_sum, lstm_cell
from sane.nn.linear import Linear
from sane.space.registry import LAYER_AGGREGATORS


def _gated(states: list[Tensor], gates: Tensor | None) -> list[Tensor]:
    return states if gates is None else [state * gate for state, gate in zip(states, gates, strict=True)]


def _attended(states: list[Tensor], scores: list[Tensor], gates: Tensor | None) -> Tensor:
    logits = torch.cat(scores, dim=1)
    if gates is not None:
        logits = logits + gates.clamp_min(torch.finfo(gates.dtype).tiny).log()
    weights = logits.softmax(dim=1).split(1, dim=1)
    return reduce(torch.add, [state * weight for state, weight in zip(states, weights, strict=True)])


@LAYER_AGGREGATORS.register("concat")
class Concat(nn.Module):
    def __init__(self, width: int, layers: int) -> None:
        super().__init__()
        self.out_channels = width * layers

    def forward(self, states: list[Tensor], gates: Tensor | None) -> Tensor:
        states = _gated(states, gates)
        return states[0] if len(states) == 1 else torch.cat(states, dim=1)


class _SameWidth(nn.Module):
    def __init__(self, width: int, layers: int) -> None:
        super().__init__()
        self.out_channels = width


@LAYER_AGGREGATORS.register("sum")
class Sum(_SameWidth):
    def forward(self, states: list[Tensor], gates: Tensor | None) -> Tensor:
        return reduce(torch.add, _gated(states, gates))


@LAYER_AGGREGATORS.register("mean")
class Mean(Sum):
    def forward(self, states: list[Tensor], gates: Tensor | None) -> Tensor:
        return super().forward(states, gates) / (len(states) if gates is None else gates.sum())


@LAYER_AGGREGATORS.register("max")
class Max(_SameWidth):
    def forward(self, states: list[Tensor], gates: Tensor | None) -> Tensor:
        if gates is not None:
            # A closed gate must never win, which fading to zero would allow among negative states.
            floor = reduce(torch.minimum, [state.detach() for state in states])
            states = [floor.lerp(state, gate) for state, gate in zip(states, gates, strict=True)]
        return torch.stack(states).amax(dim=0)


@LAYER_AGGREGATORS.register("attention")
class Attention(_SameWidth):
    """A mean weighted, node by node, by the softmax of a linear score of each state."""

    def __init__(self, width: int, layers: int) -> None:
        super().__init__(width, layers)
        self.score = Linear(width, 1, bias=False)

    def forward(self, states: list[Tensor], gates: Tensor | None) -> Tensor:
        return _attended(states, [self.score(state) for state in states], gates)


class _Reader(nn.Module):
    """One direction of an LSTM, scoring each step. A closed gate passes the memory through unchanged."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.from_input = Linear(width, 4 * width)
        self.from_hidden = Linear(width, 4 * width, bias=False)
        self.score = Linear(width, 1, bias=False)

    def forward(self, states: list[Tensor], gates: Tensor | None) -> list[Tensor]:
        # A product for each gate keeps every gate contiguous. The order is that of torch's LSTM.
        weights, biases = self.from_input.weight.chunk(4), self.from_input.bias.chunk(4)
        recurrent = self.from_hidden.weight.chunk(4)

        def drive(gate: int, step: int) -> Tensor:
            past = (hidden, recurrent[gate]) if step else ()
            return linear_sum(len(states[step]), biases[gate], states[step], weights[gate], *past)

        hidden = cell = states[0].new_zeros(())
        scores = []
        for step in range(len(states)):
            carried = drive(1, step).sigmoid() * cell if step else None
            new_hidden, new_cell = lstm_cell(drive(0, step), drive(2, step), drive(3, step), carried)
            assert new_cell is not None
            if gates is None:
                hidden, cell = new_hidden, new_cell
            else:
                hidden, cell = hidden.lerp(new_hidden, gates[step]), cell.lerp(new_cell, gates[step])
            scores.append(self.score(new_hidden))
        return scores


@LAYER_AGGREGATORS.register("lstm")
class LSTM(_SameWidth):
    """A mean weighted by scores from a bidirectional LSTM over the layers, as wide as the states."""

    def __init__(self, width: int, layers: int) -> None:
        super().__init__(width, layers)
        self.upward, self.downward = _Reader(width), _Reader(width)

    def forward(self, states: list[Tensor], gates: Tensor | None) -> Tensor:
        if len(states) == 1:
            return states[0]
        upward = self.upward(states, gates)
        downward = self.downward(states[::-1], None if gates is None else gates.flip(0))[::-1]
        return _attended(states, [up + down for up, down in zip(upward, downward, strict=True)], gates)
