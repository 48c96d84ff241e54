"""An append-only record of finished work, from which a killed command resumes."""

import json
from collections.abc import Callable
from pathlib import Path
from threading import Lock
from typing import Any


class Journal:
    """JSON values by key, a line each. Without a path it only remembers. Safe to use from several threads."""

    def __init__(self, path: Path | None = None) -> None:
        self._path, self._lock = path, Lock()
        self.entries: dict[str, Any] = {}
        if path is not None and path.exists():
            self._read(path)

    def _read(self, path: Path) -> None:
        """Keeps the whole lines. A kill or a full disk can cut the last one short."""
        with path.open("rb+") as file:
            whole = 0
            for line in file:
                try:
                    key, value = json.loads(line if line.endswith(b"\n") else b"")
                except ValueError:
                    break
                self.entries[key] = value
                whole += len(line)
            file.truncate(whole)

    def record(self, key: str, value: Any) -> None:
        with self._lock:
            self.entries[key] = value
            if self._path is not None:
                with self._path.open("a", encoding="utf-8") as file:
                    file.write(json.dumps([key, value]) + "\n")

    def recall(self, key: str, compute: Callable[[], Any]) -> Any:
        if key not in self.entries:
            self.record(key, compute())
        return self.entries[key]
