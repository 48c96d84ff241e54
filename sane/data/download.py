"""A named set's raw files: downloaded once, and checked before they are trusted or kept."""

import hashlib
import os
import pickle
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TypeVar

from sane.errors import SaneError
from sane.storage.atomic import replacing

Parsed = TypeVar("Parsed")

TIMEOUT_SECONDS = (5, 20)  # to connect, and between two pieces of the answer
# What numpy, zipfile and json raise on a file that is cut short or is something else.
PARSE_ERRORS = (
    ValueError,
    LookupError,
    TypeError,
    EOFError,
    OSError,
    zipfile.BadZipFile,
    zlib.error,
    tarfile.TarError,
    pickle.UnpicklingError,
)


@dataclass(frozen=True)
class Remote:
    url: str
    sha256: str | None = None
    zipped: bool = False  # `url` is an archive that holds the file
    inside: str = ""  # the archive's folder that holds it, with a final slash


def data_home() -> Path:
    if folder := os.environ.get("SANE_DATA"):
        return Path(folder).expanduser()
    import pooch

    return Path(pooch.os_cache("sane"))


@dataclass(frozen=True)
class RawFolder:
    path: Path
    files: Mapping[str, Remote]

    def read(self, name: str, parse: Callable[[Path], Parsed]) -> Parsed:
        """Parse a file, fetching it if it is absent. A download is kept only if it parses."""
        path, remote = self.path / name, self.files[name]
        if remote.zipped and not path.exists():
            with self._fetching(name):
                self._unpack(remote.url)
        if path.exists():
            try:
                return _verified(path, remote, parse)
            except PARSE_ERRORS as error:
                raise SaneError(
                    f"{path} is damaged: {_fault(path, error)}.\n"
                    f"Delete it to download it again, or replace it with the one from {remote.url}"
                ) from error
        with self._fetching(name), replacing(path) as scratch:
            _download(remote.url, scratch)
            try:
                return _verified(scratch, remote, parse)
            except PARSE_ERRORS as error:
                raise ValueError(_fault(scratch, error)) from error

    def _unpack(self, url: str) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.path) as scratch_folder:
            _download(url, archive_path := Path(scratch_folder) / "archive.zip")
            for name in self._absent():
                with (
                    _member(archive_path, self.files[name].inside + name, url.endswith(".tgz")) as member,
                    replacing(self.path / name) as scratch,
                    scratch.open("wb") as file,
                ):
                    shutil.copyfileobj(member, file)

    def _absent(self) -> list[str]:
        return [name for name in self.files if not (self.path / name).exists()]

    @contextmanager
    def _fetching(self, name: str) -> Iterator[None]:
        try:
            yield
        except PARSE_ERRORS as error:
            remote = self.files[name]
            others = [other for other in self._absent() if other != name]
            what = f"what its {remote.inside} holds" if remote.inside else "it"
            raise SaneError(
                f"Could not download {name}: {_failure(error)}.\n"
                f"Get it from {remote.url} and {'unpack' if remote.zipped else 'put'} {what} in {self.path}, "
                "or set SANE_DATA to a folder that has it."
                + (f"\nAlso needed there: {', '.join(others)}." if others else "")
            ) from error


@contextmanager
def _member(path: Path, name: str, is_tar: bool) -> Iterator[IO[bytes]]:
    if not is_tar:
        with zipfile.ZipFile(path) as archive, archive.open(name) as member:
            yield member
        return
    with tarfile.open(path) as tar:
        files = {entry.name.removeprefix("./"): entry for entry in tar if entry.isfile()}
        content = tar.extractfile(files[name])
        assert content is not None
        yield content


def _download(url: str, path: Path) -> None:
    import pooch

    pooch.HTTPDownloader(chunk_size=1 << 16, timeout=TIMEOUT_SECONDS)(url, path, None)


def _verified(path: Path, remote: Remote, parse: Callable[[Path], Parsed]) -> Parsed:
    if remote.sha256 and hashlib.sha256(path.read_bytes()).hexdigest() != remote.sha256:
        raise ValueError("its SHA-256 differs from the published file's")
    return parse(path)


def _fault(path: Path, error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    with path.open("rb") as file:
        if file.read(256).lstrip().startswith(b"<"):
            return "it is a web page, not data"
    return f"it is cut short or is another file ({str(error)[:80]})"


def _failure(error: Exception) -> str:
    from requests import exceptions

    if isinstance(error, exceptions.HTTPError) and error.response is not None:
        return f"the server answered {error.response.status_code}"
    causes = {
        exceptions.SSLError: "the server's TLS certificate could not be verified",
        exceptions.Timeout: "the server did not answer in time",
        exceptions.ConnectionError: "there is no connection to the server",
        exceptions.RequestException: "the transfer broke off",
    }
    return next((cause for kind, cause in causes.items() if isinstance(error, kind)), str(error))
