"""Numbers, booleans and dates, however they are spelled. A spelling with two readings is an error."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sane.data.column import MISSING, Column, folded, holds_numbers, respelled
from sane.data.table import Table

TRUE, FALSE = ("true", "yes", "t", "y"), ("false", "no", "f", "n")
# A column is taken for numbers or dates, and its other cells for slips, from this share of its values.
MOSTLY = 0.8

_NUMBER = r"^[+-]?((\d+|[1-9]\d{0,2}([GROUP '’]\d{3})+)([MARK]\d*)?|[MARK]\d+)(e[+-]?\d+)?$|^[+-]?inf(inity)?$"
NUMBER = {mark: _NUMBER.replace("MARK", mark).replace("GROUP", group) for mark, group in (".,", ",.")}
_TIME = r"([ t,]+\d{1,2}:\d\d.*)?$"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
YEAR_FIRST = r"^\d{4}-(0[1-9]|1[0-2])$|^\d{4}[-/.]\d{1,2}[-/.]\d{1,2}" + _TIME
YEAR_LAST = r"^\d{1,2}([-/]\d{1,2}[-/](\d\d)?|\.\d{1,2}\.\d\d)\d\d" + _TIME
MONTH_NAMED = rf"^([a-z]+, )?(\d{{1,2}}[ -]{_MONTH}[ -](\d\d)?\d\d|{_MONTH} \d{{1,2}},? \d{{4}})" + _TIME


def folded_text(column: Column) -> pa.Array:
    return pc.ascii_lower(respelled(column.text, folded))


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(text, pattern).to_numpy(zero_copy_only=False)


def among(text: pa.Array, words: tuple[str, ...]) -> np.ndarray:
    return pc.is_in(text, pa.array(words, text.type)).to_numpy(zero_copy_only=False)


def kind_of_cells(column: Column) -> str:
    """`boolean`, `number`, `date` or `text`."""
    if holds_numbers(column.values) or _plain_numbers(column) is not None:
        return "number"
    text = folded_text(column)
    text = text.filter(~among(text, MISSING))
    if not len(text):
        return "text"
    if among(text, TRUE + FALSE).all():
        return "boolean"
    if matches(_without_unit(text), "|".join(NUMBER.values())).mean() >= MOSTLY:
        return "number"
    return "date" if matches(text, f"{YEAR_FIRST}|{YEAR_LAST}|{MONTH_NAMED}").mean() >= MOSTLY else "text"


def booleans(table: Table, column: Column) -> np.ndarray:
    """1, 0 or NaN for each row."""
    text = folded_text(column)
    true, false = among(text, (*TRUE, "1", "1.0")), among(text, (*FALSE, "0", "0.0"))
    wrong = ~(true | false | among(text, MISSING))
    table.refuse(column.spread(wrong, False), column, "is neither true nor false.\nWrite true, false, 1 or 0.")
    return column.spread(np.where(true | false, true, np.nan), np.nan)


def numbers(table: Table, column: Column) -> np.ndarray:
    """A float64 for each row, NaN where it is missing."""
    values = _plain_numbers(column)
    # Only in a file with semicolons can 1.234 be over a thousand.
    if values is None or (table.separator == ";" and matches(column.text, NUMBER[","]).all()):
        values = _spelled_numbers(table, column)
    if (too_large := np.abs(values) > np.finfo(np.float32).max).any():
        problem = "is infinite, or too large for float32.\nCorrect it, or leave it blank."
        table.refuse(column.spread(too_large, False), column, problem)
    return column.spread(values, np.nan)


def _plain_numbers(column: Column) -> np.ndarray | None:
    if column.values.type == pa.bool_():
        return None
    try:
        column.values[:100].cast(pa.float64(), safe=False)  # a cast that fails still visits every value
        return column.values.cast(pa.float64(), safe=False).to_numpy()
    except pa.ArrowInvalid:
        return None


def _without_unit(text: pa.Array) -> pa.Array:
    """Without a currency or percent sign, if the column uses just one."""
    text = pc.replace_substring(text, "−", "-")
    signs = [sign for sign in "$€£¥%" if pc.match_substring(text, sign).true_count]
    return pc.utf8_trim_whitespace(pc.replace_substring(text, signs[0], "")) if len(signs) == 1 else text


def _spelled_numbers(table: Table, column: Column) -> np.ndarray:
    spelled = folded_text(column)
    text, missing = _without_unit(spelled), among(spelled, MISSING)
    fits = {mark: matches(text, pattern) | missing for mark, pattern in NUMBER.items()}
    mark = max(fits, key=lambda mark: fits[mark].sum())
    table.refuse(
        column.spread(~fits[mark], False),
        column,
        "is not a number like the others.\nCorrect it, leave it blank, or --ignore the column.",
    )
    unclear = fits["."] & fits[","] & matches(text, r"\d[.,]\d")
    if fits["."].all() and fits[","].all() and unclear.any():
        shown = _decimal_marks(table)
        table.refuse(
            column.spread(unclear & (len(shown) != 1), False),
            column,
            "could be a decimal or a number of thousands.\n"
            "Save the column with no thousands separator, or with other than three decimals.",
        )
        mark = shown[0] if shown else mark
    digits = pc.replace_substring_regex(text, f"[ '’{'.,'.replace(mark, '')}]", "")
    plain = pc.if_else(missing, "nan", pc.replace_substring(digits, mark, "."))
    return plain.cast(pa.float64()).to_numpy()


def _decimal_marks(table: Table) -> list[str]:
    """The decimal marks that the table's unmistakable numbers use."""
    numeric = [column for column in table.columns if kind_of_cells(column) == "number"]
    texts = [column.values[:10_000].cast(pa.string()) if column.measured else column.text for column in numeric]
    return [
        mark
        for mark, other in (".,", ",.")
        if any((matches(text, NUMBER[mark]) & ~matches(text, NUMBER[other])).any() for text in texts)
    ]


