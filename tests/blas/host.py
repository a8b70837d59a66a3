"""Loads, calls and unloads builds of caller.c as its arguments say, and checks each result."""

import ctypes
import os
import sys

process = ctypes.CDLL(None)
process.dlopen.restype = ctypes.c_void_p
process.dlerror.restype = ctypes.c_char_p
MODES = {
    "now": os.RTLD_NOW,
    "lazy": os.RTLD_LAZY,
    "global": os.RTLD_NOW | os.RTLD_GLOBAL,
    "deep": os.RTLD_LAZY | os.RTLD_DEEPBIND,
}
modules = {}


def open_module(name, mode):
    return process.dlopen(os.fsencode(f"{sys.argv[1]}/{name}.so"), mode)


def check_gemm_at(function, integer_bytes):
    integer = ctypes.c_int64 if integer_bytes == 8 else ctypes.c_int32
    n, a, c = (
        (integer * 2)(2, -1),
        (ctypes.c_double * 4)(1, 2, 3, 4),
        (ctypes.c_double * 4)(),
    )
    one, zero = (ctypes.byref(ctypes.c_double(value)) for value in (1, 0))
    function(b"N", b"N", n, n, n, one, a, n, a, n, zero, c, n)
    return list(c) == [7, 10, 15, 22]


def take(verb, name, *numbers):
    if verb in MODES:
        handle = open_module(name, MODES[verb])
        assert handle, process.dlerror()
        modules[name] = ctypes.CDLL(name, handle=handle)
        return True
    if verb == "dlsym":
        return check_gemm_at(process.dgemm_, int(name))
    module = modules[name]
    if verb in ("close", "unload"):
        process.dlclose(ctypes.c_void_p(module._handle))
        return verb == "close" or not open_module(name, os.RTLD_LAZY | os.RTLD_NOLOAD)
    if verb == "tail":
        return check_gemm_at(module.tail_gemm, module.integer_bytes())
    if verb == "pointer":
        pointer = ctypes.CFUNCTYPE(None).in_dll(module, "gemm_pointer")
        return check_gemm_at(pointer, module.integer_bytes())
    return module["check_" + verb](*map(int, numbers))


for step in sys.argv[2:]:
    assert take(*step.split()), step
