"""Did the graph help, and was the search worth it? Both are read from result.json."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from sane.report.wording import format_amount, is_error
from sane.space.architecture import Architecture
from sane.tasks.metrics import sign_of

NOISE = 2  # a gap within this many standard errors

# Each baseline's name in a table, and in a sentence.
_BASELINES = {
    "trees": ("Boosted trees", "boosted trees on neighbourhood statistics"),
    "gcn": ("GCN", "a standard GCN"),
    "sgc": ("SGC", "SGC"),
    "gin": ("GIN", "a standard GIN"),
    "blind": ("Type-blind GNN", "the best network found that sees no types"),
    "lightgcn": ("LightGCN", "LightGCN"),
    "kgat": ("KGAT", "KGAT"),
    "ease": ("EASE", "EASE, a linear item-item model"),
    "popularity": ("Popularity", "ranking by popularity"),
    "matrix_factorisation": ("Matrix factorisation", "matrix factorisation"),
    "factorisation_machine": ("Factorisation machine", "a factorisation machine"),
    "common_neighbours": ("Common neighbours", "counting common neighbours"),
    "deepwalk": ("DeepWalk", "DeepWalk"),
    "eges": ("EGES", "EGES"),
    "gcn_align": ("GCN-Align", "GCN-Align"),
    "mlp": ("MLP, no graph", "an MLP that sees no links"),
    "trivial": ("Trivial guess", "the trivial guess"),
}

Standing = Literal["ahead", "noise", "behind"]


@dataclass(frozen=True)
class Gap:
    """The winner's lead over a baseline: positive where the winner is better, whatever the metric."""

    lead: float
    error: float
    beside: float  # the baseline's score, which sets how many digits are shown

    @property
    def standing(self) -> Standing:
        return "noise" if abs(self.lead) <= NOISE * self.error else "ahead" if self.lead > 0 else "behind"

    def amounts(self, metric: str) -> tuple[str, str]:
        """The size of the lead, and its standard error."""
        return format_amount(abs(self.lead), metric, self.beside), format_amount(self.error, metric, self.beside)

    def format(self, metric: str) -> str:
        """`+1.2 ± 0.4`."""
        return ("−" if self.lead < 0 else "+") + " ± ".join(self.amounts(metric))


@dataclass(frozen=True)
class Contender:
    key: str
    name: str
    validation: dict[str, Any]
    headline: dict[str, Any]  # its scores on `headline_split`
    gap: Gap | None = None  # None for the winner


@dataclass(frozen=True)
class Verdict:
    question: str
    answer: str
    standing: Standing
    reason: str


def headline_split(result: dict[str, Any]) -> str:
    return "test" if result["test"] else "validation"


def contenders(result: dict[str, Any]) -> list[Contender]:
    """The winner, then the baselines from the best to the worst. Empty where nothing was trained."""
    split = headline_split(result)
    if (own := result[split]) is None:
        return []
    sign = sign_of(result["metric"])
    baselines = []
    for key, scores in result["baselines"].items():
        theirs = scores[split]
        gap = Gap(sign * (own["ensemble"] - theirs["ensemble"]), theirs["gap_error"], theirs["ensemble"])
        baselines.append(Contender(key, baseline_names(key)[0], scores["validation"], theirs, gap))
    winner = Contender("", "Winner" if result["searcher"] else "Model", result["validation"], own)
    return [winner, *sorted(baselines, key=lambda baseline: -sign * baseline.headline["ensemble"])]


def verdicts(result: dict[str, Any], architecture: Architecture) -> list[Verdict]:
    """An answer to each question that the baselines at hand can settle."""
    baselines, found = contenders(result)[1:], []
    if mlp := next((baseline for baseline in baselines if baseline.key == "mlp"), None):
        question = "Did the graph help?"
        if _reads_links(architecture):
            found.append(_judged(question, mlp, result["metric"], "{}"))
        else:
            found.append(Verdict(question, "No", "noise", "The best network that was found reads no links."))
    if blind := next((baseline for baseline in baselines if baseline.key == "blind"), None):
        question = "Did the types help?"
        if not architecture.is_blind:
            judged = _judged(question, blind, result["metric"], "{}")
            advice = " That one had far less tuning: `sane compare --searchers sane,blind` evens it out."
            found.append(replace(judged, reason=judged.reason + advice * (judged.standing == "ahead")))
        else:
            found.append(Verdict(question, "No", "noise", "The best network that was found is blind to types."))
    if any(baseline.key != "trivial" for baseline in baselines):
        found.append(_judged("Was the search worth it?", baselines[0], result["metric"], "the best baseline, {}"))
    return found


def caveat(result: dict[str, Any]) -> str:
    if result["test"]:
        return "The validation score chose the model, so it is optimistic; trust the test score."
    return "There are no test labels. The validation score chose the model, so it is optimistic."


def baseline_names(key: str) -> tuple[str, str]:
    return _BASELINES.get(key, (key, key))


def _reads_links(architecture: Architecture) -> bool:
    aggregators = {layer["aggregator"].name for layer in architecture.live_layers()}
    return bool(architecture.inputs) or architecture.propagation.name != "none" or aggregators != {"none"}


def _judged(question: str, baseline: Contender, metric: str, phrase: str) -> Verdict:
    gap, rival = baseline.gap, phrase.format(baseline_names(baseline.key)[1])
    assert gap is not None
    lead, error = gap.amounts(metric)
    if is_error(metric):
        reason = f"The winner's error is {lead} {'above' if gap.lead < 0 else 'below'} that of {rival}."
    else:
        reason = f"The winner is {lead} points {'behind' if gap.lead < 0 else 'ahead of'} {rival}."
    if gap.standing == "noise":
        reason += f" With a standard error of {error}, that is noise."
    else:
        reason += f" With a standard error of {error}, that is more than noise."
    answer = {"ahead": "Yes", "noise": "Not clearly", "behind": "No"}[gap.standing]
    return Verdict(question, answer, gap.standing, reason)
