"""Named arrays as safetensors files."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import safetensors.numpy

from sane.errors import SaneError
from sane.storage.atomic import replacing


def save_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    content = safetensors.numpy.save({name: np.asarray(array, order="C") for name, array in arrays.items()})
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def load_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        return safetensors.numpy.load_file(path)
    except (OSError, safetensors.SafetensorError) as error:
        raise SaneError(
            f"Cannot read {path}: {error}.\nRestore it, or run the command again in a new folder."
        ) from None
