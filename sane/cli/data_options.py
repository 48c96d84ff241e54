"""The options that name a graph, which several commands share."""

from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from sane.errors import SaneError


def _data(text: str, *flags: str, metavar: str | None = None) -> Any:
    return typer.Option(*flags, help=text, metavar=metavar, rich_help_panel="Data", show_default=False)


def _column(text: str) -> Any:
    return _data(text, metavar="COLUMN")


@dataclass
class GraphOptions:
    """Where a graph is."""

    dataset: Annotated[str | None, _data("A named set or a graph file. Default: demo.", metavar="NAME")] = None
    nodes: Annotated[Path | None, _data("A table with a row a node.", metavar="FILE")] = None
    edges: Annotated[Path | None, _data("A table with a row a link.", metavar="FILE")] = None
    features: Annotated[Path | None, _data("More features: .npy, .npz, JSON or a table.", metavar="FILE")] = None
    labels: Annotated[Path | None, _data("Targets in a table of their own.", metavar="FILE")] = None
    id: Annotated[str | None, _column("The node id. Default: the first column.")] = None
    source: Annotated[str | None, _column("A link's sender. Default: the first column.")] = None
    destination: Annotated[str | None, _column("A link's receiver. Default: the second column.")] = None
    weight: Annotated[str | None, _column("A link's weight.")] = None
    ignore: Annotated[list[str] | None, _column("Leave this column out. May be repeated.")] = None
    no_header: Annotated[bool, _data("The tables have no header; columns are 1, 2, …", "--no-header")] = False

    def given(self) -> dict[str, Any]:
        """The options that were set, under the names of the Python interface."""
        options = {key: value for key, value in asdict(self).items() if value not in (None, False, [])}
        return options | ({"header": False} if options.pop("no_header", False) else {})


@dataclass
class DataOptions(GraphOptions):
    """Where a graph is, what to predict, and how to split it."""

    target: Annotated[
        list[str] | None,
        _column("What to predict; several mean multi-label. With --dataset, a type or relation."),
    ] = None
    split: Annotated[str | None, _data("paper, public, a number, or fold:K of ten.", metavar="SPLIT")] = None
    split_column: Annotated[str | None, _column("Holds train, val and test.")] = None
    split_by: Annotated[str | None, _data("time:COLUMN or group:COLUMN.", metavar="RULE")] = None
    inductive: Annotated[bool, _data("Hide held-out nodes while training.", "--inductive")] = False
    directed: Annotated[bool, _data("Keep the directions of links apart.", "--directed")] = False
    task: Annotated[str | None, _data("classification, multi-label, regression, link or edge.", metavar="KIND")] = None
    types: Annotated[
        str | None, _data("For --task link or edge: the types at the two ends, such as user,item.", metavar="A,B")
    ] = None
    metric: Annotated[
        str | None,
        _data("accuracy, balanced_accuracy, auc, f1_micro, f1_macro, mae, rmse, recall@20, mrr, …", metavar="NAME"),
    ] = None

    def arguments(self, memory: str | None, *, in_folds: bool = False) -> dict[str, Any]:
        """`data` and its options, for `search` and `train`."""
        given = self.given()
        general = ["dataset", "split", "inductive", "directed", "task", "metric"]
        if "dataset" in given and len(given.get("target", ())) == 1:  # a node type or a relation
            general, given["target"] = [*general, "target"], given["target"][0]
        if not (particular := [key for key in given if key not in general]):
            return {"data": given.pop("dataset", None), **given}
        if "dataset" in given:
            flag = "--no-header" if particular[0] == "header" else f"--{particular[0].replace('_', '-')}"
            raise SaneError(f"{flag} describes your own tables, so it cannot go with --dataset.\nLeave one out.")
        from sane.data.tables import from_tables

        read = partial(from_tables, target=given.pop("target", ()), memory=memory, **given)
        return {"data": read, "split": given.get("split")} if in_folds else {"data": read()}
