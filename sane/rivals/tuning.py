"""Tuning a baseline on validation, a setting at a time, for as long as its counted allowance lasts."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from sane.tasks.held_out import HeldOut
from sane.tasks.scorers import Scorer, ranking_cost

Settings = dict[str, Any]
Model = Callable[[Settings], Scorer]  # takes the scoring settings


class Knob(NamedTuple):
    """A setting's values, in an order in which neighbours behave alike."""

    values: Sequence[Any]
    start: Any


class Rival(ABC):
    """Both sets of knobs list the most telling first. Costs are rough one-core seconds, from counted sizes."""

    effort: ClassVar[str | None] = None  # the training knob that is turned down where the allowance is short
    fewest_fits: ClassVar[float] = 1.3  # that the allowance must hold before the effort is left as it is

    def training_knobs(self) -> dict[str, Knob]:
        return {}

    def scoring_knobs(self) -> dict[str, Knob]:
        """Those that need no new fit."""
        return {}

    def fit_cost(self, settings: Settings) -> float:
        return 0.0

    def tuning_memory(self, settings: Settings) -> float:
        """Bytes, where the settings can make that far more than the graph's."""
        return 0.0

    def score_cost(self, settings: Settings) -> float:
        """Of scoring one source, beyond what dot products of the setting `width` would take."""
        return 0.0

    @abstractmethod
    def fit(self, settings: Settings, random: np.random.Generator) -> Model: ...


@dataclass(frozen=True, eq=False)
class Tuned:
    scorer: Scorer
    merit: float  # on the validation pairs
    settings: Settings
    trials: int  # how many settings were judged
    cost: float  # counted seconds


def judging_cost(rival: Rival, settings: Settings, judge: HeldOut) -> float:
    sources, candidates = len(judge.sources), judge.wanted.shape[1]
    return ranking_cost(sources, candidates, settings.get("width", 0)) + sources * rival.score_cost(settings)


def first_settings(rival: Rival, allowance: float, memory: float = math.inf) -> Settings:
    knobs = rival.training_knobs() | rival.scoring_knobs()
    settings = {name: knob.start for name, knob in knobs.items()}
    if rival.effort is not None:
        values, start = knobs[rival.effort]
        for value in reversed(values[: values.index(start) + 1]):
            settings[rival.effort] = value
            if rival.fewest_fits * rival.fit_cost(settings) <= allowance and rival.tuning_memory(settings) <= memory:
                break
        if "learning_rate" in knobs and value <= start / 2:  # half as many steps do far better twice as long
            settings["learning_rate"] *= 2
    return settings


def tune(
    rival: Rival, judge: HeldOut, seed: int, allowance: float, seconds: float = math.inf, memory: float = math.inf
) -> Tuned:
    """Turns each knob either way while that helps, and goes round again until none does.

    The first settings are always fitted. Others are skipped if they would pass the allowance, deadline or memory.
    """
    deadline, training = time.monotonic() + seconds, rival.training_knobs()
    best = first_settings(rival, min(allowance, seconds), memory)
    model = rival.fit(best, np.random.default_rng(seed))
    merit, tried = judge.measure(model(best)), [best]
    spent = rival.fit_cost(best) + judging_cost(rival, best, judge)

    def improves(name: str, value: Any) -> bool:
        nonlocal best, model, merit, spent
        settings = best | {name: value}
        cost = (name in training) * rival.fit_cost(settings) + judging_cost(rival, settings, judge)
        is_too_dear = spent + cost > allowance or time.monotonic() + cost > deadline
        if settings in tried or is_too_dear or rival.tuning_memory(settings) > memory:
            return False
        spent += cost
        tried.append(settings)
        fitted = rival.fit(settings, np.random.default_rng(seed)) if name in training else model
        if (found := judge.measure(fitted(settings))) > merit:
            best, model, merit = settings, fitted, found
        return best is settings

    before = None
    while before is not best:
        before = best
        for name, (values, _) in (rival.scoring_knobs() | training).items():
            for direction in (1, -1):
                place = values.index(best[name]) + direction
                while 0 <= place < len(values) and improves(name, values[place]):
                    place += direction
    return Tuned(model(best), merit, best, len(tried), spent)
