"""`search`: plan, search, train the winner again, and fit the baselines."""

import math
import time
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from sane.commands.run_command import Product, RunCommand
from sane.data.wording import counted
from sane.errors import SaneError
from sane.features.member import is_portable
from sane.features.pipeline import is_transductive
from sane.features.trees import trees_cost
from sane.graph.graph import RANKINGS
from sane.report.wording import format_duration
from sane.runs.ranking_scores import ranking_seconds, refit_growth
from sane.sampling.sampler import is_large
from sane.searchers.allowance import Budget, Plan
from sane.searchers.baselines import best_blind, fit_baselines
from sane.searchers.checkpoints import Checkpoints
from sane.searchers.finalists import FINALISTS, best_on_the_whole, finalists_beside, whole_job, whole_training
from sane.searchers.finals import Ensemble, Predictions, ensemble_of, trained
from sane.searchers.lab import Lab
from sane.searchers.records import Trial
from sane.searchers.running import run_searcher
from sane.searchers.scale import narrowed, plain_network, short_training
from sane.searchers.search import Search
from sane.space.architecture import Architecture
from sane.space.choice import Choice
from sane.space.space import Space, name_of
from sane.storage.journal import Journal

_MOST_WORKERS = 6  # a race's later heats could not keep more busy
_PLAN_SECONDS = 50.0  # counted; raised for a large graph to _PLAN_TRAININGS trainings of a plain GCN
_PLAN_TRAININGS, _SAMPLED_TRAININGS = 36, 14
_MOST_TRAININGS = 400  # a tiny graph has little to tell candidates apart by
_WHOLE_SHARE = 0.45  # of a budget, for the finalists of a search on samples


@dataclass(frozen=True)
class Strategy:
    space: Space
    searcher: Choice


