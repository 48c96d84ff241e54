"""CSV and TSV files as people save them: the separator, the rows above the header, and the cells as text."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from sane.data.files import MAX_COLUMNS, MAX_FILE_BYTES, MAX_ROWS, estimated_lines, open_text, refuse_past
from sane.errors import SaneError

MAX_LINE_LENGTH = 10_000_000
BLOCK_LENGTH = 1 << 23
SAMPLE_LINES, SAMPLE_LENGTH = 100, 1 << 20
TEXT = pa.large_string()


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]  # "" for a column with no name
    title_lines: int  # above the table
    lines_before_data: int
    rows: int  # an estimate
    sample: list[list[str]]  # the first rows


def read_layout(path: Path, header: bool) -> Layout:
    """All that the start of the file shows."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
    with open_text(path) as file:
        start = _block(file, path, SAMPLE_LENGTH)
        start += "".join(_block(file, path, 0) for _ in range(SAMPLE_LINES - start.count("\n")))
        is_whole = not file.read(1)
    rows = max(_line_count(start), 0 if is_whole else estimated_lines(path, start))
    return _layout(list(islice(io.StringIO(start), SAMPLE_LINES)), rows, header, path)


def read_blocks(path: Path, layout: Layout) -> Iterator[tuple[list[pa.Array], np.ndarray | range]]:
    """A few megabytes at a time: each column's cells, and the line on which each row begins."""
    with open_text(path) as file:
        done, length = sum(1 for _ in islice(file, layout.lines_before_data)), 0
        while block := _block(file, path, BLOCK_LENGTH):
            if columns := _regular_rows(block, layout):
                taken = len(columns[0])
                yield columns, range(done + 1, done + taken + 1)
            else:
                columns, starts, taken = _any_rows(block, file, layout, done, path)
                yield columns, done + starts
            done, length = done + taken, length + len(block)
            refuse_past(done, MAX_ROWS, "lines", path)
            refuse_past(length, MAX_FILE_BYTES, "characters", path)


def _block(file: TextIO, path: Path, length: int) -> str:
    block, rest = file.read(length), file.readline(MAX_LINE_LENGTH + 1)
    refuse_past(len(block) - block.rfind("\n") + len(rest) - 2, MAX_LINE_LENGTH, "characters in a line", path)
    return block + rest


def _separator(sample: list[str]) -> str:
    # Quoted text and comments say nothing of the separator, and mislead the sniffer.
    bare = re.sub(r"\"[^\"]*\"|'|^# .*", "", "".join(sample), flags=re.MULTILINE)
    lines = [re.sub(" +", " ", line.strip(" ")) for line in bare.split("\n") if line.strip()]
    sniffer = csv.Sniffer()
    sniffer.preferred = ["\t", ";", ",", "|"]  # commas beside semicolons are decimal commas
    for part, candidates in ((lines, "\t;,|"), (lines[len(lines) // 2 :], "\t;,"), (lines, " ")):
        with suppress(csv.Error):
            return sniffer.sniff("\n".join(part), candidates).delimiter
    return max(",;\t", key=bare.count)


def _layout(sample: list[str], row_count: int, header: bool, path: Path) -> Layout:
    separator = _separator(sample)
    reader = csv.reader(sample, delimiter=separator, skipinitialspace=True)
    rows = [([cell.strip() for cell in row], reader.line_num) for row in reader]
    widths = sorted(_filled_width(cells) for cells, _ in rows if any(cells))
    if not widths:
        raise SaneError(f"{path} is empty.\nGive a table with a row for each node or edge.")
    refuse_past(widths[-1], MAX_COLUMNS, "columns", path)
    usual_width, above = widths[len(widths) // 2], 0
    for cells, line in rows:
        if header:  # a header names most columns; the first may be an unnamed index
            starts_table = any(cells) and 2 * (1 + sum(map(bool, cells[1:]))) > usual_width
        else:
            starts_table = any(cells) and not cells[0].startswith(("# ", "% ", "sep="))
        if starts_table:
            names = cells if header else [str(number + 1) for number in range(len(cells))]
            before = line if header else above
            return Layout(separator, names, above, before, row_count, [row for row, end in rows if end > before])
        above = line
    raise SaneError(f"No table starts in the first lines of {path}.\nRemove whatever stands above it.")


def _filled_width(cells: list[str]) -> int:
    return max((position + 1 for position, cell in enumerate(cells) if cell), default=0)


def _line_count(block: str) -> int:
    return block.count("\n") + (not block.endswith("\n"))


def _regular_rows(block: str, layout: Layout) -> list[pa.Array] | None:
    """The fast way, for a block in which every line is one whole row."""
    if '"' in block and f'{layout.separator} "' in block:
        return None
    names = [str(position) for position in range(len(layout.names))]
    data = block.encode()
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(column_names=names, block_size=len(data) + 1, use_threads=False),
            arrow_csv.ParseOptions(delimiter=layout.separator, newlines_in_values=True, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, TEXT), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    last_line = block[block.rfind("\n", 0, -1) + 1 :]
    if '"' in block and (len(table) != _line_count(block) or last_line.count('"') % 2):
        return None
    return [column.combine_chunks() for column in table.columns]


def _any_rows(
    block: str, rest: Iterable[str], layout: Layout, done: int, path: Path
) -> tuple[list[pa.Array], np.ndarray, int]:
    """Row by row, for cells with line breaks and rows of uneven length. May finish a row from `rest`.

    Gives the columns, each row's line in the block, and the number of lines taken.
    """
    # A strict reader notices a quotation that never ends, but also objects to spaces after one that does.
    unpadded = re.sub(rf'(?<!")" +(?={re.escape(layout.separator)}|$)', '"', block, flags=re.MULTILINE)
    source = chain(io.StringIO(unpadded), rest)
    reader = csv.reader(source, delimiter=layout.separator, skipinitialspace=True, strict=True)
    width, named, line_count = len(layout.names), _filled_width(layout.names), _line_count(block)
    starts: list[int] = []

    def rows() -> Iterator[list[str]]:
        while (start := reader.line_num + 1) <= line_count:
            try:
                cells = next(reader)
            except csv.Error as error:
                raise SaneError(
                    f"{path}, line {done + start}: a quotation mark is out of place ({error}).\n"
                    'Quote the whole cell, and double the marks inside it: "a ""b"" c".'
                ) from error
            if len(cells) != width:
                if not "".join(cells).strip():
                    continue
                if len(cells) < named or "".join(cells[width:]).strip():
                    raise SaneError(
                        f"{path}, line {done + start}: {len(cells)} cells, where line "
                        f"{layout.title_lines + 1} has {width}.\n"
                        f"Mend or remove that row, and quote cells that hold {layout.separator!r}."
                    )
                cells = (cells + [""] * width)[:width]
            starts.append(start)
            yield cells

    columns = list(zip(*rows(), strict=True)) or [()] * width
    return [pa.array(cells, TEXT) for cells in columns], np.array(starts, dtype=np.int32), reader.line_num
