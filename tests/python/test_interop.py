"""Other libraries' arrays, and the structs that stand for those of anygemm.h."""

import array
import ctypes
import os
import subprocess
from pathlib import Path

import anygemm
import numpy as np
import pytest
from anygemm import _structs
from numpy.testing import assert_array_equal


class Foreign:
    """An array of a library that offers nothing but DLPack."""

    def __init__(self, inner):
        self.inner = inner

    def __dlpack__(self, **options):
        return self.inner.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.inner.__dlpack_device__()

    def __array_namespace__(self):
        return self

    @staticmethod
    def from_dlpack(source):
        return Foreign(np.from_dlpack(source))


def test_dlpack_arrays_come_back_as_their_own_type(device, draw):
    a, b, out = draw(3, 4), draw(5, 4).T, np.zeros((3, 5), "f4")
    for first, second in (Foreign(a), Foreign(b)), (a, Foreign(b)):
        found = anygemm.matmul(first, second, device=device)
        assert_array_equal(found.inner, a @ b, strict=True)
    anygemm.matmul(a, b, Foreign(out), device=device)
    assert_array_equal(out, a @ b)


def test_an_export_that_fails_is_blamed_on_its_argument(draw):
    class Elsewhere(Foreign):
        def __dlpack__(self, **options):
            raise BufferError("it is on another device")

    with pytest.raises(TypeError, match="^b .* another device"):
        anygemm.matmul(draw(2), Elsewhere(draw(2)))


def test_buffers_and_lists(device):
    matrix = memoryview(array.array("f", range(6))).cast("B").cast("f", (2, 3))
    out = array.array("f", [0, 0])
    vector = (ctypes.c_float * 3)(1, 0, 2)
    assert anygemm.matmul(matrix, vector, out, device=device) is out
    assert list(out) == [4, 13]
    assert anygemm.matmul(b"\1\2", [3, 4], device=device) == 11


def test_a_subclass_is_kept(draw):
    class Tagged(np.ndarray):
        pass

    assert type(anygemm.matmul(draw(2, 2), draw(2, 2).view(Tagged))) is Tagged


C_NAMES = {
    "Attention": "attention",
    "DeviceLimits": "device_limits",
    "DeviceOptions": "device_options",
    "DeviceRecord": "device_info",
    "ErrorRecord": "error",
    "HostOperands": "host_operands",
    "Matrix": "matrix",
    "Operands": "operands",
    "PlanInfo": "plan_info",
    "Problem": "problem",
    "Span": "span",
    "Tensor": "tensor",
}


def test_the_structs_are_laid_out_as_in_the_header():
    lines = ["#include <anygemm.h>", "#include <stddef.h>"]
    for name, struct in vars(_structs).items():
        if not hasattr(struct, "_fields_"):
            continue
        c_name = f"anygemm_{C_NAMES[name]}"
        facts = [f"sizeof({c_name}) == {ctypes.sizeof(struct)}"]
        for field, _ in struct._fields_:
            is_in_span = name == "Operands" and field != "argument_bytes"
            member = field.replace("_bytes", ".bytes") if is_in_span else field
            facts += [
                f"offsetof({c_name}, {member}) == {getattr(struct, field).offset}"
            ]
        lines += [f'_Static_assert({fact}, "{fact}");' for fact in facts]
    assert len(lines) > 150
    headers = Path(__file__).resolve().parents[2] / "backend/include"
    command = [os.environ.get("CC", "cc"), "-fsyntax-only", "-xc", "-I", headers, "-"]
    subprocess.run(command, input="\n".join(lines), text=True, check=True)