class SearchCommand(RunCommand):
    def __init__(self, strategy: Strategy, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.fit_to_the_graph()
        self._given, self.searcher = strategy.space, strategy.searcher
        self.space, self._plain = narrowed(strategy.space, self.trainer), plain_network(self.trainer)

    def identity(self) -> dict[str, Any]:
        return {"name": "search", "searcher": str(self.searcher), "space": self._given.identity()}

    def headings(self) -> dict[str, Any]:
        return {"searcher": str(self.searcher), "space": self.space.name, "sampled": bool(self.trainer.sample)}

    def _plain_cost(self) -> float:
        """Counted seconds of a short training of a plain GCN, or of what is most like one in the space."""
        plainest, _ = self.space.closest(self.trainer.playbook.plain | {"heads": 1})
        return max(short_training(self.costs, self.trainer, each) for each in (self._plain, plainest))

    def _seeds(self, total: float) -> int:
        if self.options.seeds is not None:
            return self.options.seeds
        return 1 if self.trainer.sample else 5 if total > 45 * self._plain_cost() else 3

    def _whole_cost(self) -> float:
        """Counted seconds that a plan gives to the trainings on the whole graph, after a search on samples."""
        if not self.trainer.sample or not (seeds := self._seeds(0)):
            return 0.0
        return (FINALISTS + seeds - 1) * whole_training(self.costs, self.trainer)

    def check(self) -> None:
        self.resources.check_room(self.memory_for(self.smallest(self._given)), "Even a small network")
        if is_large(self.dataset.problem.graph) and self.options.seeds != 0:
            self.resources.check_disk(self.costs.of_inference(self._plain).disk)
            self._check_budget()
        elif self.task.kind == "ranking" and self._ranking_seconds(self._plain, 3) > (self.options.budget or math.inf):
            self._check_budget()

    def _check_budget(self) -> None:
        """Exact inference cannot be cut short: a baseline's, each finalist's, and that for the predictions."""
        if (budget := self.options.budget) is None:
            return
        problem, costs = self.dataset.problem, self.costs
        passes = (2 + FINALISTS) * costs.of_inference(self._plain).seconds + costs.of_inputs(self._plain).seconds
        trees = 0.0 if self.task.kind == "ranking" else trees_cost(problem, len(problem.held_out_rows))
        spent = time.perf_counter() - self.started + self._closing_seconds(budget)
        if (least := spent + passes + trees / 2) > budget:
            raise SaneError(
                f"Reading, scoring and predicting this graph alone take about {format_duration(least)}.\n"
                f"Give a --budget of {math.ceil(2 * least / 60)}m or more, or --seeds 0 to stop at the architecture."
            )

    def open_lab(self, journal: Journal, checkpoints: Checkpoints) -> Lab:
        least = self.costs.of(self.smallest(self._given)).memory
        workers = self.resources.open_workers(self.options.workers or _MOST_WORKERS, least, self.kept_for(self._plain))
        earlier = max(
            (entry.get("seconds", 0) for entry in journal.entries.values() if isinstance(entry, dict)),
            default=0,
        )
        if (budget := self.options.budget) is None:
            yardstick = self._plain_cost()
            trainings = _SAMPLED_TRAININGS if self.trainer.sample else _PLAN_TRAININGS
            searching = max(min(_PLAN_SECONDS, _MOST_TRAININGS * yardstick), trainings * yardstick)
            allowance = Plan(searching + self._whole_cost())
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
        if self.task.kind == "ranking":
            return 1.0 + 0.02 * budget + self._ranking_seconds(self._plain, 3)
        cells = problem.graph.row_count * (len(problem.target.names) + 2)
        return 1.0 + 0.02 * budget + 2e-7 * cells

    def _announce(self, lab: Lab, seeds: int) -> None:
        budget, workers = self.options.budget, counted(lab.workers.count, "worker")
        limit = (
            f"a budget of {format_duration(budget)}"
            if budget
            else f"about {lab.allowance.total:.0f} core-seconds of work"
        )
        self.listener.note(f"Plan: {limit} on {workers}, ending in {counted(seeds, 'final training')}.")
        if sample := self.trainer.sample:
            samplers = ", ".join(map(name_of, self.space.listed("sampler")))
            level = self.dataset.problem.graph.level
            rows = "its pairs" if level in RANKINGS else f"{sample.train:,} training {level}s"
            self.listener.note(
                f"The graph is too large to search whole, so an epoch samples {rows}, and "
                f"{FINALISTS} finalists are scored on all.\nSpace: {self.space.name}. Samplers: {samplers}."
            )

    def produce(self, lab: Lab) -> Product:
        options, allowance = self.options, lab.allowance
        seeds = self._seeds(allowance.total)
        self._announce(lab, seeds)
        finals, set_aside = seeds * (2 if options.refit else 1), 0.0
        if self._whole_cost():
            finals, set_aside = 1, _WHOLE_SHARE if allowance.is_timed else self._whole_cost() / allowance.total
        memory = self.resources.memory_each(lab.workers)
        search = Search(
            self.space, lab, options.seed, memory, finals, options.trials, options.epochs, options.ceilings, set_aside
        )
        baselines: dict[str, Predictions] = {}
        left_out: dict[str, str] = {}
        if seeds:
            search.chores.append(lambda: baselines.update(fit_baselines(search, seeds, left_out)))
        # Loaded now, so that the time it takes is spent before the deadline is set against the rest.
        search.chores.append(lambda: import_module("sane.report.plots"))
        winner = run_searcher(self.searcher, search)
        search.meanwhile()
        if "blind" in baselines and not winner.architecture.is_blind:
            baselines["blind"] = best_blind(search, baselines["blind"])
        product = Product(winner.architecture, {}, baselines, search.trials, search.slots, left_out)
        if seeds:
            contenders = finalists_beside(search, winner) if self.trainer.sample else [winner]
            bound = [trial.architecture for trial in contenders if not is_portable(trial.architecture)]
            portable = _portable(search, bound[0]) if bound and self.task.kind != "ranking" else {}
            members = (self._on_the_whole if self.trainer.sample else self._retrained)(search, winner, seeds)
            product.architecture = members.members[0].architecture
            product.ensembles = {"members": members} | ({} if is_portable(product.architecture) else portable)
        return product

    def _seconds_to_train(self, search: Search, architecture: Architecture, seeds: int) -> float:
        """What a budget has left, less what predicting and refitting will take."""
        if not search.lab.allowance.is_timed:
            return math.inf
        costs, graph = search.lab.costs, self.dataset.problem.graph
        predicting = 2 * costs.of_inference(architecture).seconds if is_large(graph) else costs.of(architecture).epoch
        left = search.lab.allowance.seconds_left() - seeds * predicting
        if self.task.kind != "ranking":
            return left / (2 if self.options.refit else 1)
        left -= self._ranking_seconds(architecture, seeds) - self._ranking_seconds(self._plain, 3)
        if not self.options.refit:
            return left
        if self.trainer.sample:  # the search's short trainings do not tell how long a finalist goes on improving
            return left / 2
        # Training goes on until the time is up, but a refit stops at the best epoch.
        workers, best = search.lab.workers.count, search.trial_of(architecture)
        epochs = refit_growth(self.dataset) * (best.outcome.best_epoch if best else math.inf)
        refitting = math.ceil(seeds / workers) * workers * epochs * costs.of(architecture).epoch
        return max(left - search.limits(refitting).batch, left / 2)

    def _ranking_seconds(self, architecture: Architecture, seeds: int) -> float:
        if self.options.seeds == 0:
            return 0.0
        return ranking_seconds(self.dataset, self.trainer.network(architecture).out_channels, seeds)

    def _retrained(self, search: Search, trial: Trial, seeds: int) -> Ensemble:
        winner = trial.architecture
        self.listener.stage(f"Training the winner from {counted(seeds, 'seed')}")
        jobs = [search.job(winner, repeat=repeat) for repeat in range(seeds)]
        return ensemble_of(
            search.lab, trained(search.lab, jobs, self._seconds_to_train(search, winner, seeds), use_up=True)
        )

    def _on_the_whole(self, search: Search, winner: Trial, seeds: int) -> Ensemble:
        lab, seconds = search.lab, self._seconds_to_train(search, winner.architecture, seeds)
        first, ensemble = best_on_the_whole(search, winner, seconds * FINALISTS / (FINALISTS + seeds - 1))
        if seeds == 1:
            return ensemble
        self.listener.stage(f"Training the winner from {counted(seeds - 1, 'more seed')}")
        others = [whole_job(search, first.architecture, repeat) for repeat in range(1, seeds)]
        seconds = self._seconds_to_train(search, first.architecture, seeds)
        return ensemble_of(lab, [first, *trained(lab, others, seconds, use_up=True)])


def _portable(search: Search, winner: Architecture) -> dict[str, Ensemble]:
    """For graphs unrelated to this one: the best network whose inputs do not describe particular nodes."""
    stripped = winner.replace(inputs=[choice for choice in winner.inputs if not is_transductive(choice)])
    architecture = next(filter(is_portable, (trial.architecture for trial in search.ranked())), stripped)
    seconds = search.lab.allowance.seconds_left() / 5
    return {"portable": ensemble_of(search.lab, trained(search.lab, [search.job(architecture)], seconds))}
