"""A finished run, read from its folder."""

import json
import warnings
from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import torch

from sane.data.dataset import Target
from sane.data.memory import Memory, Need, refuse_past_memory
from sane.errors import SaneError, unknown_name
from sane.features.member import Member, is_portable, output_chunks
from sane.graph.graph import Graph
from sane.graph.layout import Layout
from sane.runs.export import check_exportable, pyg_source
from sane.runs.folder import copy_contents, read_json, read_manifest
from sane.runs.graph_model import GraphModel
from sane.runs.members import channels_of, load_member
from sane.runs.model import Model
from sane.runs.new_graph import matching_rows, read_new_graph, with_its_features
from sane.runs.recommending import Recommender, load_pairs, renumbered
from sane.runs.stored_graph import load_graph
from sane.runs.tables import embedding_rows, prediction_rows, row_names, write_rows
from sane.sampling.sampler import is_large
from sane.space.architecture import Architecture
from sane.storage.arrays import load_arrays
from sane.tasks.node import Task, task_from_dict
from sane.tasks.ranking import with_links
from sane.training.inference import inference_cost
from sane.training.machine import device_named
from sane.training.workers import Workers


def averaged_chunks(
    task: Task, members: list[Member], graph: Graph, known: np.ndarray | None = None, threads: int = 1
) -> Iterator[np.ndarray]:
    """The ensemble's predictions, for one run of nodes after another.

    Only a large graph uses the `threads`, so that other predictions are the same wherever they are asked for.
    """
    chunks = output_chunks(members, graph, known)
    with Workers(1, threads if is_large(graph) else 1) as workers:
        while logits := workers.submit(next, chunks, None).result():
            yield np.mean([task.predictions(each) for each in logits], axis=0)


