"""The tables that a run writes: its predictions and its trials."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.io.common import get_handle
from pyarrow import csv as arrow_csv

from sane.data.dataset import Target
from sane.graph.graph import Graph
from sane.searchers.records import Trial
from sane.space.architecture import Architecture
from sane.space.choice import Choice
from sane.storage.arrays import row_chunks
from sane.storage.atomic import replacing
from sane.tasks.node import Task

# What a spreadsheet would run. `@name`, `-5` and `+44 20` cannot call anything, and keep their spelling.
_FORMULA = r"^([\s\v\pZ]*(?:=|[-+@].*[(|!]))"

RowNames = Callable[[np.ndarray], dict[str, pa.Array]]  # the columns that name some of a graph's rows


def prediction_rows(chunks: Iterable[np.ndarray], task: Task, target: Target, ids: RowNames) -> Iterator[pa.Table]:
    """The table in pieces, from the predictions for consecutive nodes in pieces of any size."""
    names, headings = pa.array(pd.Series(target.names).to_numpy()), [f"p_{name}" for name in target.names]
    spelled = pa.array(map(str, target.names))

    def columns(predictions: np.ndarray) -> dict[str, Any]:
        if task.kind == "regression":
            return {"prediction": predictions[:, 0]}
        decided = task.decide(predictions)
        if task.kind == "classification":
            chosen = names.take(decided.argmax(1))
        else:
            sets = pa.ListArray.from_arrays(np.r_[0, decided.sum(1).cumsum()], spelled.take(decided.nonzero()[1]))
            chosen = pc.binary_join(sets, ";")
        return {"prediction": chosen, **dict(zip(headings, predictions.T, strict=True))}

    return _with_ids(map(columns, _pieces(chunks)), ids)


def embedding_rows(chunks: Iterable[np.ndarray], ids: RowNames) -> Iterator[pa.Table]:
    pieces = ({f"e_{number}": values for number, values in enumerate(piece.T)} for piece in _pieces(chunks))
    return _with_ids(pieces, ids)


def _pieces(chunks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    return chain.from_iterable(map(row_chunks, chunks))


def node_names(graph: Graph, ids: pa.Array | None) -> Callable[[np.ndarray], pa.Array]:
    def spelled(nodes: np.ndarray) -> pa.Array:
        if ids is not None:
            return ids.take(nodes)
        schema = graph.schema
        return pa.array(nodes if schema is None else nodes - schema.starts[schema.node_types[nodes]])

    return spelled


def row_names(graph: Graph, ids: pa.Array | None, id_column: str) -> RowNames:
    """An edge goes by its two ends."""
    spelled = node_names(graph, ids)
    if (pairs := graph.pairs) is None:
        return lambda rows: {id_column: spelled(rows)}
    return lambda rows: {"source": spelled(pairs.ends[rows, 0]), "destination": spelled(pairs.ends[rows, 1])}


def _with_ids(pieces: Iterable[dict[str, Any]], names: RowNames) -> Iterator[pa.Table]:
    start = 0
    for columns in pieces:
        stop = start + len(next(iter(columns.values())))
        named = names(np.arange(start, stop))
        yield pa.table({f"node_{name}" if name in columns else name: ids for name, ids in named.items()} | columns)
        start = stop


def trial_table(trials: Sequence[Trial], winner: Architecture) -> pd.DataFrame:
    def row(trial: Trial) -> dict[str, Any]:
        outcome, choices = trial.outcome, trial.architecture.to_dict()
        layers, training = choices.pop("layers"), trial.architecture.training
        del choices["format"], choices["training"]
        return {
            "trial": trial.number,
            "origin": trial.origin,
            "status": "failed"
            if outcome.error
            else "winner"
            if trial.architecture == winner
            else "trained"
            if outcome.epochs
            else "untrained",
            "validation": outcome.validation,
            "merit": outcome.merit,
            "confirmed_merit": trial.confirmed_merit,
            "epochs": outcome.epochs,
            "seconds": trial.seconds,
            "parameters": outcome.parameters,
            "inference_seconds": trial.inference_seconds,
            "depth": len(layers),
            "aggregators": " ".join(str(layer.aggregator) for layer in trial.architecture.layers),
            "skips": " ".join("on" if layer["skip"] else "off" for layer in layers),
            "layer_settings": _layer_settings(trial.architecture),
            **{key: _spelled(getattr(trial.architecture, key)) for key in choices},
            **{key: str(value) if isinstance(value, Choice) else value for key, value in training},
            "error": outcome.error,
        }

    table = pd.DataFrame(map(row, trials))
    optional = "inference_seconds", "layer_settings", "gradient_clip", "batch_size", "objective"
    return table.drop(columns=[name for name in optional if table[name].isna().all()])


def _layer_settings(architecture: Architecture) -> str | None:
    """What each layer overrides of the network's settings."""
    layers = [
        " ".join(f"{key}={value}" for key, value in layer if value is not None and key not in ("aggregator", "skip"))
        for layer in architecture.layers
    ]
    return " | ".join(layers) if any(layers) else None


def _spelled(value: object) -> str:
    return " ".join(map(str, value)) if isinstance(value, tuple) else str(value)


def write_table(table: pd.DataFrame, path: Path) -> None:
    write_rows([pa.Table.from_pandas(table, preserve_index=False)], path)


def write_rows(pieces: Iterable[pa.Table], path: Path) -> int:
    """Write Parquet, TSV or CSV, by the name, a piece at a time. Returns the number of rows."""
    first, count = next(pieces := iter(pieces)), 0
    with replacing(path) as scratch, ExitStack() as stack:
        if path.suffix.lower() == ".parquet":
            from pyarrow import parquet

            write = stack.enter_context(parquet.ParquetWriter(scratch, first.schema)).write_table
        else:
            separator = "\t" if ".tsv" in path.name.lower() else ","
            file = stack.enter_context(get_handle(scratch, "wb", compression="infer", is_text=False)).handle
            write = partial(_write_text, file, separator)
            header = io.StringIO()
            names = _as_written(pa.array(first.column_names)).to_pylist()
            csv.writer(header, delimiter=separator, lineterminator="\n").writerow(names)
            file.write(header.getvalue().encode())
        for piece in chain([first], pieces):
            write(piece)
            count += len(piece)
    return count


def _write_text(file: IO[bytes], separator: str, piece: pa.Table) -> None:
    safe = pa.table(list(map(_as_written, piece.columns)), piece.column_names)
    texts = [column for column in safe.columns if _is_text(column)]
    # Arrow quotes all of the text or none of it.
    quoted = any(pc.any(pc.match_substring_regex(text, f'["\r\n{separator}]')).as_py() for text in texts)
    options = arrow_csv.WriteOptions(
        include_header=False, delimiter=separator, quoting_style="needed" if quoted else "none"
    )
    arrow_csv.write_csv(safe, buffer := pa.BufferOutputStream(), options)
    file.write(buffer.getvalue())


def _is_text(cells: pa.Array | pa.ChunkedArray) -> bool:
    return cells.type in (pa.string(), pa.large_string())


def _as_written(cells: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """What a spreadsheet would run gets a leading `'`. Labels are spelled as in the `p_` headings."""
    if cells.type == pa.bool_():
        return pc.if_else(cells, "True", "False")
    if cells.type == pa.float64():
        return pc.replace_substring_regex(cells.cast(pa.string()), r"^(-?\d+)$", r"\1.0")
    if _is_text(cells) and pc.any(pc.match_substring_regex(cells, _FORMULA)).as_py():
        return pc.replace_substring_regex(cells, _FORMULA, r"'\1")
    return cells
