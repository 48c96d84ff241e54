"""Phrases that summaries and errors share."""

from collections.abc import Sequence

MAX_QUOTED_LENGTH = 60


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def quoted(value: object) -> str:
    """A user's value on one short line, with control characters escaped."""
    if isinstance(value, str) and len(value) > MAX_QUOTED_LENGTH:
        return f"{value[:MAX_QUOTED_LENGTH]!r}…"
    return repr(value)


def listed(values: Sequence[object], limit: int = 8) -> str:
    return ", ".join([quoted(value) for value in values[:limit]] + ["…"] * (len(values) > limit))


def format_size(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 999.5e6 else f"{size / 1e6:.3g} MB"


def split_line(description: str, train: int, validation: int, test: int) -> str:
    tested = f"{test:,} test" if test else "no test labels"
    return f"Split: {description}; {train:,} train, {validation:,} validation, {tested}"