class Run:
    """What `search`, `train` and `load` return."""

    def __init__(self, folder: Path, device: str = "auto", keep_alive: object = None) -> None:
        """`keep_alive` is whatever would delete a temporary `folder`."""
        self.folder, self._device, self._keep_alive = folder.absolute(), device_named(device), keep_alive
        self._manifest = read_manifest(folder)
        if self._manifest["command"]["name"] == "compare":
            raise SaneError(
                f"{folder} holds a comparison, which has no model.\nGive the --out folder of a search or training."
            )
        if not (folder / "result.json").exists():
            raise SaneError(f"The run in {folder} is unfinished.\nRepeat its command to resume it.")
        self.result: dict[str, Any] = read_json(folder / "result.json")
        self._data = self._manifest["data"]
        self._target = Target(self._manifest["task"]["kind"], tuple(self._data["outputs"]))

    def __repr__(self) -> str:
        scores = {split: self.result[split]["mean"] for split in ("validation", "test") if self.result[split]}
        shown = "".join(f", {split} {self.result['metric']} {score:.4g}" for split, score in scores.items())
        return f"<Run on {self.result['dataset']}{shown}>"

    @cached_property
    def architecture(self) -> Architecture:
        try:
            return Architecture.load(self.folder / "architecture.json")
        except SaneError as error:
            if plugins := ", ".join(self._manifest["plugins"]):
                raise SaneError(f"{error}\nThe run used {plugins}. If you trust it, pass it to --plugin.") from None
            raise

    @property
    def trials(self) -> pd.DataFrame:
        """A row for each candidate; empty for `train`."""
        path = self.folder / "trials.csv"
        return pd.read_csv(path) if path.exists() else pd.DataFrame()

    def predict(
        self,
        data: object = None,
        *,
        embeddings: bool = False,
        top: int | None = None,
        pairs: object = None,
        **tables: Any,
    ) -> pd.DataFrame:
        """A row for each node of the run's own graph, of `data`, or of new tables (`nodes=`, `edges=`, …).

        With `embeddings`, the rows hold what the first member's head reads, in place of predictions. A ranking gives
        each source's `top` candidates (20) among those that it does not have, or scores a table of `pairs`.
        """
        return pa.concat_tables(self._rows(data, embeddings, top, pairs, **tables)).to_pandas()

    def write(
        self,
        path: str | Path,
        data: object = None,
        *,
        embeddings: bool = False,
        top: int | None = None,
        pairs: object = None,
        **tables: Any,
    ) -> int:
        """Stream the rows of `predict` into a CSV, TSV or Parquet file, and return their number."""
        return write_rows(self._rows(data, embeddings, top, pairs, **tables), Path(path).expanduser())

    def _rows(
        self, data: object, embeddings: bool, top: int | None, pairs: object, memory: Memory = None, **tables: Any
    ) -> Iterator[pa.Table]:
        tables = {key: value for key, value in tables.items() if value is not None}
        ranks, header = self._target.kind == "ranking", pairs is None or tables.pop("header", True)
        if not ranks and (top is not None or pairs is not None):
            raise SaneError("--top and --pairs are for runs that predict links or align graphs.\nLeave them out.")
        group, known = "members", None
        stored = load_graph(self.folder / "graph.safetensors")
        own = partial(with_its_features, self._data, stored, memory)
        if data is None and not tables:
            graph, ids = own(), stored.ids
        else:
            graph, ids = read_new_graph(self._data, data, tables, (own, stored.ids), memory)
            is_bound = not is_portable(self.architecture)
            if is_bound and (known := matching_rows(stored.graph, stored.ids, graph, ids)) is None:
                group = "portable"
        members = self._members(group, Layout.of(stored.graph))
        if ranks:
            fitted, taken = load_pairs(self.folder)
            if data is None and not tables:
                graph = with_links(graph, fitted)
            else:
                rows = known if is_bound else matching_rows(stored.graph, stored.ids, graph, ids)
                fitted, taken = (renumbered(each, rows, stored.graph.node_count) for each in (fitted, taken))
            encoding = self._data["encoding"]
            end_names = encoding.get("ends", {}).get(encoding.get("predicted"), ())
            recommender = Recommender(members, graph, ids, fitted, taken, known, end_names)
            return recommender.rows(top, pairs, embeddings, header)
        if is_large(graph) and members[0].network.runs_by_layers:
            needs = [
                Need(inference_cost(members[0].network, graph).memory, "a layer's states"),
                Need(8 * graph.links.nnz, "its links"),
            ]
            refuse_past_memory(needs, memory, "Predicting on this graph")
        if group == "portable":
            model = "its best model that works on any graph, which the reported scores are not of"
            warnings.warn(f"This graph is unrelated to the run's, so the run uses {model}.", stacklevel=3)
        names = row_names(graph, ids, self._data["id_column"])
        if embeddings:
            states = output_chunks(members[:1], graph, known, embeddings=True)
            return embedding_rows((each.numpy(force=True) for (each,) in states), names)
        task = self._task(group)
        chunks = averaged_chunks(task, members, graph, known, torch.get_num_threads())
        return prediction_rows(chunks, task, self._target, names)

    def model(self, member: int = 0) -> Model:
        """One trained member as an `nn.Module` in evaluation mode: `model(x, edge_index)` gives its logits."""
        weights = {name: torch.from_numpy(array) for name, array in self._weights(member).items()}
        layout, directed = Layout.of(load_graph(self.folder / "graph.safetensors").graph), self._data["directed"]
        network = self.architecture, *channels_of(weights)[:2]
        if layout.level == "graph":
            model: Model = GraphModel(*network, layout.edge_channels, directed, self._data["encoding"])
        elif layout.level != "node":
            raise SaneError("This run scores pairs of nodes, which model(x, edge_index) cannot.\nUse run.predict.")
        elif layout.type_count:
            raise SaneError("This run's graph has types, which model(x, edge_index) is not given.\nUse run.predict.")
        else:
            model = Model(*network, directed)
        model.load_state_dict(weights)
        return model.eval()

    def export(self, format: str = "json") -> str:
        """The architecture as JSON, or as the source of a Python file that needs only torch and PyG."""
        if format not in ("json", "pyg"):
            raise unknown_name("format", format, ("json", "pyg"))
        if format == "json":
            return json.dumps(read_json(self.folder / "architecture.json"), indent=2) + "\n"
        check_exportable(Layout.of(load_graph(self.folder / "graph.safetensors").graph), self.architecture)
        return pyg_source(
            self.architecture,
            in_channels=sum(self._data["sizes"][1:]),
            number_channels=self._manifest["channels"][0],
            late_channels=self._manifest["channels"][1],
            target=self._target,
            task=self._task("members"),
            directed=self._data["directed"],
            weighted=self._data["weighted"],
        )

    def save(self, folder: str | Path) -> Path:
        """Copy the run to a folder that holds none."""
        return copy_contents(self.folder, folder)

    def _task(self, group: str) -> Task:
        return task_from_dict(self._manifest["ensembles"].get(group, self._manifest)["task"])

    def _member_count(self, group: str) -> int:
        if group in self._manifest["ensembles"]:
            return self._manifest["ensembles"][group]["size"]
        if group == "portable" and self._manifest["ensembles"]:
            inputs = ", ".join(choice.name for choice in self.architecture.inputs)
            raise SaneError(
                f"This graph is unrelated to the run's, and the model's inputs ({inputs}) describe that one's nodes.\n"
                "Train on this graph, or with an architecture that leaves those inputs out."
            )
        raise SaneError(
            "This run stopped at the architecture, so it has no model.\nRun `sane train` on its architecture.json."
        )

    def _members(self, group: str, layout: Layout) -> list[Member]:
        _ = self.architecture  # names the plugin, if one is missing
        folders = [self.folder / group / str(index) for index in range(self._member_count(group))]
        return [load_member(folder, self._data["sizes"], self._device, layout) for folder in folders]

    def _weights(self, member: int) -> dict[str, np.ndarray]:
        if not 0 <= member < (count := self._member_count("members")):
            raise SaneError(f"There is no member {member}. Choose from 0 to {count - 1}.")
        return load_arrays(self.folder / "members" / str(member) / "model.safetensors")
