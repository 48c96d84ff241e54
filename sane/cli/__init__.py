"""The command line. Nothing heavy is imported until a command runs."""

import io
import sys
import warnings

from sane.cli.commands import app
from sane.errors import SaneError


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # the drawing's arrows, in a terminal that lacks them
    warnings.formatwarning = lambda message, *_, **__: f"Note: {message}\n"
    try:
        app(prog_name="sane")
    except SaneError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        print(f"Error: {error}.\nFinished work is kept: mend this, then repeat the command.", file=sys.stderr)
        sys.exit(2)
