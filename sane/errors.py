"""The one exception that stands for a user's mistake."""

from collections.abc import Iterable
from difflib import get_close_matches


class SaneError(ValueError):
    """Bad input. The message names the cause and the mend; the command line prints it and exits with 2."""


def unknown_name(kind: str, name: object, valid: Iterable[str]) -> SaneError:
    """The error for a failed lookup, with the nearest name and all the valid ones."""
    by_folded = {option.casefold(): option for option in valid}
    nearest = get_close_matches(str(name).casefold(), by_folded, n=1, cutoff=0.5)
    hint = f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""
    return SaneError(f"Unknown {kind} {name!r}.{hint}\nChoose from: {', '.join(by_folded.values())}.")
