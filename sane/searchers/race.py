"""Successive halving: train many candidates a little, and the best third of them three times as long."""

import math

from sane.searchers.lab import Limits
from sane.searchers.records import Trial
from sane.searchers.search import MAX_EPOCHS, Search
from sane.space.architecture import Architecture

_SHORTEST_HEAT, _LONGEST_HEAT = 30, 70
_CHEAP_HEATS = 200  # a heat may be as long as this many of a plain GCN's fit the allowance
_KEEP = 3
_MOST_PROMISE = 0.05  # in merit; a network that is still far behind gains quickly without being any good
FINALISTS = 2
_SEMI_FINALISTS = 4


def first_heat(search: Search) -> int:
    """A quarter of the epochs that the best trial needed; more where they are cheap, which spares slow learners."""
    best = search.ranked()[:1]
    needed = search.nominal(best[0].outcome.best_epoch, best[0].architecture) if best else 0
    cheap = search.total / search.plain_epoch / _CHEAP_HEATS
    return max(_SHORTEST_HEAT, 2 * int(min(max(needed / 4, cheap), _LONGEST_HEAT) / 2))


def entry_cost(search: Search, architecture: Architecture) -> float:
    """What one more entrant adds to a race, on average, before the final."""
    return search.lab.counted(search.job(architecture, first_heat(search))) * (1 + (_KEEP - 1) / _KEEP)


def race(search: Search, entrants: list[Trial], limits: Limits) -> None:
    heat, began = first_heat(search), search.lab.elapsed()
    for epochs in (heat, _KEEP * heat, MAX_EPOCHS):
        search.train(entrants, epochs, Limits(limits.batch - (search.lab.elapsed() - began)))
        entrants = _survivors(
            entrants, _SEMI_FINALISTS if epochs == heat and len(entrants) > _KEEP * FINALISTS else FINALISTS
        )
        search.keep_checkpoints(entrants)


def _survivors(entrants: list[Trial], fewest: int) -> list[Trial]:
    """Half go on for their merit, and half for where it is heading: deep and well-regularised networks start slowly."""
    places = max(math.ceil(len(entrants) / _KEEP), fewest)
    by_merit = sorted(entrants, key=lambda trial: -trial.merit)
    leaders, rest = by_merit[: places // 2], by_merit[places // 2 :]
    rest.sort(key=lambda trial: -trial.merit - min(trial.outcome.recent_gain, _MOST_PROMISE))
    return leaders + rest[: places - len(leaders)]
