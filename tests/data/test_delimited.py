import csv
import unicodedata

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sane.data import delimited, files
from sane.data.cells import days, numbers
from sane.data.column import column_of
from sane.data.table import Table
from sane.data.table_sources import read_table
from sane.data.tables import from_tables
from sane.errors import SaneError
from tests.data.samples import assert_same, people, ring, saved

NODES = people()
EDGES = ring(NODES.id).assign(w=np.arange(40) + 0.5)
CLEAN = from_tables(NODES, EDGES, target="topic", weight="w")

SAVED_WITH = {
    "plain": {},
    "semicolons": {"sep": ";", "decimal": ","},
    "tabs": {"sep": "\t"},
    "pipes": {"sep": "|"},
    "spaces": {"sep": " "},
    "byte-order mark": {"encoding": "utf-8-sig", "lineterminator": "\r\n"},
    "utf-16": {"encoding": "utf-16", "sep": "\t"},
    "old mac": {"lineterminator": "\r"},
    "quoted": {"quoting": csv.QUOTE_ALL},
    "exponents": {"float_format": "%.9E"},
    "day first": {"date_format": "%d/%m/%Y"},
    "month first": {"date_format": "%m/%d/%y 12:00 AM"},
    "dots": {"date_format": "%d.%m.%Y"},
    "month names": {"date_format": "%d %b %Y"},
}
EDITS = {
    "title": lambda text: f"Our data; 2024\n\n{text}",
    "padded title": lambda text: f"Our data,,\n,,\n{text}",
    "empty rows": lambda text: text.replace("\nn5,", "\n\n  \n,,\nn5,") + "\n\n",
    "stray spaces": lambda text: text.replace(", ", "_").replace(",", " , ").replace("_", ", "),
    "trailing separators": lambda text: text.replace("\n", ",\n"),
    "letter case": lambda text: text.replace("topic", "Topic").replace("True", "TRUE", 1).replace("Oslo", "OSLO", 1),
    "decomposed accents": lambda text: unicodedata.normalize("NFD", text[:900]) + text[900:],
}


@pytest.mark.parametrize("form", [*SAVED_WITH, *EDITS])
def test_files_as_people_save_them_give_the_clean_result(tmp_path, form):
    paths = [saved(frame, tmp_path / f"{n}.csv", **SAVED_WITH.get(form, {})) for n, frame in enumerate((NODES, EDGES))]
    for path in paths if form in EDITS else ():
        path.write_text(EDITS[form](path.read_text("utf-8")), "utf-8")
    assert_same(from_tables(*paths, target="topic", weight="w"), CLEAN)


@pytest.mark.parametrize("suffix", [".csv.gz", ".csv.bz2", ".csv.xz", ".zip", ".parquet"])
def test_compressed_files_and_parquet_give_the_clean_result(tmp_path, suffix):
    path = tmp_path / f"nodes{suffix}"
    NODES.set_index("id").to_parquet(path) if suffix == ".parquet" else saved(NODES, path)
    assert_same(from_tables(path, EDGES, target="topic", weight="w"), CLEAN)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(SaneError, match="Cannot read"):
        from_tables(path, target="topic")


def test_row_numbers_and_comments_are_not_taken_for_edges(tmp_path):
    EDGES.to_csv(path := tmp_path / "edges.csv")
    assert_same(from_tables(NODES, path, target="topic", weight="w"), CLEAN)
    path.write_text("# A graph, 40 nodes\n# From\tTo\tW\n" + EDGES.to_csv(sep="\t", header=False, index=False))
    assert_same(from_tables(NODES, path, target="topic", weight="3", header=False), CLEAN)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(st.tuples(*[st.text("ab1,;'\" \n\té中", max_size=6)] * 2), min_size=1, max_size=12),
    st.sampled_from(",;\t"),
    st.integers(60, 200),
)
def test_cells_survive_whatever_they_hold_and_wherever_blocks_end(tmp_path_factory, rows, separator, block):
    path = tmp_path_factory.getbasetemp() / "cells.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        lines = [("id", "x", "y"), *((f"n{number}", *row) for number, row in enumerate(rows))]
        csv.writer(file, delimiter=separator).writerows(lines)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "BLOCK_LENGTH", block)
        table = read_table(path, "node")
    found = [[table.column(name).cell(row) for name in "xy"] for row in range(len(table))]
    assert found == [[cell.strip() for cell in row] for row in rows]


