"""Bayesian search, by Optuna's tree-structured Parzen estimator."""

from functools import partial
from typing import TYPE_CHECKING, Any

from sane.searchers.proposer import Proposer
from sane.space.registry import SEARCHERS
from sane.space.space import Chooser, Domain, Range

if TYPE_CHECKING:
    import optuna


@SEARCHERS.register("bayes")
class Bayes(Proposer):
    """Optuna's TPE, after ten random trials."""

    def __init__(self, seed: int) -> None:
        import optuna

        super().__init__(seed)
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
        self._open: dict[int, optuna.Trial] = {}

    def propose(self, number: int) -> Chooser:
        self._open[number] = self._study.ask()
        return partial(_suggest, self._open[number])

    def learn(self, number: int, merit: float) -> None:
        self._study.tell(self._open.pop(number), merit)


def _suggest(question: "optuna.Trial", name: str, domain: Domain) -> Any:
    if isinstance(domain, Range):
        if domain.whole:
            return question.suggest_int(name, int(domain.low), int(domain.high), log=domain.log)
        return domain.nearest(question.suggest_float(name, domain.low, domain.high, log=domain.log))
    if len(domain) == 1:
        return domain[0]
    if all(type(value) in (int, float) for value in domain):
        return sorted(domain)[question.suggest_int(name, 0, len(domain) - 1)]
    return domain[question.suggest_categorical(name, range(len(domain)))]
