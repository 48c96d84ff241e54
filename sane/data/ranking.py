"""Link and alignment tasks, whose labels are pairs of nodes. Held-out pairs never reach the graph."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sane.data.dataset import Dataset, Labels, Problem, Target
from sane.data.memory import Memory
from sane.data.splits import Split, ranks_within, seed_of, split_at
from sane.data.typed import EdgeSet, NodeSet, all_ids, graph_ends, schema_lines, typed_graph
from sane.data.wording import counted, quoted, split_line
from sane.errors import SaneError
from sane.graph.graph import Graph
from sane.graph.keys import are_among, distinct, key_ends, pair_keys

PAIR_BOUNDS = (0.8, 0.9)  # the shares of the pairs at which validation and test begin
KNOWN_TRAINED = 5 / 6  # of the pairs that `train_share` makes known; the others validate
ECHO = 0.5  # a relation gives the links away if more than this share of its edges are links


def link_dataset(
    name: str,
    nodes: Sequence[NodeSet],
    edges: Sequence[EdgeSet],
    split: Split | str | int | None = None,
    *,
    metric: str | None = None,
    notes: Sequence[str] = (),
    memory: Memory = None,
) -> Dataset:
    """The first of `edges` is predicted. `split` divides its rows, or seeds a division."""
    links, *others = edges
    keys = _keys(links, unordered=links.source == links.destination)
    usable = np.ones(len(keys), bool) if links.weights is None else links.weights > 0
    if links.source == links.destination:
        usable &= links.ends[0] != links.ends[1]
    if not isinstance(split, Split):
        split = _seeded_split(links, keys, np.flatnonzero(usable), seed_of(split))
    parts, lines = _parts(split, keys, usable)
    if dropped := int(np.count_nonzero(~usable)):
        lines.append(f"Left out: {counted(dropped, 'link')} of weight 0, or from a node to itself")
    others, echo_lines = _without_echoes(others, links, keys[~are_among(keys, keys[parts[0]])])
    trained = links.take(parts[0])
    if trained.places is not None:  # other relations that the same rows spell
        others = [each if each.places is None else each.take(np.isin(each.places, trained.places)) for each in others]
    graph = typed_graph(nodes, [trained, *others], "link", memory)
    lines += [*echo_lines, f"Target: links of {quoted(links.name)}; the graph holds only those for training"]
    dataset = _ranking_dataset(name, nodes, graph, links, parts, split.description, metric, [*notes, *lines])
    assert graph.schema is not None
    listed = _keys(links, unordered=links.undirected)
    replies = key_ends(distinct(listed[usable & ~are_among(listed, listed[np.concatenate(parts)])]))
    return replace(dataset, unscored=Labels(*graph_ends(graph.schema, replace(links, ends=replies))))


def alignment_dataset(
    name: str,
    nodes: Sequence[NodeSet],
    edges: Sequence[EdgeSet],
    pairs: EdgeSet,
    split: Split | str | int | None = None,
    *,
    train_share: float | None = None,
    metric: str | None = None,
    notes: Sequence[str] = (),
    memory: Memory = None,
) -> Dataset:
    """`pairs` join the first type to the second. `split` divides them, or seeds a division."""
    keys = _keys(pairs, unordered=False)
    if not isinstance(split, Split):
        bounds = PAIR_BOUNDS if train_share is None else (KNOWN_TRAINED * train_share, train_share)
        sources, source_of_row = np.unique(pairs.ends[0], return_inverse=True)
        positions = (np.random.default_rng(seed := seed_of(split)).permutation(len(sources)) + 0.5) / len(sources)
        description = f"random {_shares(bounds)}, seed {seed}"
        split = split_at(np.arange(len(keys)), positions[source_of_row], description, bounds)
    parts, lines = _parts(split, keys, np.ones(len(keys), bool))
    others, echo_lines = _without_echoes(edges, pairs, keys)
    graph = typed_graph(nodes, others, "alignment", memory)
    lines += [*echo_lines, f"Target: for each {quoted(pairs.source)} node, its match in {quoted(pairs.destination)}"]
    return _ranking_dataset(name, nodes, graph, pairs, parts, split.description, metric, [*notes, *lines])


def _shares(bounds: Sequence[float]) -> str:
    return "/".join(f"{100 * share:.3g}" for share in np.diff([0, *bounds, 1]))


def _keys(edges: EdgeSet, *, unordered: bool, flipped: bool = False) -> np.ndarray:
    """A number for each edge, equal where the ends are."""
    first, second = np.sort(edges.ends, axis=0) if unordered else edges.ends[:: -1 if flipped else 1]
    return pair_keys(first, second)


def _seeded_split(links: EdgeSet, keys: np.ndarray, rows: np.ndarray, seed: int) -> Split:
    """Of directed links, each source's first in a seeded order trains. The order of the rows changes nothing."""
    generator = np.random.default_rng(seed)
    pairs, pair_of_row = np.unique(keys[rows], return_inverse=True)
    if links.undirected:
        # Both ends are candidates too, and a fixed share of a node's links would let its degree give the rest away.
        positions = generator.permutation(len(pairs)) / max(len(pairs), 1)
        return split_at(rows, positions[pair_of_row], f"random {_shares(PAIR_BOUNDS)}, seed {seed}", PAIR_BOUNDS)
    # A pair that is listed both ways trains if either of its sources needs it.
    listed, listed_of_row = np.unique(_keys(links, unordered=False)[rows], return_inverse=True)
    sources = key_ends(listed)[0]
    ranks, sizes = ranks_within(sources, generator)
    # One offset for each source rounds its shares at random, so that sources of few links are held out too.
    positions = (ranks + generator.random(int(sources.max(initial=0)) + 1)[sources]) / sizes
    positions = np.where(ranks == 0, 0, positions)[listed_of_row]
    earliest = np.ones(len(pairs))
    np.minimum.at(earliest, pair_of_row, positions)
    description = f"random {_shares(PAIR_BOUNDS)} within each source, seed {seed}"
    return split_at(rows, earliest[pair_of_row], description, PAIR_BOUNDS)


