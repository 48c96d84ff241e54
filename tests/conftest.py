import os
from urllib.parse import urlsplit

import pytest

from sane.data import download

# One thread, and so one worker, unless a test asks for more: the tests themselves run side by side.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """A missing file must fail its test, and never send it to a publisher."""
    fetch = download._download

    def guarded(url, path):
        assert urlsplit(url).hostname == "127.0.0.1", f"a test asked for {url}"
        fetch(url, path)

    monkeypatch.setattr(download, "_download", guarded)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
