"""Element types: NumPy's, the library's, and bfloat16, which NumPy lacks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from anygemm._library import ArgumentTypeError

Host = NDArray[Any]
DType = np.dtype[Any]

bfloat16: DType = np.dtype([("bfloat16", np.uint16)], align=True)
"""The dtype of bfloat16 arrays. NumPy holds their bits, and cannot compute with them."""

F16, F32, F64, I8, I32 = map(np.dtype, ("f2", "f4", "f8", "i1", "i4"))
LIBRARY_TYPES: dict[DType, int] = {F32: 0, F16: 1, bfloat16: 2, F64: 3, I8: 4, I32: 5}
# The library takes any mix of these, and sums in f32.
MIXING_FLOATS = (F32, F16, bfloat16)


def name_of(dtype: DType) -> str:
    return "bfloat16" if dtype == bfloat16 else str(dtype)


def parse_dtype(value: Any) -> DType:
    """Takes what numpy.dtype does, and PyTorch's dtypes, which print as torch.NAME."""
    text = str(value).removeprefix("torch.")
    if text == "bfloat16":
        return bfloat16
    try:
        dtype: DType = np.dtype(value if text == str(value) else text)
    except TypeError as error:
        raise ArgumentTypeError(f"dtype is {value!r}, which is no dtype") from error
    return bfloat16 if dtype.name == "bfloat16" else dtype.newbyteorder("=")


def computable(dtype: DType) -> DType:
    """The dtype in which NumPy computes with such values."""
    return F32 if dtype == bfloat16 else dtype


def promote(first: DType, second: DType) -> DType:
    if first == second:
        return first
    return np.result_type(computable(first), computable(second))


def check_cast(source: DType, target: DType, complaint: str) -> None:
    """Applies NumPy's default rule, same_kind."""
    if not np.can_cast(computable(source), computable(target), "same_kind"):
        raise ArgumentTypeError(complaint.format(name_of(source), name_of(target)))


def convert(array: Host, dtype: DType) -> Host:
    """Rounds to nearest even. Returns the array itself if it has that dtype."""
    if array.dtype == dtype:
        return array
    if array.dtype == bfloat16:
        bits = array.view(np.uint16).astype(np.uint32)
        bits <<= 16
        return bits.view(F32).astype(dtype, copy=False)
    if dtype != bfloat16:
        return array.astype(dtype)
    values = np.atleast_1d(array.astype(F32))
    bits = values.view(np.uint32)
    rounded = np.where(
        np.isnan(values), 0x7FC0, (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    )
    return rounded.astype(np.uint16).view(bfloat16).reshape(array.shape)
