"""Successive halving: train many candidates a little, and the best third of them three times as long."""

import math

from sane.features.member import is_portable
from sane.searchers.lab import Limits
from sane.searchers.records import Trial
from sane.searchers.search import MAX_EPOCHS, Search
from sane.space.architecture import Architecture

_SHORTEST_HEAT = 30
_KEEP = 3
FINALISTS = 2


def first_heat(search: Search) -> int:
    """A quarter of the epochs that the best trial needed says a good deal about the rest."""
    best = search.ranked()[:1]
    needed = best[0].outcome.best_epoch if best else 0
    return max(search.epochs(_SHORTEST_HEAT), 2 * (min(needed, 240) // 8))


def entry_cost(search: Search, architecture: Architecture) -> float:
    """What one more entrant adds to a race, on average, before the final."""
    return search.lab.counted(search.job(architecture, first_heat(search))) * (1 + (_KEEP - 1) / _KEEP)


def race(search: Search, entrants: list[Trial], limits: Limits) -> None:
    heat, began = first_heat(search), search.lab.elapsed()
    for epochs in (heat, _KEEP * heat, MAX_EPOCHS):
        search.train(entrants, epochs, Limits(limits.batch - (search.lab.elapsed() - began)))
        entrants = sorted(entrants, key=lambda trial: -trial.merit)[: max(math.ceil(len(entrants) / _KEEP), FINALISTS)]
        portable = [trial for trial in search.ranked() if is_portable(trial.architecture)][:1]
        search.lab.keep_only(trial.architecture for trial in [*entrants, *search.ranked()[:4], *portable])
