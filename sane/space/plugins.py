"""Users' own choices: Python files and installed packages that register them when imported."""

import hashlib
import importlib.util
import sys
from importlib.metadata import entry_points
from pathlib import Path

import cloudpickle

from sane.errors import SaneError


def load_installed_plugins() -> list[str]:
    """Import every package's `sane.plugins` entry points, and return their names."""
    found = entry_points(group="sane.plugins")
    for entry in found:
        try:
            entry.load()
        except Exception as error:
            raise SaneError(f"The plugin {entry.value} failed to load: {error!r}.\nMend or uninstall it.") from error
    return sorted(found.names)


def load_plugin(file: str | Path) -> tuple[str, str]:
    """Run a Python file, and return its name and a hash of its content."""
    path = Path(file).expanduser()
    spec = importlib.util.spec_from_file_location(f"sane_plugin_{path.stem}", path)
    if spec is None or spec.loader is None or not path.is_file():
        raise SaneError(f"There is no Python file at {path}. Check the path given to --plugin.")
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        raise SaneError(f"The plugin {path} failed to load: {error!r}.\nMend it and run again.") from error
    cloudpickle.register_pickle_by_value(module)  # a worker's process could not import it by name
    return path.name, hashlib.sha256(path.read_bytes()).hexdigest()[:16]
