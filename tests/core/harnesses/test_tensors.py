import gzip
import io
import pickle
import zipfile

import numpy as np
import pytest

from testrack.core.harnesses.tensors import difference
from testrack.core.job_file.job import TensorCheck


def raw(*values, dtype="float32"):
    return np.array(values, dtype).tobytes()


def npy(values, dtype="float32"):
    file = io.BytesIO()
    np.save(file, np.array(values, dtype))
    return file.getvalue()


def zipped(name):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(name), npy([1, 2]))
    return file.getvalue()


POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"a" * 64 + b"\nsize 1200\n"


def against_golden(output, expected, **keys):
    return difference(output, expected, TensorCheck(output="out", golden="gold", **keys))


@pytest.mark.parametrize(
    ("output", "expected", "keys"),
    [
        (raw(1.0005, -np.inf), raw(1, -np.inf), {}),
        (raw(1, 2, 3, 4), npy([[1, 2], [3, 4]], "float64"), {}),
        (raw(0, 0), raw(0, 0), {}),
        (npy(3), npy(3), {}),
        (npy([127], "int8"), npy([126], "int8"), {"atol": 1}),
        (npy([[5, 9, 1], [0, 1, 2]]), npy([[8, 7, 0], [1, 5, 6]]), {"top_k": 2}),
        (raw(9, 1, 5, 0), raw(9, 5, 5, 0), {"top_k": 2}),
        (raw(9, 5, 5, 0), raw(9, 5, 5, 0), {"top_k": 2}),
        (npy([1, 2]) + npy([[3]], "int8"), npy([1, 2]) + npy([[3]], "int8"), {}),
        (npy(np.asfortranarray([[1, 2], [3, 4]])), raw(1, 2, 3, 4), {}),
        (npy([1, 2], ">f4"), npy([1, 2], "<f2"), {}),
        (npy([True, False], bool), raw(1, 0, dtype="uint8"), {"dtype": "uint8"}),
        (raw(3), npy(3), {}),
        (raw(7, 9, dtype="int32"), raw(7, 9, dtype="int32"), {}),
        (b"the same words as before\n", b"the same words as before\n", {"dtype": "uint8"}),
        (gzip.compress(b"a", mtime=0), gzip.compress(b"a", mtime=0), {"dtype": "uint8"}),
    ],
    ids=lambda _: "",
)
def test_close_tensors_match(output, expected, keys):
    assert against_golden(output, expected, **keys) is None


