"""The default searcher: the supernet proposes, and real training decides.

A small first race between standard designs gives a good model early. The second is between the other standard
designs and the supernet's best paths. Each later one is between further paths, given the leader's settings, and
mutations of the leaders. Last, the closest rivals are trained again.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, zip_longest

from sane.data.wording import counted
from sane.errors import SaneError
from sane.searchers.confirmation import confirmation_cost, confirmed
from sane.searchers.mutation import mutated
from sane.searchers.proposals import propose
from sane.searchers.race import FINALISTS, entry_cost, race
from sane.searchers.records import Trial
from sane.searchers.search import Design, Search
from sane.searchers.supernet import Supernet
from sane.searchers.supernet_job import SupernetJob
from sane.space.architecture import NONE
from sane.space.registry import SEARCHERS
from sane.space.space import Decisions, kind_of

_SUPERNET_SHARE = 0.08
_SUPERNET_EPOCHS = 400
_EARLY = 6  # entrants in the first race
_EARLY_SHARE = 0.4  # the baselines, which are trained beside the supernet, must still get their time
_FIELD = 18  # the most entrants in a race
_GUESSED_SHARE = 0.08  # of the allowance, for a whole training, until one has been seen
_SMALLEST_RACE = 1.3  # in finals
_UNPAID = 0.7  # the part of a final that the heats have not already trained
_TRIES = 200  # mutations drawn in a row without a new one, before the space counts as exhausted

# A design, or None for one that does not fit, and its origin. None in place of both closes the current field.
Entry = tuple[Design | None, str] | None


@SEARCHERS.register("sane")
def sane(search: Search) -> Trial:
    """The supernet proposes; successive halving on real trainings decides."""
    standards = search.lab.trainer.playbook.standards()
    early = min(_EARLY, (search.trial_limit or 2 * _EARLY) // 2)
    _race_all(search, ((search.shrunk(each), "standard") for each in standards[:early]), _EARLY_SHARE)
    paths = _supernet_paths(search)
    _race_all(search, chain(_opening(search, standards[0], standards[early:], paths[:2]), _later(search, paths)))
    return confirmed(search)


def _race_all(search: Search, entries: Iterator[Entry], share: float = 1.0) -> None:
    """Under a budget, each race may take this `share` of it."""
    while field := _field(search, entries):
        search.lab.listener.stage(f"Racing {counted(len(field), 'candidate')}")
        race(search, field, search.limits(min(search.spare(), share * search.total)))


def _supernet_paths(search: Search) -> list[Decisions]:
    trainer = search.lab.trainer
    supernet = Supernet(search.space, trainer.playbook.supernet, trainer.device)
    job = SupernetJob(search, supernet, 1 / len(supernet.candidates.aggregators))
    if job.obstacle:
        search.lab.listener.note(f"The supernet cannot run, so it proposes nothing. {job.obstacle}")
        search.meanwhile()
        return []
    return [
        {"depth": supernet.depth} | supernet.decisions(picks)
        for picks in job.run(propose, _SUPERNET_SHARE, _SUPERNET_EPOCHS)
    ]


def _opening(search: Search, first: Decisions, standards: list[Decisions], paths: list[Decisions]) -> Iterator[Entry]:
    for standard, path in zip_longest(standards, paths):
        if path is not None:
            yield search.shrunk(first | path), "supernet"
        if standard is not None:
            yield search.shrunk(standard), "standard"
    if not search.trials:
        yield search.last_resort(), "standard"
        with suppress(SaneError):  # its inputs may put it over a ceiling
            yield search.narrowest(first), "standard"
    yield None  # what follows builds on scores


def _later(search: Search, paths: list[Decisions]) -> Iterator[Entry]:
    paths, barren = list(paths), 0
    while barren < _TRIES and not (barren and search.is_late):
        before, ranked = len(search.trials), search.ranked()
        if not ranked:
            yield search.shrunk(search.space.sample(search.rng)[1]), "random"
        elif paths and len(search.trials) % 4 == 0:
            leader = next((trial for trial in ranked if trial.architecture.propagation == NONE), ranked[0])
            yield search.shrunk(_along(paths.pop(0), leader.decisions)), "supernet"
        else:
            parent = ranked[min(int(search.rng.expovariate(0.9)), len(ranked) - 1)]
            design = search.space.closest(mutated(search.space, parent.decisions, search.rng))
            yield design if search.fits(design[0]) else None, "mutation"
        barren = barren + 1 if len(search.trials) == before else 0


def _along(path: Decisions, leader: Decisions) -> Decisions:
    """The leader's settings with the path's choices; a deeper leader keeps its own first layers."""
    depth = path["depth"]
    shift = max(leader["depth"] - depth, 0)
    layers = {
        f"layers.{int(name.split('.')[1]) + shift}.{kind_of(name)}": value
        for name, value in path.items()
        if name.startswith("layers.")
    }
    general = {name: value for name, value in path.items() if not name.startswith("layers.")}
    return leader | layers | general | {"depth": depth + shift}


def _field(search: Search, entries: Iterator[Entry]) -> list[Trial]:
    """As many new entrants as the next race can afford; with a trial limit, as many as it asks for."""
    best, allowance = search.ranked()[:1], search.lab.allowance
    spare = search.spare() - confirmation_cost(search)
    if search.is_bound_by_trials:
        spare = math.inf
    if search.is_full or search.is_hopeless or (search.trials and not best and allowance.seconds_left() <= 0):
        return []
    final = FINALISTS * (search.full_cost(best[0].architecture) if best else _GUESSED_SHARE * search.total)
    if best and spare < _SMALLEST_RACE * final:
        return []
    spare -= _UNPAID * final
    field: list[Trial] = []
    fewest = FINALISTS + 1 if best else _EARLY
    for entry in entries:
        if entry is None and field:
            break
        if entry is not None and (design := entry[0]) is not None and search.is_new(design[0]):
            spare -= entry_cost(search, design[0])
            field.append(search.add(design, entry[1]))
        if search.is_full or len(field) == _FIELD or (spare <= 0 and len(field) >= fewest):
            break
    return field
