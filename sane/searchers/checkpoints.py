"""Where trainings have got to: in memory, and on disk for those that must outlast a kill."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

import numpy as np

from sane.searchers.bench import Identity, Job
from sane.space.architecture import Architecture
from sane.storage.arrays import load_arrays, save_arrays
from sane.tasks.node import Score
from sane.training.loop import Checkpoint, Course, Epoch


class Checkpoints:
    """Without a folder it only remembers. Safe to use from several threads."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder
        self._held: dict[Identity, Checkpoint] = {}

    def get(self, job: Job) -> Checkpoint | None:
        return self._held.get(job.identity)

    def put(self, job: Job, checkpoint: Checkpoint) -> None:
        self._held[job.identity] = checkpoint
        if path := self._path(job):
            save_arrays(path, _as_arrays(checkpoint))

    def restored(self, job: Job) -> Checkpoint | None:
        """As `get`, after reading what an earlier command left on disk, if that went further."""
        held = self.get(job)
        if (path := self._path(job)) and path.exists():
            saved = _from_arrays(load_arrays(path))
            if held is None or saved.course.epoch > held.course.epoch:
                self._held[job.identity] = saved
        return self.get(job)

    def drop(self, job: Job, *, from_disk: bool) -> None:
        self._held.pop(job.identity, None)
        if from_disk and (path := self._path(job)):
            path.unlink(missing_ok=True)

    def keep_only(self, architectures: Iterable[Architecture]) -> None:
        kept = set(architectures)
        for identity in [identity for identity in list(self._held) if identity[0] not in kept]:
            del self._held[identity]

    def _path(self, job: Job) -> Path | None:
        return self._folder / f"{job.key.replace(' ', '-')}.safetensors" if self._folder and job.lasting else None


def _as_arrays(checkpoint: Checkpoint) -> dict[str, np.ndarray]:
    plain = json.dumps([asdict(checkpoint.course), checkpoint.random_state, checkpoint.parameter_count])
    return {
        "plain": np.frombuffer(plain.encode(), dtype=np.uint8),
        **{f"best.{name}": array for name, array in checkpoint.best.items()},
        **{str(index): array for index, array in enumerate(checkpoint.arrays)},
    }


def _from_arrays(arrays: dict[str, np.ndarray]) -> Checkpoint:
    course, (version, words, gauss), parameter_count = json.loads(arrays["plain"].tobytes())
    course |= {"best": Score(*course["best"]), "curve": [Epoch(*epoch) for epoch in course["curve"]]}
    best = {name.removeprefix("best."): array for name, array in arrays.items() if name.startswith("best.")}
    rest = [arrays[str(index)] for index in range(len(arrays) - len(best) - 1)]
    return Checkpoint(Course(**course), best, rest, (version, tuple(words), gauss), parameter_count)
