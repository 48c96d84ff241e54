"""The arithmetic of a comparison: curves averaged over seeds, and which differences are more than noise."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from sane.report.verdict import Gap
from sane.space.architecture import Architecture
from sane.tasks.metrics import sign_of

_COLUMNS = {"": "mean", "_std": "std"}


@dataclass(frozen=True)
class Heat:
    """One search. The lists have a value for each model that led it on validation."""

    entry: str
    seed: int
    seconds: list[float]
    validation: list[float]
    test: list[float | None]
    trials: int
    winner: Architecture


@dataclass(frozen=True)
class Band:
    """A step curve over seeds. It begins once every seed has a model."""

    seconds: np.ndarray
    mean: np.ndarray
    error: np.ndarray  # standard error; 0 with one seed


def band_of(heats: list[Heat], split: str, until: float) -> Band:
    first = max(heat.seconds[0] for heat in heats)
    seconds = np.unique([until, *(each for heat in heats for each in heat.seconds)]).clip(first)
    values = np.array(
        [np.take(getattr(heat, split), np.searchsorted(heat.seconds, seconds, "right") - 1) for heat in heats]
    )
    spread = values.std(0, ddof=1) if len(heats) > 1 else np.zeros(len(seconds))
    return Band(seconds, values.mean(0), spread / math.sqrt(len(heats)))


@dataclass(frozen=True)
class Standings:
    heats: list[Heat]
    metric: str
    budget: float
    leader: str  # on validation
    scores: dict[str, Any]  # by entry, in the form of a run's baselines, with the leader as the winner

    @property
    def split(self) -> str:
        """The one whose scores are shown."""
        return "validation" if self.scores[self.leader]["test"] is None else "test"

    @property
    def _sign(self) -> int:
        return sign_of(self.metric)

    @cached_property
    def by_entry(self) -> dict[str, list[Heat]]:
        return {name: [heat for heat in self.heats if heat.entry == name] for name in self.scores}

    def bands(self, split: str) -> dict[str, Band]:
        return {name: band_of(heats, split, self.budget) for name, heats in self.by_entry.items()}

    def seconds_to_match(self, name: str) -> float | None:
        """When its mean validation curve came within one standard error of where the best other entry's ended."""
        others = self.bands("validation")
        own = others.pop(name)
        if not others:
            return None
        rival = max(others.values(), key=lambda band: self._sign * band.mean[-1])
        reached = own.seconds[self._sign * (own.mean - rival.mean[-1]) >= -rival.error[-1] - 1e-12]
        return float(reached[0]) if len(reached) else None

    def gap(self, name: str) -> Gap:
        """Its lead over the leader, with an error that comes from the nodes and from the trainings."""
        own, best = self.scores[name][self.split], self.scores[self.leader][self.split]
        trainings = sum(each["std"] ** 2 / len(each["scores"]) for each in (own, best)) * (name != self.leader)
        return Gap(self._sign * (own["mean"] - best["mean"]), math.sqrt(own["gap_error"] ** 2 + trainings), own["mean"])

    def winners(self) -> dict[str, Architecture]:
        return {
            name: max(heats, key=lambda heat: self._sign * heat.validation[-1]).winner
            for name, heats in self.by_entry.items()
        }

    def summary(self) -> list[dict[str, Any]]:
        def row(name: str) -> dict[str, Any]:
            splits = {split: self.scores[name][split] or {} for split in ("validation", "test")}
            gap = self.gap(name)
            return {
                "searcher": name,
                **{split + end: each.get(key) for split, each in splits.items() for end, key in _COLUMNS.items()},
                "gap": gap.lead,
                "gap_error": gap.error,
                "standing": "leader" if name == self.leader else gap.standing,
                "seconds_to_match": self.seconds_to_match(name),
                "trials": float(np.mean([heat.trials for heat in self.by_entry[name]])),
            }

        return [row(name) for name in self.scores]

    def summary_table(self) -> pd.DataFrame:
        return pd.DataFrame(self.summary())

    def curve_table(self) -> pd.DataFrame:
        rows = [
            (heat.entry, heat.seed, *point)
            for heats in self.by_entry.values()
            for heat in heats
            for point in zip(heat.seconds, heat.validation, heat.test, strict=True)
        ]
        return pd.DataFrame(rows, columns=["searcher", "seed", "seconds", "validation", "test"])


def against_leader(row: dict[str, Any], metric: str) -> str:
    """A row of the summary in a few words."""
    if row["standing"] == "leader":
        return "leads on validation"
    return Gap(row["gap"], row["gap_error"], row["validation"]).format(metric) + " noise" * (row["standing"] == "noise")
