"""A finished comparison, read from its folder."""

from pathlib import Path
from typing import Any

import pandas as pd

from sane.runs.folder import COMPARISON_CONTENTS, copy_contents, read_json
from sane.space.architecture import Architecture


class Comparison:
    def __init__(self, folder: Path, temporary: object = None) -> None:
        self.folder, self._temporary = folder.absolute(), temporary  # a temporary folder lasts as long as this
        self.result: dict[str, Any] = read_json(folder / "result.json")

    def __repr__(self) -> str:
        return f"<Comparison of {', '.join(self.result['winners'])} on {self.result['dataset']}>"

    @property
    def curves(self) -> pd.DataFrame:
        """A row for each model that led a search on validation."""
        return pd.read_csv(self.folder / "curves.csv")

    @property
    def summary(self) -> pd.DataFrame:
        """A row for each entry."""
        return pd.read_csv(self.folder / "summary.csv")

    @property
    def winners(self) -> dict[str, Architecture]:
        """Each entry's winner, from the seed that ended best on validation."""
        return {name: Architecture.from_dict(each) for name, each in self.result["winners"].items()}

    def save(self, folder: str | Path) -> Path:
        """Copy the comparison to a folder that holds none."""
        return copy_contents(self.folder, folder, COMPARISON_CONTENTS)
