import io
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from facecore.io.archive import Archive, save_archive


def packed(save=np.savez, **members):
    file = io.BytesIO()
    save(file, **{"kind": "model", "version": 1, **members})
    return file.getvalue()


def with_member(data):
    file = io.BytesIO(packed())
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.npy", data)
    return file.getvalue()


@given(
    arrays.arrays(st.sampled_from(["<f4", ">f8", "i1", "u8", "?", "c8"]), arrays.array_shapes(min_dims=0, min_side=0))
)
def test_arrays_come_back_as_contiguous_copies(array):
    array = np.nan_to_num(array).T
    for save in (np.savez, np.savez_compressed):
        back = Archive(packed(save, a=array), "model", 1).array("a", array.dtype.type, array.shape)
        assert np.array_equal(back, array) and back.flags.c_contiguous and back.flags.writeable


def test_files_are_plain_npz_and_repeatable(tmp_path):
    path = tmp_path / "測試 é.npz"
    save_archive(path, "model", 1, {"a": np.arange(3), "name": np.array("é"), "none": np.array("")})
    archive, first = Archive(path, "model", 2), path.read_bytes()
    assert (archive.version, archive.text("name"), archive.text("none")) == (1, "é", "")
    with np.load(path) as file:
        save_archive(tmp_path / "again.npz", "model", 1, {key: file[key] for key in ("a", "name", "none")})
    assert (tmp_path / "again.npz").read_bytes() == first


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (b"frame,timestamp", "not an .npz"),
        (packed(a=np.zeros(99))[:-40], "cut short"),
        (packed(version=2), "version 2 model; this facecore reads up to version 1"),
        (packed(version=0), "version is 0"),
        (packed(kind="profile"), "'profile', not a 'model'"),
        (packed(a=np.array([{}])), "not a plain array"),
        (b"PK\5\6" + bytes(18), "not a facecore model"),
        (with_member(b"\x93NUMPY\2\0\xff\xff\xff\x7f"), "not a plain array"),
        (
            with_member(b"\x93NUMPY\1\0\x43\0{'descr': '<f8', 'fortran_order': False, 'shape': (9999999999,), }\n"),
            "claims",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_by_name(tmp_path, data, message):
    (tmp_path / "bad.npz").write_bytes(data)
    with pytest.raises(ValueError, match=f"bad.npz .*{message}"):
        Archive(tmp_path / "bad.npz", "model", 1)


def test_a_decompression_bomb_is_refused():
    with pytest.raises(ValueError, match="would unpack to"):
        Archive(with_member(bytes(65 << 20)), "model", 1)


@given(st.integers(0), st.integers(1, 255))
def test_a_changed_byte_is_refused_or_harmless(place, change):
    data = bytearray(packed(a=np.arange(40.0)))
    data[place % len(data)] ^= change
    try:
        array = Archive(bytes(data), "model", 1).array("a", np.float32, (40,))
    except ValueError as error:
        assert "given as bytes" in str(error)
    else:
        assert array.tolist() == list(range(40))


@pytest.mark.parametrize(
    ("stored", "dtype", "nan", "message"),
    [
        ([1.0], np.float32, False, "shape"),
        ([1.0, np.nan], np.float32, False, "not finite"),
        ([1.0, np.inf], np.float32, True, "not finite"),
        ([1.0, 1e300], np.float32, False, "not finite"),
        ([1.0, 2.5], np.int32, False, "holds float64"),
        ([1, 1 << 32], np.int32, False, "out of range"),
        (["a", "b"], np.float32, False, "holds str"),
    ],
)
def test_arrays_are_checked(stored, dtype, nan, message):
    with pytest.raises(ValueError, match=message):
        Archive(packed(a=stored), "model", 1).array("a", dtype, (2,), nan=nan)


def test_indices_are_checked():
    archive = Archive(packed(a=[0, 4], b=[-1]), "model", 1)
    assert archive.indices("a", (None,), 5).dtype == np.int32
    for key, count, message in (("a", 4, "index"), ("b", 4, "index"), ("c", 4, "missing")):
        with pytest.raises(ValueError, match=message):
            archive.indices(key, (None,), count)
