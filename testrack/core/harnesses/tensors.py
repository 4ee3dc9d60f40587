"""How one tensor differs from another. Imports numpy, so import this only to compare."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from testrack.core.errors import TestrackError
from testrack.core.harnesses.file_kinds import LFS_POINTER, TEXT, kind_of
from testrack.core.job_file.job import TensorCheck

Tensor = NDArray[Any]
ARRAY_LIMIT = 50_000
_ARRAYS_SHOWN = 10
_BLOCK_VALUES = 1 << 20
_MAGIC = np.lib.format.MAGIC_PREFIX


class _UnusableError(TestrackError):
    """Nothing can be learnt by comparing this tensor."""


@dataclass(frozen=True)
class _Side:
    name: str
    tensor: Tensor
    is_raw: bool


def difference(output: bytes, expected: bytes, check: TensorCheck) -> str | None:
    """None if they match. The reference driver compares its output with itself, which vets it."""
    source = f"the golden file {check.golden}" if check.golden else f"the output of {check.reference}"
    try:
        ours = _load(output, expected, check.dtype, check.output, check.output)
        theirs = _load(expected, output, check.dtype, check.golden or check.output, source)
    except _UnusableError as error:
        return f"Cannot compare: {error}."
    if len(ours) != len(theirs):
        return f"{check.output} holds {_arrays(ours)}, but {source} holds {_arrays(theirs)}."
    # A base that is wrong in the first array must not excuse a change that spoils the second as well.
    found: list[str] = []
    for got, want in zip(ours, theirs, strict=True):
        try:
            found += filter(None, [_difference(got, want, check)])
        except _UnusableError as error:
            found.append(f"Cannot compare: {error}.")
    more = [f"In all, {len(found):,} arrays differ."] if found[_ARRAYS_SHOWN:] else []
    return "\n".join([*found[:_ARRAYS_SHOWN], *more]) or None


def _difference(ours: _Side, theirs: _Side, check: TensorCheck) -> str | None:
    got, want = _vetted(ours), _vetted(theirs)
    if not got.any() and (want.any() or not check.golden):
        return f"{ours.name} is all zeros."
    if not check.golden and not (want.any() and np.isfinite(want).any()):
        raise _UnusableError(f"{theirs.name} is all {'infinities' if want.any() else 'zeros'}")
    has_raw = ours.is_raw or theirs.is_raw
    if got.size != want.size or (not has_raw and got.shape != want.shape):
        hint = " Check `dtype`." if has_raw and got.nbytes == want.nbytes else ""
        return f"{ours.name} has {_layout(got)}, but {theirs.name} has {_layout(want)}.{hint}"
    shape = (got if theirs.is_raw else want).shape or (1,)
    got, want = got.reshape(shape), want.reshape(shape)
    if (misread := next(filter(_is_misread, (ours, theirs)), None)) and not np.array_equal(got, want):
        raise _UnusableError(f"{misread.name} seems to hold integers, not {check.dtype}; set `dtype`")
    how = _by_rank(got, want, check.top_k) if check.top_k else _by_tolerance(got, want, check)
    return how and f"{ours.name} differs from {theirs.name}: {how}."


def _load(content: bytes, other: bytes, dtype: str, path: str, name: str) -> list[_Side]:
    """The arrays of the file at `path`, which is to be compared with `other`."""
    if not content:
        raise _UnusableError(f"{name} is empty")
    is_raw = not content.startswith(_MAGIC)
    if is_raw:
        _refuse_other_kinds(content, other, dtype, path, name)
    try:
        tensors = [np.frombuffer(content, dtype)] if is_raw else list(_read_npy(content, name))
    except (ValueError, TypeError, OverflowError, MemoryError, SyntaxError, TokenError) as error:
        form = dtype if is_raw else ".npy"
        raise _UnusableError(f"{name} ({len(content):,} bytes) cannot be read as {form}: {error}") from error
    return [
        _Side(f"array {number} of {name}" if len(tensors) > 1 else name, tensor, is_raw)
        for number, tensor in enumerate(tensors, 1)
    ]


def _refuse_other_kinds(content: bytes, other: bytes, dtype: str, path: str, name: str) -> None:
    kind, says_npy = kind_of(content), path.lower().endswith(".npy")
    if kind == LFS_POINTER:
        raise _UnusableError(f"{name} is {kind}, not the file itself; run `git lfs pull`")
    # Any bytes are sound as 8-bit values, and two files of one kind can be compared that way.
    if kind and (says_npy or np.dtype(dtype).itemsize > 1 or kind not in (TEXT, kind_of(other))):
        raise _UnusableError(f"{name} is {kind}, not .npy or raw {dtype}")
    if says_npy:
        raise _UnusableError(f"{name} lacks the header of an .npy file; if it holds raw values, rename it")


def _read_npy(content: bytes, name: str) -> Iterator[Tensor]:
    """Saving to one open file several times, as some runners do, puts the arrays one after another."""
    file = io.BytesIO(content)
    for _ in range(ARRAY_LIMIT):
        yield np.lib.format.read_array(file, allow_pickle=False)
        if not (left := len(content) - file.tell()):
            return
        if not content.startswith(_MAGIC, file.tell()):
            raise _UnusableError(f"{name} goes on after its last array, for {left:,} of its bytes")
    raise _UnusableError(f"{name} holds more than {ARRAY_LIMIT:,} arrays")


def _vetted(side: _Side) -> Tensor:
    name, tensor = side.name, side.tensor
    if tensor.dtype.kind not in "biuf":
        raise _UnusableError(f"{name} holds {tensor.dtype}, not real numbers")
    if not tensor.size:
        raise _UnusableError(f"{name} is empty")
    if (nan := np.isnan(tensor)).any():
        first = _index(int(nan.argmax()), tensor)
        raise _UnusableError(
            f"{name} has NaN in {nan.sum():,} of {nan.size:,} values, first at index {first}"
        )
    return tensor


def _is_misread(side: _Side) -> bool:
    """Small integers, read as wide floats, are all subnormal, and so within any tolerance of each other."""
    tensor = side.tensor
    if not side.is_raw or tensor.dtype not in (np.float32, np.float64):
        return False
    return bool(tensor.min() >= 0 and 0 < tensor.max() < np.finfo(tensor.dtype).smallest_normal)


def _by_tolerance(got: Tensor, want: Tensor, check: TensorCheck) -> str | None:
    # Integers are ids or counts: token 32010 is not nearly token 32000. A double cannot hold them all.
    integers = {got.dtype.kind, want.dtype.kind} != {"f"}
    rtol = 0 if integers else check.rtol
    wide = np.result_type(got, want, "longdouble" if integers else "float64")
    flat_got, flat_want = got.ravel(), want.ravel()
    off, worst, worst_error = 0, 0, 0.0
    for start in range(0, got.size, _BLOCK_VALUES):
        ours, theirs = (flat[start : start + _BLOCK_VALUES].astype(wide) for flat in (flat_got, flat_want))
        with np.errstate(all="ignore"):
            errors = np.where(np.isclose(ours, theirs, rtol=rtol, atol=check.atol), 0, np.abs(ours - theirs))
        off += int(np.count_nonzero(errors))
        if errors.max() > worst_error:
            worst, worst_error = start + int(errors.argmax()), float(errors.max())
    if not off:
        return None
    return (
        f"{off:,} of {got.size:,} values are off (atol {check.atol:g}, rtol {rtol:g}); "
        f"the worst is at index {_index(worst, got)}: {flat_got[worst]!s} instead of {flat_want[worst]!s}, "
        f"an error of {worst_error:.3g}"
    )


def _by_rank(got: Tensor, want: Tensor, k: int) -> str | None:
    width = got.shape[-1]
    if k >= width:
        return f"top_k is {k} and a row has {width} values, so any output would match; lower it"
    (ours, surely_ours), (theirs, surely_theirs) = (_leaders(t.reshape(-1, width), k) for t in (got, want))
    if not surely_theirs.any() and theirs.all():
        return "each row of the right values is flat, so any output would match"
    wrong = ((ours & ~theirs) | (surely_theirs & ~surely_ours)).any(axis=1)
    if not wrong.any():
        return None
    row = int(wrong.argmax())
    found, wanted = (np.flatnonzero(leaders[row])[: 2 * k].tolist() for leaders in (ours, theirs))
    return (
        f"the top {k} differ in {wrong.sum():,} of {wrong.size:,} rows; "
        f"row {row} has indices {found} instead of {wanted}"
    )


def _leaders(rows: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Marks what may be among the k largest of each row, and what is so however a tie is broken."""
    last = np.partition(rows, -k, axis=1)[:, [-k]]
    maybe = rows >= last
    return maybe, np.where(maybe.sum(axis=1, keepdims=True) == k, maybe, rows > last)


def _arrays(sides: list[_Side]) -> str:
    return "1 array" if len(sides) == 1 else f"{len(sides):,} arrays"


def _layout(tensor: Tensor) -> str:
    return f"{tensor.size:,} values of {tensor.dtype} in shape {list(tensor.shape)}"


def _index(flat: int, tensor: Tensor) -> str:
    return str([int(part) for part in np.unravel_index(flat, tensor.shape)] if tensor.ndim > 1 else flat)
