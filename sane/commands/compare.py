"""`compare` and `ablate`: run every entry from every seed, and write the curves, the summary and the page."""

import time
from collections.abc import Callable
from concurrent.futures import as_completed
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from sane.commands.command import Command
from sane.data.wording import counted
from sane.errors import SaneError
from sane.report.standings import Heat, Standings
from sane.report.wording import format_duration, format_score
from sane.runs.comparison import Comparison
from sane.runs.folder import SCRATCH
from sane.runs.scoring import scores
from sane.runs.tables import write_table
from sane.searchers.bench import Bench
from sane.searchers.contest import Entry, Rules, Showing, compete
from sane.searchers.finals import Predictions
from sane.searchers.lab import CANDIDATE_FAULTS
from sane.searchers.scale import sized
from sane.space.architecture import Architecture
from sane.space.space import Space
from sane.storage.arrays import load_arrays, save_arrays
from sane.storage.atomic import write_json, write_text
from sane.storage.journal import Journal
from sane.tasks.metrics import sign_of
from sane.tasks.scorers import Factors
from sane.training.workers import Workers


@dataclass(frozen=True)
class Contest:
    entries: Callable[[Space], list[Entry]]
    space: Space
    repeats: int  # searches by each entry
    finals: int  # trainings of each search's winner
    ablation: str | None = None


def _as_arrays(final: Predictions) -> dict[str, np.ndarray]:
    if isinstance(final.validation[0], Factors):
        return {end: np.stack([vars(each)[end] for each in final.validation]) for end in ("sources", "candidates")}
    return {"validation": np.stack(final.validation), "test": np.stack(final.test)}


def _from_arrays(arrays: dict[str, np.ndarray]) -> Predictions:
    if "sources" in arrays:
        return Predictions(list(map(Factors, arrays["sources"], arrays["candidates"])), [])
    return Predictions(list(arrays["validation"]), list(arrays["test"]))