def is_day_first(table: Table, column: Column, otherwise: bool | None = None) -> bool | None:
    """Whether dates like 01/02/2024 begin with the day. None if the column has no such date."""
    text = folded_text(column)
    numeric = matches(text, YEAR_LAST)
    if not numeric.any():
        return None
    past_twelve = r"(1[3-9]|[23]\d)[-/.]"
    if (numeric & matches(text, rf"^{past_twelve}|^\d+\.")).any():  # dots are never month first
        return True
    if (numeric & matches(text, rf"^\d+[-/]{past_twelve}")).any():
        return False
    table.refuse(
        column.spread(numeric & (otherwise is None), False),
        column,
        "could begin with the day or with the month.\nWrite the dates as 2024-01-31.",
    )
    return otherwise


def days(table: Table, column: Column, day_first: bool | None = None) -> np.ndarray:
    """Days since 1970 in UTC for each row, NaN where missing. `day_first` settles what the cells do not."""
    import pandas as pd

    text = folded_text(column)
    missing, dated = among(text, MISSING), matches(text, f"{YEAR_FIRST}|{YEAR_LAST}|{MONTH_NAMED}")
    order = r"\3-\2-\1" if is_day_first(table, column, day_first) else r"\3-\1-\2"
    for pattern, rewritten in (
        (r"^(\d\d?[-/]\w+[-/])([0-6]\d)\b", r"\120\2"),
        (r"^(\d\d?[-/]\w+[-/])([7-9]\d)\b", r"\119\2"),
        (r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4})", order),
    ):
        text = pc.replace_substring_regex(text, pattern, rewritten)
    cells = pd.Series(pc.ascii_upper(text).to_numpy(zero_copy_only=False))
    values = np.full(len(cells), np.nan)
    impossible = matches(text, r"^\d{4}[-/.](1[3-9]|[2-9]\d)")  # the lenient parser would swap day and month
    for style in ("ISO8601", "mixed"):  # the first is a hundred times faster
        left = dated & ~impossible & np.isnan(values)
        moments = pd.to_datetime(cells[left], format=style, utc=True, errors="coerce").dt.tz_localize(None)
        values[left] = (moments.to_numpy("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")
    table.refuse(
        column.spread(np.isnan(values) & ~missing, False),
        column,
        "is not a date like the others.\nWrite it as 2024-01-31, leave it blank, or --ignore the column.",
    )
    return column.spread(values, np.nan)
