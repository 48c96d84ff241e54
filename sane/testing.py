"""What every searcher must do, as tests that pytest collects from a subclass.

class TestMine(sane.testing.SearcherContract):
    searcher = "mine"
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, ClassVar
from unittest.mock import patch

import numpy as np

from sane.api import search
from sane.data.dataset import Dataset
from sane.data.load import load_dataset
from sane.runs.run import Run
from sane.searchers.listener import Listener

_TRIALS = 7
_SPACE = """
depth = 2
aggregator = ["gcn", "sage_mean", "gin"]
skip = [true, false]
width = [8, 16]
training.learning_rate = { low = 0.03, high = 0.1, log = true }
"""


@cache
def _graph() -> Dataset:
    return load_dataset("demo:200")


def _outcome(run: Run) -> tuple[object, str]:
    return run.architecture, run.trials.drop(columns="seconds").to_csv()


class SearcherContract:
    searcher: ClassVar[str | Mapping[str, Any]]
    _references: ClassVar[dict[type, Run]] = {}

    def search(self, folder: Path, space: str = _SPACE, data: Dataset | None = None, **options: Any) -> Run:
        """A small search with short trainings, and no baselines."""
        (folder / "space.toml").write_text(space)
        options = {"trials": _TRIALS, "epochs": 4, "seeds": 1, "workers": 1, "quiet": True} | options
        short = patch.multiple("sane.searchers.search", MAX_EPOCHS=36, USEFUL_EPOCHS=10)
        with short, patch("sane.commands.search.fit_baselines", return_value={}):
            return search(data or _graph(), space=folder / "space.toml", searcher=self.searcher, **options)

    def reference(self, folder: Path) -> Run:
        if type(self) not in self._references:
            self._references[type(self)] = self.search(folder)
        return self._references[type(self)]

    def test_it_trains_as_many_distinct_members_of_the_space_as_asked(self, tmp_path: Path) -> None:
        trials = self.reference(tmp_path).trials
        assert len(trials.drop_duplicates(["aggregators", "skips", "width", "learning_rate"])) == len(trials) == _TRIALS
        assert set(" ".join(trials.aggregators).split()) <= {"gcn", "sage_mean", "gin"}
        assert set(trials.width) <= {8, 16} and trials.learning_rate.between(0.03, 0.1).all()

    def test_its_winner_is_a_trial_that_was_trained(self, tmp_path: Path) -> None:
        winners = self.reference(tmp_path).trials.query("status == 'winner'")
        assert len(winners) == 1 and winners.validation.notna().all()

    def test_a_seed_fixes_it_and_test_labels_do_not_reach_it(self, tmp_path: Path) -> None:
        graph = _graph()
        assert graph.test is not None
        shuffled = replace(graph, test=replace(graph.test, values=np.roll(graph.test.values, 1)))
        assert _outcome(self.search(tmp_path, data=shuffled)) == _outcome(self.reference(tmp_path))

    def test_it_resumes_to_the_same_end(self, tmp_path: Path) -> None:
        """Each attempt is stopped after its third training, before that one is journalled."""
        for _ in range(10 * _TRIALS):
            stop = [None, None, KeyboardInterrupt]
            with patch.object(Listener, "reached", side_effect=stop + stop[-1:] * 99), suppress(KeyboardInterrupt):
                resumed = self.search(tmp_path, out=tmp_path / "run")
                break
        assert _outcome(resumed) == _outcome(self.reference(tmp_path))

    def test_it_ends_on_a_space_of_one_architecture(self, tmp_path: Path) -> None:
        run = self.search(tmp_path, 'aggregator = "gin"\nwidth = 8\ntraining.learning_rate = 0.05')
        assert run.trials.aggregators.tolist() == ["gin gin gin"]

    def test_it_goes_on_past_candidates_that_diverge(self, tmp_path: Path) -> None:
        run = self.search(tmp_path, "depth = 1\nwidth = [8, 16]\ntraining.learning_rate = [0.05, 1e30]")
        assert "failed" in set(run.trials.status) and run.architecture.training.learning_rate == 0.05

    def test_its_winner_keeps_to_a_limit_on_parameters(self, tmp_path: Path) -> None:
        limit = int(self.reference(tmp_path).trials.parameters.max()) - 1
        assert self.search(tmp_path, max_parameters=limit, trials=3).trials.parameters.max() <= limit

    def test_it_gives_a_model_however_short_the_budget(self, tmp_path: Path) -> None:
        assert len(self.search(tmp_path, budget=0.001, trials=None).predict()) == 200
