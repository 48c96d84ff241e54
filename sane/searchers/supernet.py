"""A space's supernet, and α: a score for each candidate in each of its slots."""

import random
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from sane.nn.layer import Pick
from sane.nn.network import Candidates, Path
from sane.searchers.records import SlotHistory
from sane.space.choice import Choice
from sane.space.space import Decisions, Range, Space, nearest

_KEPT_SNAPSHOTS = 100


def _as_choice(value: Any) -> Choice:
    """Options are not mixable, so a supernet runs the first of each."""
    if not isinstance(value, dict):
        return Choice(name=value)
    first = {
        key: nearest(option, None) if isinstance(option, list | Range) else option for key, option in value.items()
    }
    return Choice(**first)


class Supernet:
    """The slots are each layer's aggregator, then each layer's skip, then the layer aggregator."""

    def __init__(self, space: Space, settings: Decisions, device: torch.device) -> None:
        # A propagation would replace the aggregators that are to be chosen among.
        mixable = replace(space, domains={**space.domains, "skip": [True], "propagation": ["none"]})
        self.architecture, _ = mixable.closest(settings)
        if self.architecture.width % self.architecture.heads:
            self.architecture, _ = mixable.closest(settings | {"heads": 1})
        self.depth = len(self.architecture.layers)
        aggregators, skips, readouts = map(space.listed, ("aggregator", "skip", "layer_aggregator"))
        self.candidates = Candidates(tuple(map(_as_choice, aggregators)), tuple(map(_as_choice, readouts)))
        self.slots: dict[str, list[Any]] = {
            **{f"layers.{index}.aggregator": aggregators for index in range(self.depth)},
            **{f"layers.{index}.skip": skips for index in range(self.depth)},
            "layer_aggregator": readouts,
        }
        self.alphas = [torch.zeros(len(values), device=device, requires_grad=True) for values in self.slots.values()]
        self._open = torch.tensor(skips, dtype=torch.float32, device=device)
        self._snapshots: dict[int, list[list[float]]] = {}

    def path(self, picks: Sequence[Pick]) -> Path:
        """From one pick a slot. If every skip is shut the last one opens, as in a derived architecture."""
        skips = picks[self.depth : -1]
        gates = [self._open[pick] if isinstance(pick, int) else pick @ self._open.to(pick) for pick in skips]
        if not any(gates):
            gates[-1] = torch.ones_like(gates[-1])
        return Path(picks[: self.depth], torch.stack(gates), picks[-1])

    def mixture(self) -> list[Tensor]:
        return [alpha.softmax(0) for alpha in self.alphas]

    def sample(self, rng: random.Random) -> list[int]:
        return [rng.choices(range(len(weights)), weights.tolist())[0] for weights in self.mixture()]

    def favourite(self) -> list[int]:
        return [int(alpha.argmax()) for alpha in self.alphas]

    def decisions(self, picks: Sequence[int]) -> Decisions:
        return {name: values[pick] for (name, values), pick in zip(self.slots.items(), picks, strict=True)}

    def note(self, epoch: int) -> None:
        self._snapshots[epoch] = [weights.tolist() for weights in self.mixture()]

    def history(self) -> list[SlotHistory]:
        """Thinned to a number of epochs that a plot can show, always ending on the last."""
        epochs = list(self._snapshots)[:: -(len(self._snapshots) // _KEPT_SNAPSHOTS + 1)][::-1]
        numbers = range(1, self.depth + 1)
        titles = [*(f"layer {n}" for n in numbers), *(f"skip {n}" for n in numbers), "layer aggregator"]
        return [
            SlotHistory(
                title,
                [("on" if value else "off") if isinstance(value, bool) else str(_as_choice(value)) for value in values],
                epochs,
                [[round(weight, 4) for weight in self._snapshots[epoch][slot]] for epoch in epochs],
            )
            for slot, (title, values) in enumerate(zip(titles, self.slots.values(), strict=True))
        ]
