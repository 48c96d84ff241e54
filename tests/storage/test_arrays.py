import numpy as np
import pytest
import safetensors.numpy

from sane.storage import arrays


@pytest.mark.parametrize("load", [safetensors.numpy.load_file, arrays.map_arrays])
def test_arrays_written_in_chunks_are_what_the_library_reads(tmp_path, monkeypatch, load):
    monkeypatch.setattr(arrays, "CHUNK_BYTES", 16)
    given = {kind: np.arange(15).reshape(3, 5).T.astype(kind) for kind in ("?", "u1", "f2", "i4", "f4", "i8", "f8")}
    given |= {"scalar": np.float32(2), "no rows": np.empty((0, 3)), "no columns": np.empty((3, 0))}
    arrays.save_arrays(tmp_path / "arrays.safetensors", given)
    loaded = load(tmp_path / "arrays.safetensors")
    assert loaded.keys() == given.keys()
    for name, array in given.items():
        np.testing.assert_array_equal(loaded[name], array, strict=True)


def test_walking_a_privately_mapped_file_keeps_its_changes(tmp_path):
    np.save(tmp_path / "x.npy", np.zeros(5000))
    changed = np.load(tmp_path / "x.npy", mmap_mode="c")
    changed += 1
    assert sum(chunk.sum() for chunk in arrays.row_chunks(changed)) == changed.sum() == 5000
