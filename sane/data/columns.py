"""Columns into features. A recipe is plain JSON, fitted on the training rows, that encodes one column."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from sane.data import cells
from sane.data.column import ID_NAME, Column, holds_numbers
from sane.data.matrices import as_block, incidence, joined
from sane.data.table import Table
from sane.data.wording import counted
from sane.graph.graph import Features

Recipe = dict[str, Any]

MAX_CATEGORIES, MAX_WORDS = 1_000, 5_000  # the commonest are kept
FEW_CATEGORIES = 50  # up to here, repeated phrases are categories and not text
CYCLES = {"time of day": 1.0, "weekday": 7.0, "season": 365.2425}  # in days
# These scripts put no spaces between words, so each character counts as one.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"


def fit_column(table: Table, column: Column, train: np.ndarray) -> tuple[Recipe | None, str]:
    """The column's recipe, or None if it is of no use, and a few words on what it became."""
    kind = "text" if column.categorical else cells.kind_of_cells(column)
    if kind == "number" and _are_codes(column):
        kind = "text"
    if kind == "text":
        recipe, words = _fit_text(column, train)
    else:
        recipe, words = _fit_measure(table, column, train, kind)
    return (None, f"dropped, {words}") if recipe is None else ({"name": column.name, **recipe}, words)


def dense_width(recipe: Recipe) -> int:
    return 1 + 2 * len(recipe.get("cycles", ())) if recipe["kind"] in ("number", "date") else 0


def encode_column(table: Table, recipe: Recipe) -> Features:
    column, kind = table.column(recipe["name"]), recipe["kind"]
    if kind in ("category", "text"):
        return as_block(_counts(column, kind, recipe["values"]), indicators=True)
    values = _measure(table, column, kind, recipe.get("day_first"))
    missing = np.isnan(values)
    parts = [np.where(missing, recipe["fill"], values) - recipe["origin"]]
    for period in recipe.get("cycles", ()):
        angle = 2 * np.pi * (values % period) / period
        parts += [np.nan_to_num(np.sin(angle)), np.nan_to_num(np.cos(angle))]
    blocks = [as_block(np.stack(parts, axis=1, dtype=np.float32), indicators=kind == "boolean")]
    if recipe["flag_missing"]:
        blocks.append(as_block(missing[:, None].astype(np.float32), indicators=True))
    return joined(blocks, len(table), dense_width(recipe))


def _measure(table: Table, column: Column, kind: str, day_first: bool | None = None) -> np.ndarray:
    if kind == "date":
        return cells.days(table, column, day_first)
    return cells.booleans(table, column) if kind == "boolean" else cells.numbers(table, column)


def _are_codes(column: Column) -> bool:
    """Digits that name something: they keep leading zeros, or the column is called an id."""
    if ID_NAME.search(column.name):
        return not cells.matches(column.text, r"[.,]\d*[1-9]").any()
    return not holds_numbers(column.values) and bool(cells.matches(column.text, r"^0\d\d+$").any())


def _fit_measure(table: Table, column: Column, train: np.ndarray, kind: str) -> tuple[Recipe | None, str]:
    values = _measure(table, column, kind)[train]
    known = values[~np.isnan(values)]
    if not len(known):
        return None, "blank in every training row"
    span, blanks = float(np.ptp(known)), len(values) - len(known)
    if not span and not blanks:
        return None, "the same in every training row"
    if kind == "number" and _is_serial(values, train, len(table)):
        return None, "a serial number"
    median = float(np.median(known))
    # float32 keeps seven digits, so values that are far from zero and close together are shifted.
    shifted = kind == "date" or (kind == "number" and abs(median) > 1e4 * span > 0)
    recipe: Recipe = {
        "kind": kind,
        "fill": 0.0 if kind == "boolean" else median,
        "origin": median if shifted else 0.0,
        "flag_missing": blanks > 0,
    }
    words = kind
    if kind == "date":
        cycles = {name: days for name, days in CYCLES.items() if span >= 2 * days and np.ptp(known % days)}
        recipe |= {"cycles": list(cycles.values()), "day_first": cells.is_day_first(table, column)}
        words = f"date ({', '.join(['days', *cycles])})"
    return (
        recipe,
        f"{words}; {counted(blanks, 'blank training cell')} filled and flagged" if blanks else words,
    )


