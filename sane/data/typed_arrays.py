"""Typed graphs that arrive as arrays: named sets and PyG's HeteroData."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from sane.data.arrays import GraphArrays, answers_of, checked_edges, checked_weights
from sane.data.assemble import assemble, labelled_part
from sane.data.dataset import Dataset, TaskKind
from sane.data.edge_features import encode_attributes, fit_attributes
from sane.data.edge_split import split_edges
from sane.data.matrices import Matrix, no_features
from sane.data.matrix_encoding import encode_matrix, fit_matrix, recipe_words
from sane.data.memory import Memory
from sane.data.ranking import link_dataset
from sane.data.splits import Split, choose_split
from sane.data.typed import EdgeSet, NodeSet, all_ids, numbered_ids, refuse_too_many, typed_graph, with_pairs
from sane.data.wording import listed, quoted
from sane.errors import SaneError, unknown_name
from sane.graph.graph import Graph
from sane.graph.keys import distinct, pair_keys

EdgeType = tuple[str, str, str]  # as in PyG: the source type, the relation and the destination type
EDGE_LABEL = "edge_label"
TargetName = str | int | Sequence[str] | None


@dataclass(frozen=True, eq=False)
class NodeArrays:
    count: int
    x: Matrix | None = None
    y: np.ndarray | None = None
    splits: Sequence[Split] = ()
    ids: pa.Array | None = None


@dataclass(frozen=True, eq=False)
class EdgeArrays:
    edge_index: np.ndarray
    edge_weight: np.ndarray | None = None
    fields: Mapping[str, np.ndarray] = field(default_factory=dict)  # those with a row an edge, for an edge task
    splits: Sequence[Split] = ()


@dataclass(frozen=True, eq=False)
class TypedArrays:
    nodes: dict[str, NodeArrays]
    edges: dict[EdgeType, EdgeArrays]
    directed: bool | None = None  # of relations within one type; None: unless every edge is listed both ways


def as_typed(arrays: GraphArrays, directed: bool | None) -> TypedArrays:
    edges = EdgeArrays(arrays.edge_index, arrays.edge_weight)
    return TypedArrays({"node": NodeArrays(arrays.node_count, arrays.x)}, {("node", "links", "node"): edges}, directed)


def typed_node_dataset(
    name: str,
    arrays: TypedArrays,
    target: TargetName,
    split: str | int | None,
    inductive: bool,
    kind: TaskKind | None,
    metric: str | None,
    memory: Memory,
) -> Dataset:
    predicted = _target_type(arrays, target)
    own = arrays.nodes[predicted]
    answers = answers_of(own.y, own.count, kind)
    chosen = choose_split(split, answers.rows, answers.strata(), own.splits)
    encoding, notes = _fit(arrays, [predicted], None)
    encoding["level"] = "node"
    graph, ids = encode_typed_arrays(encoding, arrays, memory)
    notes.append(f"Predicted: nodes of type {quoted(predicted)}")
    dataset = assemble(name, graph, answers, chosen, metric=metric, inductive=inductive, notes=notes)
    return replace(dataset, ids=ids, encoding=encoding)


def typed_link_dataset(
    name: str, arrays: TypedArrays, target: TargetName, split: str | int | None, metric: str | None, memory: Memory
) -> Dataset:
    predicted = _target_edge_type(arrays, target)
    encoding, notes = _fit(arrays, [predicted[0], predicted[2]], predicted)
    dataset = link_dataset(name, *_sets(encoding, arrays), split, metric=metric, notes=notes, memory=memory)
    assert dataset.problem.graph.schema is not None
    kept = {relation.name for relation in dataset.problem.graph.schema.relations}
    unused = [key for each in encoding["relations"] if each["name"] not in kept for key in each["listed"]]
    relations = [each for each in encoding["relations"] if each["name"] in kept]
    return replace(dataset, encoding=encoding | {"level": "link", "relations": relations, "unused": unused})


def typed_edge_dataset(
    name: str,
    arrays: TypedArrays,
    target: TargetName,
    split: str | int | None,
    inductive: bool,
    kind: TaskKind | None,
    metric: str | None,
    memory: Memory,
) -> Dataset:
    predicted, label = _labelled_edge_type(arrays, target)
    own = arrays.edges[predicted]
    encoding, notes = _fit(arrays, [predicted[0], predicted[2]], predicted)
    relation = encoding["relations"][0]
    relation["weighted"] = label != "edge_weight"  # a field that holds the labels is no input
    attributes = None if label == "edge_attr" else own.fields.get("edge_attr")
    answers = answers_of(own.fields[label], own.edge_index.shape[1], kind, "edge", label)
    if own.splits:
        chosen = choose_split(split, answers.rows, answers.strata(), own.splits)
    else:
        columns = () if attributes is None else attributes.reshape(len(attributes), -1).T
        chosen = split_edges(split, answers, _listed(arrays, relation), columns)
    if attributes is not None:
        encoding |= fit_attributes(attributes, labelled_part(chosen, answers).train)
        notes.append(f"edge_attr: {recipe_words(encoding['edge_attr'])}")
    encoding["level"] = "edge"
    graph, ids = encode_typed_arrays(encoding, arrays, memory)
    notes.append(f"Predicted: the edges of {quoted(relation['name'])}")
    dataset = assemble(name, graph, answers, chosen, metric=metric, inductive=inductive, notes=notes)
    return replace(dataset, ids=ids, encoding=encoding)


def encode_typed_arrays(encoding: Mapping[str, Any], arrays: TypedArrays, memory: Memory) -> tuple[Graph, pa.Array]:
    nodes, edges = _sets(encoding, arrays)
    graph = typed_graph(nodes, edges, encoding["level"], memory)
    if graph.level == "edge":
        relation = encoding["relations"][0]
        pairs = _listed(arrays, relation)
        count, attributes = pairs.ends.shape[1], _checked(arrays, tuple(relation["listed"][0])).fields.get("edge_attr")
        features = encode_attributes(attributes, encoding, count) if "edge_attr" in encoding else no_features(count)
        graph = with_pairs(graph, pairs, features)
    return graph, all_ids(nodes)


def _target_type(arrays: TypedArrays, target: TargetName) -> str:
    labelled = [name for name, nodes in arrays.nodes.items() if nodes.y is not None]
    if target is not None:
        if not isinstance(target, str) or target not in arrays.nodes:
            raise unknown_name("node type", target, arrays.nodes)
        return target
    if not labelled:
        raise SaneError('No node type has y.\nSet y on the type to predict, or give task="link".')
    if len(labelled) > 1:
        raise SaneError(f"Several node types have y: {listed(labelled)}.\nName the one to predict as target.")
    return labelled[0]


def _target_edge_type(arrays: TypedArrays, target: TargetName) -> EdgeType:
    names = _names(list(arrays.edges))
    if target is None:
        if len(paired := _paired(arrays, list(arrays.edges))) != 1:
            choices = listed(list(names.values())) or "it has none"
            raise SaneError(f"Which relation's links are to be predicted?\nName one as target: {choices}.")
        return paired[0][0]
    for key, name in names.items():
        if target in (name, "_".join(key), key, list(key)):
            return key
    raise unknown_name("relation", target, names.values())


def _labelled_edge_type(arrays: TypedArrays, target: TargetName) -> tuple[EdgeType, str]:
    """And its field that holds the labels. `target` names the one or the other."""
    keys, label = list(arrays.edges), EDGE_LABEL
    fields = sorted({name for edges in arrays.edges.values() for name in edges.fields})
    if target in fields or (target is not None and len(keys) == 1 and target not in (keys[0], keys[0][1])):
        label = str(target)
    elif target is not None:
        keys = [_target_edge_type(arrays, target)]
    labelled = _paired(arrays, [key for key in keys if label in arrays.edges[key].fields])
    if not labelled:
        raise SaneError(
            f"The edges have no {quoted(label)} with a row for each column of edge_index.\n"
            f"Set it, or name another field as target: {listed(fields) or 'there is none'}."
        )
    if len(labelled) > 1:
        choices = listed(list(_names([group[0] for group in labelled]).values()))
        raise SaneError(f"Several relations have {quoted(label)}: {choices}.\nName one, with {EDGE_LABEL}, as target.")
    return labelled[0][0], label


def _names(keys: Sequence[EdgeType]) -> dict[EdgeType, str]:
    """PyG's own name for a relation, unless that says too little."""
    uses = Counter(name for _, name, _ in keys)
    return {key: key[1] if uses[key[1]] == 1 and key[1] != "to" else "_".join(key) for key in keys}


