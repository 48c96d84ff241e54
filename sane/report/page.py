"""report.html: one page that needs no other file, no script and no network."""

from functools import partial
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from sane.data.wording import counted
from sane.report import mistakes, plots, verdict, wording
from sane.report.diagram import diagram_of
from sane.report.findings import Findings
from sane.report.standings import against_leader
from sane.searchers.records import Trial
from sane.tasks.metrics import sign_of


def render(page: str, result: dict[str, Any], **values: Any) -> str:
    metric = result["metric"]
    environment = Environment(
        loader=PackageLoader("sane.report", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        baseline_name=lambda key: verdict.baseline_names(key)[0],
        counted=counted,
        metric_name=wording.metric_name,
        describe=wording.describe,
        duration=wording.format_duration,
        score=partial(wording.format_score, metric=metric),
        spread=partial(wording.format_spread, metric=metric),
        percent=partial(wording.format_score, metric="accuracy"),
        thousands="{:,}".format,
        against_leader=partial(against_leader, metric=metric),
    )
    return environment.get_template(f"{page}.html.jinja").render(result=result, **values)


def render_page(findings: Findings) -> str:
    result, metric = findings.result, findings.result["metric"]
    contenders = verdict.contenders(result)
    return render(
        "page",
        result,
        findings=findings,
        metric_name=wording.metric_name(metric),
        lower_is_better=wording.is_error(metric),
        row=wording.row_name(result),
        relations=_relations(result),
        split=verdict.headline_split(result),
        caveat=verdict.caveat(result),
        verdicts=verdict.verdicts(result, findings.architecture),
        contenders=contenders,
        intervals=_intervals(contenders),
        diagram=diagram_of(findings.architecture, pools=wording.row_name(result) == "graph"),
        slot_charts=plots.slot_charts(findings.slots),
        learning_charts=plots.learning_charts(findings.curves, metric),
        trial_chart=plots.trial_chart(findings.trials, metric),
        front_charts=plots.front_charts(findings.trials, metric),
        ranked=_ranked(findings),
        failed=[trial for trial in findings.trials if trial.outcome.error],
        mistakes=_mistakes(findings),
    )


def _intervals(contenders: list[verdict.Contender]) -> list[list[float] | None]:
    """Each score's low end, value and high end, in percent of a shared axis.

    The trivial guess gets none where it is so far off that it would squeeze the others together.
    """
    ends = [
        [row.headline["ensemble"] + side * verdict.NOISE * row.headline["standard_error"] for side in (-1, 0, 1)]
        for row in contenders
    ]
    serious = [end for row, own in zip(contenders, ends, strict=True) if row.key != "trivial" for end in own]
    low, high = min(serious, default=0), max(serious, default=0)
    shown = [own for own in ends if 2 * low - high <= own[1] <= 2 * high - low]
    low, high = min((own[0] for own in shown), default=0), max((own[2] for own in shown), default=0)
    return [
        [round(100 * (end - low) / (high - low), 1) for end in own] if own in shown and high > low else None
        for own in ends
    ]


def _relations(result: dict[str, Any]) -> list[tuple[str, str, float]]:
    """Each one's name, what the validation score loses without it, and that in percent of the largest loss."""
    relations = result.get("relations", [])
    largest = max((each["loss"] for each in relations), default=0)

    def spelled(loss: float) -> str:
        amount = wording.format_amount(abs(loss), result["metric"], result["validation"]["ensemble"])
        return f"−{amount}" if loss < 0 else amount

    return [
        (each["name"], spelled(each["loss"]), round(100 * each["loss"] / largest, 1) if each["loss"] > 0 else 0)
        for each in relations
    ]


def _ranked(findings: Findings) -> list[Trial]:
    """The winner, then the other scored trials from the best down."""
    sign = -sign_of(findings.result["metric"])
    return sorted(
        (trial for trial in findings.trials if trial.outcome.validation is not None),
        key=lambda trial: (
            trial.architecture != findings.architecture,
            sign * (trial.outcome.validation or 0),
        ),
    )


def _mistakes(findings: Findings) -> Any:
    if findings.answers is None:
        return None
    if findings.target.kind == "regression":
        return plots.residual_charts(findings.answers)
    table = mistakes.confusion if findings.target.kind == "classification" else mistakes.label_scores
    return table(findings.answers, findings.target)
