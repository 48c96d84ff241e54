"""The SANE paper's searcher: one differentiable search, the largest α of each slot, then tuning by TPE."""

from collections.abc import Callable
from typing import Annotated, Literal

from pydantic import Field

from sane.errors import SaneError
from sane.searchers.bayes import Bayes
from sane.searchers.bilevel import Bilevel
from sane.searchers.exploration import Exploration
from sane.searchers.records import Trial
from sane.searchers.search import Search
from sane.searchers.supernet import Supernet
from sane.searchers.supernet_job import SupernetJob
from sane.space.registry import SEARCHERS
from sane.training.loop import Training

_SUPERNET = {"depth": 3, "width": 32, "scaling": "quantile", "directions": "both"}
_SUPERNET_SHARE = 0.3
_SUPERNET_EPOCHS = 200
_STEPS = {1: 1.6, 2: 4.2}  # an epoch's work in training steps, by order


@SEARCHERS.register("darts")
def darts(search: Search, *, order: Literal[1, 2] = 1, epsilon: Annotated[float, Field(ge=0, le=1)] = 0.0) -> Trial:
    """The paper's differentiable search (options: order, epsilon), then tuning."""

    def differentiate(
        supernet: Supernet, training: Training, epochs: int, go_on: Callable[[], bool]
    ) -> list[list[int]]:
        bilevel = Bilevel(supernet, training, order, epsilon)
        supernet.note(0)
        bilevel.epoch()
        while training.course.epoch < epochs and go_on():
            bilevel.epoch()
        return [supernet.favourite()]

    usual = search.lab.trainer.playbook.supernet
    settings = _SUPERNET | {key: value for key, value in usual.items() if key.startswith("inputs.")}
    supernet = Supernet(search.space, settings, search.lab.trainer.device)
    job = SupernetJob(search, supernet, _STEPS[order])
    paths = [] if job.obstacle else job.run(differentiate, _SUPERNET_SHARE, _SUPERNET_EPOCHS)
    if not paths:
        raise SaneError(f"The supernet cannot be trained. {job.obstacle}\nMend the space, or use --searcher sane.")
    derived = {"depth": supernet.depth, **supernet.decisions(paths[0])}
    search.space = search.space.fixing(derived | {"propagation": "none"})
    first = search.cut_to_fit(settings | {"width": 64})
    if not search.final_trainings:
        return search.add(first, "supernet")
    search.lab.listener.stage("Tuning the derived architecture")
    tuning = Exploration(search, Bayes(search.seed), "tuning")
    tuning.begin(first, "supernet")
    tuning.run()
    return search.winner()