@pytest.mark.parametrize(
    ("output", "expected", "keys", "words"),
    [
        (raw(1, np.nan), raw(1, np.nan), {}, "out has NaN in 1 of 2 values, first at index 1"),
        (raw(1, 2), raw(1, np.nan), {"top_k": 1}, "gold has NaN"),
        (raw(0, 0), raw(1e-9, 0), {}, "out is all zeros"),
        (b"", b"", {}, "out is empty"),
        (b"12345", raw(1), {}, "(5 bytes) cannot be read as float32"),
        (raw(1, 2), raw(1), {}, "out has 2 values"),
        (npy([[1, 2]]), npy([[1], [2]]), {}, "shape [1, 2]"),
        (npy([[1, 3], [9, 4]]), npy([[1, 2], [3, 4]]), {}, "2 of 4 values are off"),
        (npy([[1, 3], [9, 4]]), npy([[1, 2], [3, 4]]), {}, "index [1, 0]: 9.0 instead of 3.0, an error of 6"),
        (raw(1), raw(np.inf), {}, "an error of inf"),
        (npy([1], "uint8"), npy([255], "uint8"), {"atol": 2}, "an error of 254"),
        (npy([32010], "int32"), npy([32000], "int32"), {}, "an error of 10"),
        (npy([2**62 + 1], "int64"), npy([2**62], "int64"), {}, "an error of 1"),
        (npy([[2, 1], [2, 1]]), npy([[2, 1], [1, 2]]), {"top_k": 1}, "row 1 has indices [0] instead of [1]"),
        (raw(1, 1, 1), raw(3, 2, 1), {"top_k": 1}, "top 1 differ"),
        (raw(1, 2), raw(2, 1), {"top_k": 2}, "any output would match"),
        (npy([{}], object), raw(1), {}, "cannot be read as .npy"),
        (npy([1, 2])[:-1], raw(1, 2), {}, "cannot be read as .npy"),
        (npy(["a"], str), raw(1), {}, "not real numbers"),
        (npy([1]) + npy([5]), npy([1]) + npy([2]), {}, "array 2 of out differs from array 2 of the golden"),
        (npy([7]) + npy([0]), npy([1]) + npy([2]), {}, "an error of 6.\narray 2 of out is all zeros"),
        (npy([7]) * 12, npy([1]) * 12, {}, "In all, 12 arrays differ"),
        (npy([1]), npy([1]) + npy([2]), {}, "out holds 1 array, but the golden file gold holds 2 arrays"),
        (npy([1]) + npy([2]), raw(1, 2), {}, "out holds 2 arrays"),
        (npy([1]) + raw(2), npy([1]), {}, "out goes on after its last array, for 4 of its bytes"),
        (npy([1]), npy([1]) + npy([2])[:20], {}, "gold (152 bytes) cannot be read as .npy"),
        (npy([32010], "int32"), npy([32000]), {}, "an error of 10"),
        (raw(7, 8, dtype="int32"), raw(7, 9, dtype="int32"), {}, "seems to hold integers, not float32"),
        (raw(1, 2, dtype="float16"), npy([1, 2], "float16"), {}, "Check `dtype`"),
        (npy([True, True], bool), npy([True, False], bool), {}, "True instead of False"),
        (raw(-np.inf), raw(np.inf), {}, "-inf instead of inf"),
        (npy(3), npy(4), {}, "3.0 instead of 4.0"),
        (raw(0, 5, 5, 1), raw(9, 5, 5, 0), {"top_k": 2}, "top 2 differ"),
        (raw(3, 3, 3, 3), raw(1, 0, 0, 0), {"top_k": 2}, "top 2 differ"),
        (raw(1, 2, 3), raw(0, 0, 0), {"top_k": 1}, "any output would match"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_message_says_how_they_differ(output, expected, keys, words):
    assert words in against_golden(output, expected, **keys)


def test_the_worst_value_is_found_far_into_a_large_tensor():
    expected = np.ones(3_000_000, "float32")
    output = expected.copy()
    output[[5, 2_000_000, 2_999_999]] = 2, 9, 3
    message = against_golden(output.tobytes(), expected.tobytes())
    assert "3 of 3,000,000" in message
    assert "index 2000000" in message


@pytest.mark.parametrize("output", [raw(0, 0), raw(1e-9, 0)])
def test_zeros_from_the_reference_driver_prove_nothing(output):
    assert "all zeros" in difference(output, raw(0, 0), TensorCheck(output="out", reference="swiftshader"))


def test_nor_do_its_infinities():
    check = TensorCheck(output="out", reference="swiftshader")
    assert "all infinities" in difference(raw(np.inf), raw(np.inf), check)


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (POINTER, "a git LFS pointer"),
        (zipped("logits.npy"), "an .npz archive"),
        (zipped("logits/data.pkl"), "a PyTorch file"),
        (zipped("logits.bin"), "a zip archive"),
        (pickle.dumps(np.ones(4)), "a Python pickle"),
        (b'\x30\0\0\0\0\0\0\0{"logits":{"dtype":"F32","data_offsets":[0,4]}} ' + raw(1), "a safetensors"),
        (gzip.compress(raw(1, 2), mtime=0), "compressed with gzip"),
        (b"0.5\n", "text"),
        (b"[[1.0, 2.0],\r\n [3, 4e-2]]", "text"),
        (b"class,score\ncat,0.9\n", "text"),
        (b"<!DOCTYPE html>\n<title>404</title>", "HTML"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_of_another_kind_is_named_even_if_both_sides_agree(content, kind):
    assert f"the golden file gold is {kind}" in against_golden(raw(1, 2), content)
    assert f"out is {kind}" in against_golden(content, content)


def test_a_pointer_is_not_even_bytes():
    assert "git lfs pull" in against_golden(POINTER, POINTER, dtype="uint8")


def test_a_file_that_is_named_npy_must_be_one():
    assert "lacks the header" in difference(raw(1), raw(1), TensorCheck(output="out", golden="gold.NPY"))


@pytest.mark.parametrize(
    "start", [b"PK\3\4", b"\x1f\x8b\x08\0", b"\x80\2.?", b"\x80\4\x95?", b"GGUF", b"333?", b'{"a?', b"<ht>"]
)
def test_raw_floats_may_start_like_another_kind(start):
    for content in (start + raw(0.7), start + raw(1, 0, 2) * 9):
        assert against_golden(content, content) is None
