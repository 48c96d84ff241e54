"""The SANE paper's searcher: one differentiable search, the largest α of each slot, then tuning by TPE."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field

from sane.errors import SaneError
from sane.searchers.bilevel import Bilevel
from sane.searchers.records import Trial
from sane.searchers.search import Search
from sane.searchers.supernet import Supernet
from sane.searchers.supernet_job import SupernetJob
from sane.space.registry import SEARCHERS
from sane.space.space import Decisions, Domain, Range, nearest
from sane.training.loop import Training

if TYPE_CHECKING:
    import optuna

_SUPERNET = {"depth": 3, "width": 32, "scaling": "quantile", "directions": "both"}
_SUPERNET_SHARE = 0.3
_SUPERNET_EPOCHS = 200
_STEPS = {1: 1.6, 2: 4.2}  # an epoch's work in training steps, by order
_AT_ONCE = 4  # tuning trials asked for together; fixed, so that the workers do not change the search
_TRIES = 50  # rounds in a row without a new candidate, before the space counts as exhausted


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

    supernet = Supernet(search.space, _SUPERNET, search.lab.trainer.device)
    job = SupernetJob(search, supernet, _STEPS[order])
    paths = [] if job.obstacle else job.run(differentiate, _SUPERNET_SHARE, _SUPERNET_EPOCHS)
    if not paths:
        raise SaneError(f"The supernet cannot be trained. {job.obstacle}\nMend the space, or use --searcher sane.")
    derived = {"depth": supernet.depth, **supernet.decisions(paths[0])}
    untuned = _SUPERNET | derived | {"width": 64}
    first = search.add(search.shrunk(untuned) or search.space.closest(supernet.settings | derived), "supernet")
    if not search.final_trainings:
        return first
    search.lab.listener.stage("Tuning the derived architecture")
    _tune(search, derived, [first])
    return search.winner()


def _tune(search: Search, derived: Decisions, waiting: list[Trial]) -> None:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=search.seed))
    barren = 0
    while barren < _TRIES:
        asked: list[optuna.Trial] = []
        spare = search.spare() - sum(search.full_cost(trial.architecture) for trial in waiting)
        while len(asked) < _AT_ONCE and not search.is_full and (spare > 0 or search.is_bound_by_trials):
            asked.append(question := study.ask())
            design = search.space.build(lambda name, domain: _suggest(question, derived, name, domain))  # noqa: B023
            if search.is_new(design[0]) and search.fits(design[0]):
                waiting.append(search.add(design, "tuning"))
                spare -= search.full_cost(design[0])
            question.set_user_attr("architecture", design[0].model_dump_json())
        hopeless = len(search.trials) > _TRIES and not search.ranked()
        if hopeless or not (asked or waiting):
            return
        barren = 0 if waiting else barren + 1
        search.train(waiting, limits=search.limits(search.spare()))
        search.lab.keep_only(trial.architecture for trial in search.ranked()[:1])
        merits = {trial.architecture.model_dump_json(): trial.merit for trial in search.trials}
        for question in asked:
            study.tell(question, merits.get(question.user_attrs["architecture"], -float("inf")))
        waiting = []


def _suggest(question: "optuna.Trial", derived: Decisions, name: str, domain: Domain) -> Any:
    if name in derived:
        return nearest(domain, derived[name])
    if isinstance(domain, Range):
        if domain.whole:
            return question.suggest_int(name, int(domain.low), int(domain.high), log=domain.log)
        return domain.nearest(question.suggest_float(name, domain.low, domain.high, log=domain.log))
    if all(type(value) in (int, float) for value in domain):
        return sorted(domain)[question.suggest_int(name, 0, len(domain) - 1)]
    return domain[question.suggest_categorical(name, range(len(domain)))]
