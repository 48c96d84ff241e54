"""Claiming a folder for one command, so that repeating it resumes and nothing else is overwritten."""

import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from sane.errors import SaneError
from sane.space.architecture import Architecture
from sane.space.space import PLAINEST
from sane.storage.atomic import PARTIAL_PREFIX, write_json

FORMAT = 1
SCRATCH = ".unfinished"  # checkpoints and the like, kept only until the command has finished
# Everything that a command writes. result.json comes last, and marks it as finished.
_ALWAYS = ("run.json", "journal.jsonl", "report.html", "result.json")
PAIRS = "pairs.safetensors"
_MODELS = ("architecture.json", "members", "portable")
CONTENTS = ("graph.safetensors", PAIRS, *_MODELS, "trials.csv", "predictions.csv", *_ALWAYS)
_PICTURES = ("efficiency.png", "efficiency.pdf", "scores.png", "scores.pdf")
COMPARISON_CONTENTS = ("curves.csv", "summary.csv", *_PICTURES, *_ALWAYS)


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise SaneError(
            f"Cannot read {path}: {error}.\nRestore it, or run the command again in a new folder."
        ) from None


def read_manifest(folder: Path) -> dict[str, Any]:
    if not (folder / "run.json").is_file():
        raise SaneError(
            f"{folder} is not a run folder: it has no run.json.\nGive the --out folder of a search or training."
        )
    manifest = read_json(folder / "run.json")
    if not isinstance(manifest, dict) or "format" not in manifest:
        raise SaneError(f"{folder / 'run.json'} was not written by sane.\nChoose another folder.")
    if manifest["format"] != FORMAT:
        raise SaneError(
            f"{folder} has format {manifest['format']}, and this version of sane reads {FORMAT}.\nUpgrade sane."
        )
    return manifest


def check_vacant(folder: Path, names: Iterable[str] = CONTENTS) -> None:
    if folder.exists() and not folder.is_dir():
        raise SaneError(f"{folder} is a file, not a folder.\nChoose another --out.")
    for name in names:
        if (folder / name).exists():
            raise SaneError(f"{folder} already holds {name}, which would be overwritten.\nChoose another folder.")


def copy_contents(source: Path, destination: str | Path, names: Iterable[str] = CONTENTS) -> Path:
    folder = Path(destination).expanduser()
    if folder.resolve() != source.resolve():
        check_vacant(folder, names)
        folder.mkdir(parents=True, exist_ok=True)
        for part in (source / name for name in names if (source / name).exists()):
            (shutil.copytree if part.is_dir() else shutil.copy2)(part, folder / part.name)
    return folder


def _with_newer_settings(command: dict[str, Any]) -> dict[str, Any]:
    """A stored command, with the default of every setting that was added after it was written."""
    if "architecture" in command:
        return command | {"architecture": Architecture.from_dict(command["architecture"]).to_dict()}
    plainest = PLAINEST.identity()
    if "entries" in command:
        return command | {"entries": [[name, [how, plainest | space]] for name, (how, space) in command["entries"]]}
    return command | {"space": plainest | command["space"]} if "space" in command else command


def _check_claim(folder: Path, command: dict[str, Any]) -> None:
    if not (folder / "run.json").exists():
        check_vacant(folder, COMPARISON_CONTENTS if command["name"] == "compare" else CONTENTS)
        return
    manifest = read_manifest(folder)
    if manifest.get("failed") and (manifest["command"]["name"] == "compare") == (command["name"] == "compare"):
        return
    earlier = _with_newer_settings(manifest["command"])
    if differing := [key for key in command | earlier if earlier.get(key) != command.get(key)]:
        raise SaneError(
            f"{folder} holds another run, which differs in: {', '.join(differing)}.\n"
            "Nothing was changed. Choose another --out, or delete that folder."
        )


def is_finished(folder: Path, command: dict[str, Any]) -> bool:
    """Whether the folder holds this very command's result. Raises if it holds something else."""
    _check_claim(folder, command)
    return (folder / "result.json").exists()


@contextmanager
def claimed(folder: Path, manifest: dict[str, Any]) -> Iterator[None]:
    """Hold the folder for the manifest's command."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise SaneError(f"Another command is running in {folder}.\nWait for it, or choose another --out.") from None
    try:
        _check_claim(folder, manifest["command"])
        for stray in folder.glob(f"{PARTIAL_PREFIX}*"):
            stray.unlink()
        if (folder / "run.json").exists() and read_manifest(folder)["command"] != manifest["command"]:
            (folder / "journal.jsonl").unlink(missing_ok=True)  # a failed command's
            shutil.rmtree(folder / SCRATCH, ignore_errors=True)
        write_json(folder / "run.json", {"format": FORMAT, **manifest})
        try:
            yield
        except SaneError:
            # The mend will be a different command, which may then have the folder.
            write_json(folder / "run.json", {"format": FORMAT, **manifest, "failed": True})
            raise
        shutil.rmtree(folder / SCRATCH, ignore_errors=True)
    finally:
        lock.release()