def _edge_set(arrays: TypedArrays, key: EdgeType, flipped: bool = False) -> bytes:
    """Equal for edge types that join the same nodes."""
    return distinct(pair_keys(*_checked(arrays, key).edge_index[:: -1 if flipped else 1])).tobytes()


def _paired(arrays: TypedArrays, keys: Sequence[EdgeType]) -> list[list[EdgeType]]:
    """Each edge type, with the later one, if any, that lists the same edges the other way."""
    groups: list[list[EdgeType]] = []
    waiting: dict[tuple[str, str, bytes], list[list[EdgeType]]] = {}
    for key in keys:
        if mirrored := waiting.get((key[2], key[0], _edge_set(arrays, key, flipped=True))):
            mirrored.pop(0).append(key)
            continue
        groups.append([key])
        if edges := _edge_set(arrays, key):
            waiting.setdefault((key[0], key[2], edges), []).append(groups[-1])
    return groups


def _fit(arrays: TypedArrays, first_types: list[str], first: EdgeType | None) -> tuple[dict[str, Any], list[str]]:
    refuse_too_many(len(arrays.nodes), len(arrays.edges))
    groups = _paired(arrays, sorted(arrays.edges, key=lambda key: key != first))
    names = _names([group[0] for group in groups])
    relations = [
        {
            "name": names[group[0]],
            "undirected": _is_undirected(arrays, group[0]),
            "weighted": True,
            "listed": list(map(list, group)),
        }
        for group in groups
    ]
    types = [
        {"name": name, **fit_matrix(arrays.nodes[name].x, f"x of {quoted(name)}")}
        for name in dict.fromkeys([*first_types, *arrays.nodes])
    ]
    notes = [f"x of {quoted(each['name'])}: {recipe_words(each)}" for each in types if each["width"]]
    return {"form": "typed arrays", "types": types, "relations": relations, "unused": []}, notes