def _is_serial(values: np.ndarray, rows: np.ndarray, row_count: int) -> bool:
    """Whole numbers that follow the rows, or that all differ and leave almost no gaps."""
    if (values != np.rint(values)).any() or len(np.unique(values)) < max(len(values), 4):
        return False
    return bool(not np.ptp(values - rows) or (len(values) >= 20 and np.ptp(values) < 2 * row_count))


def _fit_text(column: Column, train: np.ndarray) -> tuple[Recipe | None, str]:
    filled = column.codes[train][column.codes[train] >= 0]
    if not len(filled):
        return None, "blank in every training row"
    categories, sizes = _vocabulary(column, "category", filled)
    if sizes[0] == len(train):
        return None, "the same in every training row"
    repeating = sizes[sizes > 1].sum() / len(filled)
    phrases = cells.matches(column.text, rf"[\s|,;]|[{UNSPACED}]{{5}}")[filled].mean() >= 0.5
    if phrases and (repeating < 0.5 or len(categories) > FEW_CATEGORIES):
        words, counts = _vocabulary(column, "text", filled)
        kept = words[(counts > 1) & (counts < len(train))][:MAX_WORDS].tolist()
        if kept:
            return {"kind": "text", "values": kept}, f"text, {counted(len(kept), 'word')}"
    if repeating < 0.1:
        return None, "different in nearly every row, like a name or an id"
    kept = categories[sizes > 1][:MAX_CATEGORIES].tolist()
    rare = f" ({len(categories) - len(kept):,} rare left out)" if len(kept) < len(categories) else ""
    return {"kind": "category", "values": kept}, f"category, {counted(len(kept), 'value')}{rare}"


def _terms(column: Column, kind: str) -> tuple[pa.Array, np.ndarray]:
    """The categories or words of the column's values, and the value that each comes from."""
    text = cells.folded_text(column)
    if kind == "category":  # 7.0 is how a table with gaps spells the code 7
        return pc.replace_substring_regex(text, r"^(\d+)\.0$", r"\1"), np.arange(len(text))
    spaced = pc.replace_substring_regex(text, f"[{UNSPACED}]", r" \0 ")
    words = pc.ascii_split_whitespace(pc.replace_substring_regex(spaced, r"[^\pL\pM\pN ]+", " "))
    flat = words.flatten()
    real = pc.not_equal(flat, "")
    return flat.filter(real), pc.list_parent_indices(words).filter(real).to_numpy()


def _vocabulary(column: Column, kind: str, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The terms in the rows with these `codes`, commonest first, and the number of rows that hold each."""
    terms, owners = _terms(column, kind)
    encoded = terms.dictionary_encode()
    holds = incidence(owners, encoded.indices.to_numpy(), (len(column.values), len(encoded.dictionary)))
    counts = np.bincount(codes, minlength=len(column.values)) @ holds
    ranked = pa.table({"term": encoded.dictionary, "count": counts}).filter(counts > 0)
    ranked = ranked.sort_by([("count", "descending"), ("term", "ascending")])
    return ranked["term"].to_numpy(), ranked["count"].to_numpy()


def _counts(column: Column, kind: str, vocabulary: Sequence[str]) -> sparse.csr_array:
    """1 where a row holds a term of the vocabulary; other terms leave no trace."""
    terms, owners = _terms(column, kind)
    places = pc.index_in(terms, pa.array(vocabulary, terms.type)).fill_null(-1).to_numpy()
    # The extra last row, all zero, is where the blank cells' code of -1 points.
    per_value = incidence(owners[places >= 0], places[places >= 0], (len(column.values) + 1, len(vocabulary)))
    return per_value[column.codes]
