"""Views other libraries' arrays as NumPy's, and gives results their type."""

import ctypes
import sys
from typing import Any

import numpy as np

from anygemm._library import ArgumentTypeError
from anygemm._types import Host, bfloat16

_DLPACK_UNSIGNED, _DLPACK_BFLOAT = 1, 4
# Where dlpack.h puts the code of the element type, by the name of the capsule.
_TYPE_CODE_OFFSETS = {b"dltensor": 20, b"dltensor_versioned": 52}

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(
    ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p
)(("PyCapsule_GetPointer", ctypes.pythonapi))


class _Retyped:
    """Exports an array through DLPack with one type code replaced, as NumPy refuses bfloat16."""

    def __init__(self, source: Any, old_code: int, new_code: int) -> None:
        self.source, self.old_code, self.new_code = source, old_code, new_code
        self.was_replaced = False

    def __dlpack_device__(self) -> Any:
        return self.source.__dlpack_device__()

    def __dlpack__(self, **options: Any) -> Any:
        capsule = self.source.__dlpack__(**options)
        name = _capsule_name(capsule)
        address = _capsule_pointer(capsule, name) + _TYPE_CODE_OFFSETS[name]
        code = ctypes.c_uint8.from_address(address)
        if code.value == self.old_code:
            code.value, self.was_replaced = self.new_code, True
        return capsule


def _view(value: Any) -> Host:
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack__"):
        # NumPy takes bytes for a string, and any other buffer for its elements.
        return np.asarray(memoryview(value) if isinstance(value, bytes) else value)
    exporter = _Retyped(value, _DLPACK_BFLOAT, _DLPACK_UNSIGNED)
    array = np.from_dlpack(exporter)
    return array.view(bfloat16) if exporter.was_replaced else array


def host_view(value: Any, argument: str) -> Host:
    """The value as a NumPy array, which shares its memory if it has any."""
    if isinstance(value, np.ma.MaskedArray):
        raise ArgumentTypeError(f"{argument} is a masked array; fill it first")
    try:
        array = _view(value)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        complaint = f"{argument} cannot be read as an array in host memory: {error}"
        raise ArgumentTypeError(complaint) from error
    if array.dtype.kind == "V" and array.dtype.name == "bfloat16":
        return array.view(bfloat16)
    if array.dtype.kind not in "biufcO" and array.dtype != bfloat16:
        raise ArgumentTypeError(f"{argument} has the dtype {array.dtype}, not numbers")
    return array


def host_input(value: Any, argument: str) -> Host:
    """The same, but copied if its elements are not aligned or in this machine's byte order."""
    is_plain = type(value) is np.ndarray and value.dtype.kind == "f"
    array: Host = value if is_plain else host_view(value, argument)
    if array.flags.aligned and array.dtype.isnative:
        return array
    return array.astype(array.dtype.newbyteorder("="))


def like(result: Host, *sources: Any) -> Any:
    """The result as the array type of the first source that is not a plain NumPy array."""
    is_bfloat16 = result.dtype == bfloat16
    for source in sources:
        if isinstance(source, np.ndarray):
            if is_bfloat16 and source.dtype.name == "bfloat16":
                result, is_bfloat16 = result.view(source.dtype), False
            if type(source) is not np.ndarray:
                return source.__array_wrap__(result)
        elif importer := _importer_of(source):
            if not is_bfloat16:
                return importer(result)
            bits = result.view(np.uint16)
            return importer(_Retyped(bits, _DLPACK_UNSIGNED, _DLPACK_BFLOAT))
    return result if result.ndim else result[()]


def _importer_of(source: Any) -> Any:
    if not hasattr(source, "__dlpack__"):
        return None
    if hasattr(source, "__array_namespace__"):
        return source.__array_namespace__().from_dlpack
    # PyTorch has no such namespace, and a user's subclass lives in a module of its own.
    for kind in type(source).__mro__:
        package = sys.modules.get(kind.__module__.partition(".")[0])
        if package and hasattr(package, "from_dlpack"):
            return package.from_dlpack
    return None