def _is_undirected(arrays: TypedArrays, key: EdgeType) -> bool:
    if key[0] != key[2] or arrays.directed is not None:
        return key[0] == key[2] and not arrays.directed
    return _edge_set(arrays, key) == _edge_set(arrays, key, flipped=True)


def _checked(arrays: TypedArrays, key: EdgeType) -> EdgeArrays:
    if key not in arrays.edges:
        return EdgeArrays(np.empty((2, 0), np.int64))
    edges, counts = arrays.edges[key], (arrays.nodes[key[0]].count, arrays.nodes[key[2]].count)
    ends = checked_edges(edges.edge_index, counts, f"edge_index of {key}")
    weights = None if edges.edge_weight is None else checked_weights(edges.edge_weight, ends.shape[1])
    return replace(edges, edge_index=ends, edge_weight=weights)


def _sets(encoding: Mapping[str, Any], arrays: TypedArrays) -> tuple[list[NodeSet], list[EdgeSet]]:
    """In the encoding's order. A type or a relation that the arrays lack is empty."""
    known_types = [each["name"] for each in encoding["types"]]
    known = {tuple(key) for each in encoding["relations"] for key in each["listed"]} | {*map(tuple, encoding["unused"])}
    for what, unknown in (("node type", arrays.nodes.keys() - known_types), ("edge type", arrays.edges.keys() - known)):
        if unknown:
            raise SaneError(f"The model was trained without the {what} {quoted(min(unknown))}.\nLeave it out.")
    nodes = []
    for name, recipe in zip(known_types, encoding["types"], strict=True):
        own = arrays.nodes.get(name, NodeArrays(0, np.empty((0, recipe["width"]))))
        features = encode_matrix(own.x, recipe, f"x of {quoted(name)}", own.count, "node")
        nodes.append(NodeSet(name, features, numbered_ids(own.count) if own.ids is None else own.ids))
    return nodes, [_merged(arrays, relation) for relation in encoding["relations"]]


def _listed(arrays: TypedArrays, relation: Mapping[str, Any]) -> EdgeSet:
    """A relation's edges as its first edge type lists them."""
    return _merged(arrays, {**relation, "listed": relation["listed"][:1]})


def _merged(arrays: TypedArrays, relation: Mapping[str, Any]) -> EdgeSet:
    """A relation's edges, from the edge type that lists them and from its mirror."""
    listings = [(_checked(arrays, tuple(key)), way) for key, way in zip(relation["listed"], (1, -1), strict=False)]
    weighted = [(each, way) for each, way in listings if each.edge_weight is not None and relation["weighted"]]
    ends = np.hstack([each.edge_index[::way] for each, way in weighted or listings])
    weights = np.concatenate([np.asarray(each.edge_weight) for each, _ in weighted]) if weighted else None
    source, _, destination = relation["listed"][0]
    return EdgeSet(relation["name"], source, destination, ends, weights, relation["undirected"])
