"""What a network must know of a graph before it sees any batch."""

from dataclasses import dataclass

from sane.graph.graph import Graph, Level
from sane.graph.schema import Relation


@dataclass(frozen=True)
class Layout:
    level: Level = "node"
    type_count: int = 0  # 0: the graph has no schema
    relations: tuple[Relation, ...] = ()
    edge_channels: int = 0  # of `Graph.edge_features`
    pair_channels: int = 0  # of `Pairs.features`

    @classmethod
    def of(cls, graph: Graph) -> "Layout":
        schema, edges, pairs = graph.schema, graph.edge_features, graph.pairs
        return cls(
            graph.level,
            len(schema.types) if schema else 0,
            schema.relations if schema else (),
            0 if edges is None else edges.shape[1],
            pairs.features.width if pairs else 0,
        )


PLAIN = Layout()
