import io
import pickle
import shutil
import socket
import ssl
import subprocess
import zipfile
from dataclasses import replace
from hashlib import sha256

import numpy as np
import pytest

from sane.data import download
from sane.data.download import RawFolder, Remote
from sane.data.load import load_dataset
from sane.data.named import NAMED
from sane.errors import SaneError
from tests.data.samples import serving

PAGE = b"<!DOCTYPE html><title>Sign in</title>"


def graph_bytes():
    file, part = io.BytesIO(), np.arange(12)[None] % 3
    masks = {f"{key}_masks": part == number for number, key in enumerate(("train", "val", "test"))}
    np.savez(file, node_features=np.eye(12), node_labels=np.arange(12) % 2, edges=[[0, 1]], **masks)
    return file.getvalue()


GRAPH = graph_bytes()


@pytest.fixture
def raw(tmp_path, monkeypatch):
    monkeypatch.setenv("SANE_DATA", str(tmp_path))
    folder = tmp_path / "questions" / "raw"
    folder.mkdir(parents=True)
    return folder


@pytest.fixture
def load_from(monkeypatch):
    def load(url, digest=None):
        entry = replace(NAMED["questions"], files={"questions.npz": Remote(url, digest)})
        monkeypatch.setitem(NAMED, "questions", entry)
        return load_dataset("questions")

    return load


def assert_refused(load_from, url, raw, cause, digest=None):
    before = list(raw.iterdir())
    with pytest.raises(SaneError, match=cause) as caught:
        load_from(url, digest)
    assert all(part in str(caught.value) for part in ("questions.npz", url, str(raw)))
    assert list(raw.iterdir()) == before


def test_a_set_is_downloaded_once(raw, load_from):
    with serving(GRAPH) as url:
        load_from(url, sha256(GRAPH).hexdigest())
    assert load_from(url).problem.graph.node_count == 12
    assert [path.name for path in raw.iterdir()] == ["questions.npz"]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ({"body": PAGE}, "web page"),
        ({"body": PAGE, "status": 404}, "404"),
        ({"body": GRAPH[:500]}, "cut short"),
        ({"body": GRAPH[:500], "length": len(GRAPH)}, "broke off"),
    ],
)
def test_a_bad_answer_is_named_and_leaves_nothing(raw, load_from, answer, cause):
    with serving(**answer) as url:
        assert_refused(load_from, url, raw, cause)


def test_a_download_with_another_hash_is_not_kept(raw, load_from):
    with serving(GRAPH) as url:
        assert_refused(load_from, url, raw, "SHA-256", digest="0" * 64)


@pytest.mark.parametrize(("listening", "cause"), [(False, "no connection"), (True, "in time")])
def test_a_closed_or_silent_server_is_named(raw, load_from, monkeypatch, listening, cause):
    monkeypatch.setattr(download, "TIMEOUT_SECONDS", (5, 0.1))
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listening:
            port.listen()
        assert_refused(load_from, f"http://127.0.0.1:{port.getsockname()[1]}/file", raw, cause)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_a_certificate_must_be_trusted(raw, load_from, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with serving(GRAPH, tls=tls) as url:
        assert_refused(load_from, url, raw, "TLS certificate")
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(certificate))
        assert load_from(url).problem.graph.node_count == 12


@pytest.mark.parametrize(("content", "cause"), [(PAGE, "web page"), (GRAPH[:900], "cut short"), (b"", "cut short")])
def test_a_damaged_file_in_raw_is_named_and_left_alone(raw, load_from, content, cause):
    (raw / "questions.npz").write_bytes(content)
    with serving(GRAPH) as url:
        assert_refused(load_from, url, raw, cause)


def test_a_pickle_with_another_hash_is_never_loaded(tmp_path, monkeypatch):
    monkeypatch.setenv("SANE_DATA", str(tmp_path))
    monkeypatch.setattr(pickle, "loads", lambda *_, **__: pytest.fail("unpickled"))
    (tmp_path / "Cora" / "raw").mkdir(parents=True)
    for name in NAMED["cora"].files:
        (tmp_path / "Cora" / "raw" / name).write_bytes(pickle.dumps([1]))
    with pytest.raises(SaneError, match=r"ind\.cora\.allx is damaged.*SHA-256"):
        load_dataset("cora")


def test_an_archive_yields_only_the_expected_files(raw):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name in ("a", "b", "other"):
            archive.writestr(name, name * 2)
    with serving(file.getvalue()) as url:
        folder = RawFolder(raw, dict.fromkeys("ab", Remote(url, zipped=True)))
        assert folder.read("a", lambda path: path.read_text()) == "aa"
    assert sorted(path.name for path in raw.iterdir()) == ["a", "b"]
