"""`search`: plan, search, train the winner again, and fit the baselines."""

import math
import time
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from sane.commands.run_command import Product, RunCommand
from sane.data.wording import counted
from sane.features.member import is_portable
from sane.features.pipeline import is_transductive
from sane.report.wording import format_duration
from sane.searchers.allowance import Budget, Plan
from sane.searchers.baselines import fit_baselines
from sane.searchers.checkpoints import Checkpoints
from sane.searchers.finals import Ensemble, Predictions, ensemble_of, trained
from sane.searchers.lab import Lab
from sane.searchers.running import run_searcher
from sane.searchers.search import USEFUL_EPOCHS, Search, narrowed, plain_epoch
from sane.searchers.standards import baseline_settings
from sane.space.architecture import Architecture
from sane.space.choice import Choice
from sane.space.space import Space
from sane.storage.journal import Journal

_MOST_WORKERS = 6  # a race's later heats could not keep more busy
_PLAN_SECONDS = 50.0  # counted; raised for a large graph to _PLAN_TRAININGS trainings of a plain GCN
_PLAN_TRAININGS = 36
_MOST_TRAININGS = 400  # a tiny graph has little to tell candidates apart by


@dataclass(frozen=True)
class Strategy:
    space: Space
    searcher: Choice


class SearchCommand(RunCommand):
    def __init__(self, strategy: Strategy, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.space, self.searcher = strategy.space, strategy.searcher

    def identity(self) -> dict[str, Any]:
        return {"name": "search", "searcher": str(self.searcher), "space": self.space.identity()}

    def headings(self) -> dict[str, str | None]:
        return {"searcher": str(self.searcher), "space": self.space.name}

    def _plain_cost(self) -> float:
        """Counted seconds of a short training of a plain GCN, or of what is most like one in the space."""
        plainest, _ = narrowed(self.space, self.trainer).closest(baseline_settings("gcn")[0] | {"heads": 1})
        epoch = max(plain_epoch(self.costs, self.trainer), self.costs.of(plainest).epoch)
        return epoch * USEFUL_EPOCHS / math.sqrt(self.trainer.steps_an_epoch)

    def check(self) -> None:
        self.resources.check_room(self.least_memory(self.space), "Even a small network")

    def open_lab(self, journal: Journal, checkpoints: Checkpoints) -> Lab:
        workers = self.resources.open_workers(_MOST_WORKERS, self.least_memory(self.space))
        earlier = max(
            (entry.get("seconds", 0) for entry in journal.entries.values() if isinstance(entry, dict)),
            default=0,
        )
        if (budget := self.options.budget) is None:
            yardstick = self._plain_cost()
            allowance = Plan(max(min(_PLAN_SECONDS, _MOST_TRAININGS * yardstick), _PLAN_TRAININGS * yardstick))
        else:
            # However late it was killed, a resumed command needs time to start, and to finish its models.
            deadline = self.started + max(budget - earlier, budget / 4) - self._closing_seconds(budget)
            seconds = journal.recall("seconds", lambda: max(deadline - time.perf_counter(), 0.1))
            allowance = Budget(seconds, deadline, workers.count, journal)
        return Lab(
            self.trainer, self.costs, workers, allowance, journal, self.listener, self.started - earlier, checkpoints
        )

    def _closing_seconds(self, budget: float) -> float:
        """For predicting, scoring and writing, and for the process to end."""
        problem = self.dataset.problem
        cells = problem.graph.node_count * (len(problem.target.names) + 2)
        return 1.0 + 0.02 * budget + 1e-6 * cells

    def produce(self, lab: Lab) -> Product:
        options, total = self.options, lab.allowance.total
        seeds = options.seeds if options.seeds is not None else 5 if total > 45 * self._plain_cost() else 3
        limit = (
            f"a budget of {format_duration(options.budget)}"
            if options.budget
            else f"about {total:.0f} core-seconds of work"
        )
        workers, trainings = counted(lab.workers.count, "worker"), counted(seeds, "final training")
        self.listener.note(f"Plan: {limit} on {workers}, ending in {trainings}.")
        memory = self.resources.memory_each(lab.workers)
        finals = seeds * (2 if options.refit else 1)
        search = Search(
            narrowed(self.space, self.trainer),
            lab,
            options.seed,
            memory,
            finals,
            options.trials,
            options.epochs,
            options.ceilings,
        )
        baselines: dict[str, Predictions] = {}
        if seeds:
            search.chores.append(lambda: baselines.update(fit_baselines(search, seeds)))
        # Loaded now, so that the time it takes is spent before the deadline is set against the rest.
        search.chores.append(lambda: import_module("sane.report.plots"))
        winner = run_searcher(self.searcher, search).architecture
        search.meanwhile()
        product = Product(winner, {}, baselines, search.trials, search.slots)
        if seeds:
            self.listener.stage(f"Training the winner from {counted(seeds, 'seed')}")
            portable = {} if is_portable(winner) else _portable(search, winner)
            jobs = [search.job(winner, repeat=repeat) for repeat in range(seeds)]
            seconds = lab.allowance.seconds_left() / (2 if options.refit else 1)
            seconds -= seeds * lab.costs.of(winner).epoch  # what predicting will take
            product.ensembles = {
                "members": ensemble_of(lab, trained(lab, jobs, seconds, use_up=True)),
                **portable,
            }
        return product


def _portable(search: Search, winner: Architecture) -> dict[str, Ensemble]:
    """For graphs unrelated to this one: the best network whose inputs do not describe particular nodes."""
    stripped = winner.replace(inputs=[choice for choice in winner.inputs if not is_transductive(choice)])
    architecture = next(filter(is_portable, (trial.architecture for trial in search.ranked())), stripped)
    seconds = search.lab.allowance.seconds_left() / 5
    return {"portable": ensemble_of(search.lab, trained(search.lab, [search.job(architecture)], seconds))}
