"""A space's supernet, and α: a score for each candidate in each of its slots."""

import random
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sane.nn.layer import Pick, Reading
from sane.nn.network import Candidates, Path
from sane.searchers.records import SlotHistory
from sane.space.choice import Choice
from sane.space.space import TAKEN_OR_LEFT, Decisions, Range, Space, nearest

_KEPT_SNAPSHOTS = 100
_HEAD_START = 1.0  # of taking a relation over leaving it, in α


def _as_choice(value: Any) -> Choice:
    """Options are not mixable, so a supernet runs the first of each."""
    if not isinstance(value, dict):
        return Choice(name=value)
    first = {
        key: nearest(option, None) if isinstance(option, list | Range) else option for key, option in value.items()
    }
    return Choice(**first)


class Supernet:
    """The slots are each layer's aggregator, then each layer's skip, then each layer's families of relations
    where the space searches those, then the layer aggregator.
    """

    def __init__(self, space: Space, settings: Decisions, device: torch.device) -> None:
        # A propagation or a heterogeneity would replace the aggregators that are to be chosen among.
        mixable = space.listing({"skip": [True], "propagation": ["none"], "heterogeneity": ["blind"]})
        self.architecture, _ = mixable.closest(settings)
        if self.architecture.width % self.architecture.heads:
            self.architecture, _ = mixable.closest(settings | {"heads": 1})
        self.depth = len(self.architecture.layers)
        written = self.architecture.to_dict()
        self._families = space.family_names if space.searches_relations(written) else []
        if self._families:  # any list gives its batches types, and each path brings its own
            self.architecture = self.architecture.replace(
                layers=[each | {"relations": []} for each in written["layers"]]
            )
            self._family_of = [self._families.index(name) for name in space.families.values()]
        links = [(index, name) for index in range(self.depth) for name in self._families]
        self.links = range(2 * self.depth, 2 * self.depth + len(links))  # the slots of the relations
        aggregators, skips, readouts = map(space.listed, ("aggregator", "skip", "layer_aggregator"))
        self.candidates = Candidates(tuple(map(_as_choice, aggregators)), tuple(map(_as_choice, readouts)))
        self.slots: dict[str, list[Any]] = {
            **{f"layers.{index}.aggregator": aggregators for index in range(self.depth)},
            **{f"layers.{index}.skip": skips for index in range(self.depth)},
            **{f"layers.{index}.relations.{name}": TAKEN_OR_LEFT for index, name in links},
            "layer_aggregator": readouts,
        }
        self.alphas = [torch.zeros(len(values), device=device, requires_grad=True) for values in self.slots.values()]
        for slot in self.links:
            self.alphas[slot].data[0] = _HEAD_START
        self._open = torch.tensor(skips, dtype=torch.float32, device=device)
        self._snapshots: dict[int, list[list[float]]] = {}

    def path(self, picks: Sequence[Pick]) -> Path:
        """From one pick a slot. If every skip is shut the last one opens, as in a derived architecture."""
        skips = picks[self.depth : 2 * self.depth]
        gates = [self._open[pick] if isinstance(pick, int) else pick @ self._open.to(pick) for pick in skips]
        if not any(gates):
            gates[-1] = torch.ones_like(gates[-1])
        layers: list[Any] = list(picks[: self.depth])
        if count := len(self._families):
            starts = self.links[::count]
            layers = [self._reading(pick, picks[at : at + count]) for pick, at in zip(layers, starts, strict=True)]
        return Path(layers, torch.stack(gates), picks[-1])

    def _reading(self, aggregator: Pick, links: Sequence[Pick]) -> Reading:
        """A link that is left is not run at all, whatever the gradient that is wanted of it."""
        taken = torch.stack([self._open.new_tensor(pick == 0) if isinstance(pick, int) else pick[0] for pick in links])
        gates = taken[self._family_of]
        return Reading(aggregator, np.array((gates > 0).tolist()), gates if gates.requires_grad else None)

    def mixture(self) -> list[Tensor]:
        return [alpha.softmax(0) for alpha in self.alphas]

    def sample(self, rng: random.Random) -> list[int]:
        return [rng.choices(range(len(weights)), weights.tolist())[0] for weights in self.mixture()]

    def favourite(self) -> list[int]:
        return [int(alpha.argmax()) for alpha in self.alphas]

    def decisions(self, picks: Sequence[int]) -> Decisions:
        chosen = {name: values[pick] for (name, values), pick in zip(self.slots.items(), picks, strict=True)}
        return chosen | ({"relations": "some"} if self.links else {})

    def note(self, epoch: int) -> None:
        self._snapshots[epoch] = [weights.tolist() for weights in self.mixture()]

    def history(self) -> list[SlotHistory]:
        """Thinned to a number of epochs that a plot can show, always ending on the last."""
        epochs = list(self._snapshots)[:: -(len(self._snapshots) // _KEPT_SNAPSHOTS + 1)][::-1]
        numbers = range(1, self.depth + 1)
        titles = [*(f"layer {n}" for n in numbers), *(f"skip {n}" for n in numbers)]
        titles += [*(f"{name} in layer {n}" for n in numbers for name in self._families), "layer aggregator"]
        return [
            SlotHistory(
                title,
                [("on" if value else "off") if isinstance(value, bool) else str(_as_choice(value)) for value in values],
                epochs,
                [[round(weight, 4) for weight in self._snapshots[epoch][slot]] for epoch in epochs],
            )
            for slot, (title, values) in enumerate(zip(titles, self.slots.values(), strict=True))
        ]