class CompareCommand(Command[Comparison]):
    def __init__(self, contest: Contest, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.contest = contest
        self.fit_to_the_graph()
        self.entries = contest.entries(sized(contest.space, self.trainer))

    def identity(self) -> dict[str, Any]:
        entries = {entry.name: [str(entry.searcher), entry.space.identity()] for entry in self.entries}
        return {"name": "compare", "entries": list(map(list, entries.items()))}

    def check(self) -> None:
        for entry in self.entries:
            if entry.searcher is None and (refusal := self.trainer.playbook.refusal(self.smallest(entry.space))):
                raise SaneError(f"{refusal.splitlines()[0]}\nLeave {entry.name} out of --searchers.")
        self.resources.check_room(self._least_memory(), "Even a small network")

    def _least_memory(self) -> float:
        """Searches share nothing, so each needs room for its own inputs."""
        return max(self.memory_for(self.smallest(entry.space)) for entry in self.entries)

    def open_result(self, folder: Path, temporary: object) -> Comparison:
        return Comparison(folder, temporary)

    def fill(self, folder: Path, manifest: dict[str, Any], journal: Journal) -> None:
        contest, options = self.contest, self.options
        assert options.budget is not None
        # Seed by seed, so that a machine whose speed drifts treats all entries alike.
        seeds = range(options.seed, options.seed + contest.repeats)
        heats = dict(enumerate((entry, seed) for seed in seeds for entry in self.entries))
        waiting = [number for number in heats if str(number) not in journal.entries]
        with self.resources.open_workers(max(len(waiting), 1), self._least_memory(), apart=True) as workers:
            memory = self.resources.memory_each(workers)
            rules = Rules(options.budget, contest.finals, memory, options.trials, options.ceilings)
            workers.context = Bench(self.trainer, lambda *_: workers.check())
            wall = format_duration(-(-len(waiting) // workers.count) * options.budget)
            self.listener.note(
                f"Plan: {counted(len(waiting), 'run')} of {format_duration(options.budget)} on one core "
                f"each, {workers.count} at a time: about {wall}{', and the final trainings' * bool(contest.finals)}."
            )
            self.listener.stage("Searching")
            futures = {
                workers.submit(self._run, workers, *heats[number], rules, folder, number, journal): number
                for number in waiting
            }
            for done, future in enumerate(as_completed(futures), start=1):
                (entry, seed), record = heats[futures[future]], future.result()
                ending = record.get("error") or f"validation {format_score(record['validation'][-1], self.task.metric)}"
                self.listener.note(f"{entry.name}, seed {seed}: {ending}")
                self.listener.advance(done / len(waiting))
        finished, failures = {}, []
        for number, (entry, seed) in heats.items():
            if "error" in (record := journal.entries[str(number)]):
                failures.append(f"{entry.name}, seed {seed}: {record['error']}")
            else:
                winner: Any = Architecture.from_dict(record["winner"])
                finished[number] = Heat(entry.name, seed, **record | {"winner": winner})
        if not finished:
            raise SaneError(f"Every search failed. {failures[0]}")
        self._write(folder, finished, failures)

    def _run(
        self, workers: Workers, entry: Entry, seed: int, rules: Rules, folder: Path, number: int, journal: Journal
    ) -> dict[str, Any]:
        """Test labels stay in this process: a search sends back only its predictions."""
        try:
            showing: Showing = workers.delegate(compete, entry, seed, rules)
        except CANDIDATE_FAULTS as fault:
            workers.check()
            return journal.recall(str(number), partial(dict, error=str(fault)))
        tests = [scores(self.task, self.dataset, lead.predictions, {})[0]["test"] for lead in showing.leads]
        save_arrays(folder / SCRATCH / f"{number}.safetensors", _as_arrays(showing.final))
        record = {
            "seconds": [round(lead.seconds, 3) for lead in showing.leads],
            "validation": [lead.validation for lead in showing.leads],
            "test": [test and test["mean"] for test in tests],
            "trials": showing.trials,
            "winner": showing.winner.to_dict(),
        }
        journal.record(str(number), record)
        return record

    def _scores(self, folder: Path, heats: dict[int, Heat]) -> tuple[str, dict[str, Any]]:
        """The entry that leads on validation, and every entry's scores, with the error of its gap to that one."""
        models: dict[str, Predictions] = {heat.entry: Predictions([], []) for heat in heats.values()}
        for number, heat in heats.items():
            final = _from_arrays(load_arrays(folder / SCRATCH / f"{number}.safetensors"))
            models[heat.entry].validation.extend(final.validation)
            models[heat.entry].test.extend(final.test)
        problem, sign = self.dataset.problem, sign_of(self.task.metric)

        def goodness(name: str) -> float:
            return sign * float(np.mean([score.metric for score in models[name].judged(self.task, problem)]))

        leader = max(models, key=goodness)
        return leader, scores(self.task, self.dataset, models[leader], models)[0]["baselines"]

    def _write(self, folder: Path, heats: dict[int, Heat], failures: list[str]) -> None:
        from sane.report.comparison import draw_efficiency, draw_scores, render_comparison

        contest, budget = self.contest, self.options.budget
        assert budget is not None
        standings = Standings([*heats.values()], self.task.metric, budget, *self._scores(folder, heats))
        result = self.provenance() | {
            "ablation": contest.ablation,
            "spaces": list(dict.fromkeys(entry.space.name for entry in self.entries)),
            "budget": budget,
            "repeats": contest.repeats,
            "finals": contest.finals,
            "failures": failures,
            "leader": standings.leader,
            "entries": standings.summary(),
            "winners": {name: winner.to_dict() for name, winner in standings.winners().items()},
            "seconds": round(time.perf_counter() - self.started, 2),
        }
        write_table(standings.curve_table(), folder / "curves.csv")
        write_table(standings.summary_table(), folder / "summary.csv")
        draw_efficiency(standings, self.dataset.name, folder / "efficiency")
        draw_scores(standings, self.dataset.name, folder / "scores")
        write_text(folder / "report.html", render_comparison(standings, result, self.dataset.summary))
        write_json(folder / "result.json", result)
