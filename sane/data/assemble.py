"""The last step of every source: a graph, its answers and a split become a Dataset."""

from collections.abc import Iterator, Sequence

import numpy as np

from sane.data.dataset import Dataset, Problem
from sane.data.splits import Split
from sane.data.targets import Answers, labels_of, target_of
from sane.data.typed import schema_lines
from sane.data.wording import counted, listed, split_line
from sane.errors import SaneError
from sane.graph.graph import Graph


def labelled_part(split: Split, answers: Answers) -> Split:
    """The split without its unlabelled rows."""
    train, validation, test = (
        rows[np.isin(rows, answers.rows)] for rows in (split.train, split.validation, split.test)
    )
    for part, rows in (("training", train), ("validation", validation)):
        if not len(rows):
            raise SaneError(
                f"No labelled {answers.noun} is left for {part} (split: {split.description}; "
                f"{counted(len(answers.rows), f'labelled {answers.noun}')}).\n"
                f"Label more {answers.noun}s, or choose another split."
            )
    return Split(train, validation, test, split.description)


def assemble(
    name: str,
    graph: Graph,
    answers: Answers,
    split: Split,
    *,
    metric: str | None = None,
    inductive: bool = False,
    notes: Sequence[str] = (),
) -> Dataset:
    """`notes` are the source's own lines for the summary."""
    known = labelled_part(split, answers)
    target = target_of(answers, np.concatenate([known.train, known.validation]))
    train, validation = (labels_of(answers, rows, target) for rows in (known.train, known.validation))
    # Unlabelled test nodes stay among the test rows, so that an inductive search hides them too.
    problem = Problem(graph, target, train, validation, split.test, metric, inductive, split.random)
    test = labels_of(answers, known.test, target) if len(known.test) else None
    sizes = split_line(split.description, len(known.train), len(known.validation), len(known.test))
    described = _graph_lines(graph) if graph.schema is None else schema_lines(graph.schema)
    summary = (*described, *notes, *_target_lines(problem, answers, known), sizes)
    return Dataset(name, problem, test, split.description, summary=summary)


def _graph_lines(graph: Graph) -> Iterator[str]:
    links = graph.links
    edges = counted(links.nnz if graph.directed else links.nnz // 2, "edge")
    traits = ["directed" if graph.directed else "undirected"] + ["weighted"] * graph.weighted
    line = f"Graph: {counted(graph.node_count, 'node')}, {edges} ({', '.join(traits)})"
    if graph.parts is not None:
        line += f" in {counted(len(np.unique(graph.parts)), 'graph')}"
    linked = np.diff(links.indptr) > 0
    linked[links.indices] = True
    yield line if linked.all() else f"{line}; {counted(int((~linked).sum()), 'isolated node')}"
    dense, mostly_zero = graph.features.numbers.shape[1], graph.features.indicators.shape[1]
    blocks = [f"{width:,} {kind}" for width, kind in ((dense, "dense"), (mostly_zero, "sparse")) if width]
    yield f"Features: {' and '.join(blocks) or 'none; only the structure is used'}"


def _target_lines(problem: Problem, answers: Answers, split: Split) -> Iterator[str]:
    kind, names = problem.target.kind, problem.target.names
    if kind == "multi-label":
        yield f"Target: multi-label, {counted(len(names), 'label')} ({listed(names)})"
    elif kind == "regression":
        values = problem.train.values
        yield f"Target: regression on {names[0]!r}, from {values.min():g} to {values.max():g} in training"
    else:
        yield f"Target: {answers.columns[0]!r}, {len(names):,} classes ({listed(names)})"
        sizes = np.bincount(problem.train.values, minlength=len(names))
        for size, remark in ((0, f"no training {answers.noun}"), (1, f"one training {answers.noun}")):
            if rare := [name for name, found in zip(names, sizes, strict=True) if found == size]:
                yield f"Classes with {remark}: {listed(rare)}"
        if unseen := sorted(set(answers.classes_of(split.test)[0]) - set(names)):
            yield f"Classes only in the test split, which count as mistakes: {listed(unseen)}"
    if unlabelled := problem.graph.row_count - len(answers.rows):
        yield f"Unlabelled: {counted(unlabelled, answers.noun)}, predicted but never trained on"
