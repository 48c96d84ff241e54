import pytest

from sane.storage.atomic import replacing
from sane.storage.journal import Journal


def test_a_journal_cut_anywhere_keeps_its_whole_lines_and_takes_more(tmp_path):
    path = tmp_path / "journal.jsonl"
    journal = Journal(path)
    for key in "abc":
        journal.record(key, {"é": key})
    whole = path.read_bytes()
    for length in range(len(whole) + 1):
        path.write_bytes(whole[:length])
        Journal(path).record("z", 0)
        assert list(Journal(path).entries) == [*"abc"[: whole[:length].count(b"\n")], "z"]


def test_recall_computes_once(tmp_path):
    assert Journal(tmp_path / "j").recall("key", lambda: 1) == 1
    assert Journal(tmp_path / "j").recall("key", lambda: 2) == 1


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")
    with pytest.raises(OSError, match="full"), replacing(path) as scratch:
        scratch.write_text("ne")
        raise OSError("full")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]
