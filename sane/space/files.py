"""Reading the small files that people write, with errors that say where the mistake is."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from sane.errors import SaneError, unknown_name

MAX_BYTES = 1_000_000
_SHOWN_MISTAKES = 3


def read_document(path: Path, kind: str, parse: Callable[[str], Any]) -> Any:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise SaneError(f"it is larger than the limit of {MAX_BYTES:,} bytes")
        return parse(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise SaneError(f"Cannot read the {kind} {path}: {error.strerror}. Check the path.") from None
    except (ValueError, RecursionError) as error:
        raise SaneError(f"{path} is not a valid {kind}: {error}.\nMend the file and run again.") from None


def explain(error: ValidationError, keys: Iterable[str], *, located: bool = True) -> str:
    """pydantic's findings in a few plain lines. `keys` are offered in place of an unknown one."""
    findings = error.errors()
    # A list whose entries are wrong is also reported as too short, which would mislead.
    findings = [finding for finding in findings if finding["type"] != "too_short"] or findings
    lines = []
    for finding in findings[:_SHOWN_MISTAKES]:
        place = list(finding["loc"])
        if finding["type"] == "extra_forbidden":
            message = str(unknown_name("key", place.pop(), keys))
        elif finding["type"] == "value_error":
            message = str(finding["ctx"]["error"])
        elif finding["type"] == "missing":
            message = f"Add the required key {place.pop()!r}."
        else:
            message = (
                f"{finding['msg'].replace('tuple', 'list').replace('Tuple', 'List')}, not {finding['input']!r:.60}."
            )
        lines.append(f"{'.'.join(map(str, place))}: {message}" if place and located else message)
    return "\n".join(lines)