def parsed(parse, cells, separator=","):
    column = column_of("x", pa.array(cells))
    return parse(Table("t.csv", (column,), np.arange(len(cells)) + 2, "line", separator), column)


@pytest.mark.parametrize(
    "cells",
    [
        ["1,234.5", "2"],
        ["1.234,5", "2"],
        ["1\u00a0234,5", "2"],
        ["$1,234.50", "$2"],
        ["１２３４.５", "+2"],
        ["1'234.5", "2."],
    ],
)
def test_numbers_are_read_in_any_spelling(cells):
    np.testing.assert_array_equal(parsed(numbers, [*cells, "n/a", ""]), [1234.5, 2, np.nan, np.nan])


@pytest.mark.parametrize(
    ("parse", "cells", "separator", "message"),
    [
        (numbers, ["7", "1,234"], ",", "decimal or a number of thousands"),
        (numbers, ["7", "1.234"], ";", "decimal or a number of thousands"),
        (numbers, ["1.5", "2,5", "3.5"], ";", "not a number like"),
        (days, ["", "01/02/2024"], ",", "day or with the month"),
        (days, ["31/01/2024", "01/31/2024"], ",", "not a date like"),
        (days, ["2024-01-31", "2024-02-30"], ",", "not a date like"),
    ],
)
def test_a_cell_with_two_readings_or_none_is_named(parse, cells, separator, message):
    with pytest.raises(SaneError, match=f"line 3, column 'x': '{cells[1]}' .*{message}"):
        parsed(parse, cells, separator)


@pytest.mark.parametrize(
    ("role", "content", "message"),
    [
        ("nodes", b"", "is empty"),
        ("nodes", b"id,topic\n", "no rows"),
        ("nodes", "id,topic\nn0,café\n".encode("cp1252"), "not UTF-8"),
        ("nodes", b"id,topic,topic\nn0,a,b\n", "two columns named"),
        ("nodes", b'id,topic\nn0,a\nn1,"b\nn2,c\n', "line 3: a quotation mark"),
        ("nodes", b"id,x,topic\nn0,1,a\nn1,2,b\nn2,3\nn3,4,a\n", "line 4: 2 cells"),
        ("nodes", NODES.to_csv(index=False).encode() + b"Total,2000,,,,,,\n", "row of totals"),
        ("nodes", NODES.to_csv(index=False).replace(".25", " or so", 1).encode(), "line 2, column 'income'"),
        ("edges", b"n0,n1\nn1,n2\n", "--no-header"),
        ("edges", b"Exported:,today\nfrom,to\nn0,n1\nn1,n2\n", "line 2.*column's name"),
        ("edges", b"a,b\nn0,n1\nn1,\n", "line 3, column 'b'"),
        ("edges", b"a\nn0\n", "one column for the source"),
    ],
    ids=range(12),
)
def test_a_broken_file_is_refused_with_its_cause(tmp_path, role, content, message):
    (path := tmp_path / "table.csv").write_bytes(content)
    with pytest.raises(SaneError, match=message):
        from_tables(**{"nodes": NODES, "edges": EDGES, role: path}, target="topic")


def test_input_past_a_limit_is_refused(tmp_path):
    path = tmp_path / "table.csv"
    for text, unit in (
        ("a," * files.MAX_COLUMNS + "a", "columns"),
        ("a" * 10_000_002, "characters in a line"),
    ):
        path.write_text(text)
        with pytest.raises(SaneError, match=f"limit of [0-9,]+ {unit}"):
            read_table(path, "node")
    with path.open("wb") as file:
        file.truncate(files.MAX_FILE_BYTES + 1)  # a hole: it takes no room
    with pytest.raises(SaneError, match=r"limit of [0-9,]+ bytes"):
        read_table(path, "node")
    path.unlink()
