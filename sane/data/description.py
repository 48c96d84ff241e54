"""Which tables hold a graph, and what to predict on it: the sections of a graph file."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo

from sane.data.reading import Reading, names_of
from sane.errors import SaneError


def _located(given: Any, info: ValidationInfo) -> Any:
    """A graph file's paths are relative to its folder, which is the context."""
    if info.context is None:
        return given
    if not isinstance(given, str):
        raise ValueError("should be a path in quotation marks")
    return info.context / Path(given).expanduser()


Source = Annotated[Any, AfterValidator(_located)]  # whatever `read_table` takes
Ends = Annotated[list[str] | None, Field(min_length=2, max_length=2)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Goal(Section):
    """What to predict and how to split. For a node task, these keys may also stand under the node type."""

    target: str | list[str] | None = None
    split_column: str | None = None
    split_by: str | None = None
    split: str | int | None = None
    inductive: bool = False
    task: str | None = None
    metric: str | None = None

    @property
    def goal_columns(self) -> list[str]:
        split_by = None if self.split_by is None else self.split_by.partition(":")[2]
        return [*names_of(self.target), *names_of(self.split_column), *names_of(split_by)]


class NodeFiles(Goal):
    file: Source = None
    id: str | None = None
    features: Source = None
    labels: Source = None
    ignore: str | list[str] = []
    header: bool = True

    def reading(self, spelled: list[str], usual_id: str | None = None) -> Reading:
        return Reading(self.id or usual_id, header=self.header, ignore=names_of(self.ignore), spelled=spelled)


class EdgeFile(Section):
    file: Source
    source: str | None = None  # node types
    destination: str | None = None
    columns: Ends = None
    relation: str | None = None
    weight: str | None = None
    directed: bool | None = None  # None: only triples and the edges of an edge task are
    ignore: str | list[str] = []
    header: bool = True

    def reading(self, not_ends: list[str], spelled: list[str], usual_ends: list[str]) -> Reading:
        source, destination = self.columns or (None, None)
        others = [*not_ends, *names_of(self.relation), *names_of(self.ignore)]
        return Reading(
            None,
            source,
            destination,
            self.weight,
            header=self.header,
            usual_ends=usual_ends,
            spelled=spelled,
            not_ends=others,
        )


class Task(Goal):
    kind: str = "node"
    type: str | None = None
    edges: str | None = None
    file: Source = None  # the known pairs, or the graphs
    header: bool = True
    id: str | None = None
    membership: str | None = None
    source: str | None = None
    destination: str | None = None
    columns: Ends = None
    train_share: Annotated[float | None, Field(gt=0, le=1)] = None


class Description(Section):
    nodes: dict[str, NodeFiles] = {}
    edges: dict[str, EdgeFile] = {}
    task: Task = Task()

    @property
    def types(self) -> list[str]:
        ends = [end for each in self.edges.values() for end in (each.source, each.destination) if end]
        return list(dict.fromkeys([*self.nodes, *ends])) or ["node"]

    @property
    def files(self) -> list[Any]:
        given = [source for each in self.nodes.values() for source in (each.file, each.features, each.labels)]
        given += [*(each.file for each in self.edges.values()), self.task.file]
        return [source for source in given if source is not None]

    def end_types(self, name: str) -> tuple[str, str]:
        """Of that edge file. With one node type, they go without saying."""
        edges, types = self.edges[name], self.types
        if len(types) > 1 and not (edges.source and edges.destination):
            raise SaneError(f"[edges.{name}] does not say which node types it joins.\nGive its source and destination.")
        return edges.source or types[0], edges.destination or types[0]