def _oriented(keys: np.ndarray) -> np.ndarray:
    """The ends of undirected links. A hash picks the source, or the lower number would always be it."""
    ends = key_ends(keys)
    return np.where(keys.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(63), ends[::-1], ends)


def _parts(split: Split, keys: np.ndarray, usable: np.ndarray) -> tuple[list[np.ndarray], list[str]]:
    """The rows of training, validation and test. A pair counts only in the first of them that lists it."""
    listed = [rows[usable[rows]] for rows in (split.train, split.validation, split.test)]
    parts = [listed[0]]
    for rows in listed[1:]:
        parts.append(rows[~are_among(keys[rows], keys[np.concatenate(parts)])])
    repeats = sum(map(len, listed)) - sum(map(len, parts))
    return parts, [f"Left out: {counted(repeats, 'held-out row')} whose pair an earlier part has"] * bool(repeats)


def _without_echoes(edges: Sequence[EdgeSet], pairs: EdgeSet, hidden: np.ndarray) -> tuple[list[EdgeSet], list[str]]:
    """A relation that mostly repeats the `pairs` loses the `hidden` ones, and one that only mirrors them goes."""
    one_type = pairs.source == pairs.destination
    targets = distinct(_keys(pairs, unordered=one_type))
    kept, lines = [], []
    for each in edges:
        if {each.source, each.destination} == {pairs.source, pairs.destination}:
            keys = _keys(each, unordered=one_type, flipped=each.source != pairs.source)
            if np.array_equal(distinct(keys), targets):
                lines.append(f"Left out: relation {quoted(each.name)}, which mirrors what is predicted")
                continue
            if np.count_nonzero(are_among(keys, targets)) > ECHO * len(keys):
                shown = ~are_among(keys, hidden)
                lost = counted(int(np.count_nonzero(~shown)), "edge")
                lines.append(f"Left out: {lost} of {quoted(each.name)}, which would give away what is predicted")
                each = each.take(shown)
        kept.append(each)
    return kept, lines


def _ranking_dataset(
    name: str,
    nodes: Sequence[NodeSet],
    graph: Graph,
    pairs: EdgeSet,
    parts: list[np.ndarray],
    description: str,
    metric: str | None,
    notes: Sequence[str],
) -> Dataset:
    assert graph.schema is not None
    labels = []
    for rows in parts:
        keys = distinct(_keys(pairs.take(rows), unordered=pairs.undirected))
        ends = key_ends(np.sort(pair_keys(*_oriented(keys))) if pairs.undirected else keys)
        labels.append(Labels(*graph_ends(graph.schema, replace(pairs, ends=ends))))
    train, validation, test = labels
    noun = "link" if graph.level == "link" else "pair"
    for part, chosen in (("training", train), ("validation", validation)):
        if not len(chosen.rows):
            raise SaneError(
                f"No {noun} is left for {part} (split: {description}; {counted(pairs.ends.shape[1], noun)}).\n"
                f"Give more {noun}s, or choose another split."
            )
    problem = Problem(graph, Target("ranking", (pairs.name,)), train, validation, np.empty(0, np.int64), metric)
    summary = (*schema_lines(graph.schema), *notes, split_line(description, *(len(each.rows) for each in labels)))
    return Dataset(name, problem, test if len(test.rows) else None, description, all_ids(nodes), summary=summary)
