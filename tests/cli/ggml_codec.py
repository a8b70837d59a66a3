"""Quantizes or dequantizes standard input with ggml itself: LIBRARY TYPE ROWS COLUMNS [DECODER].

It is a program of its own because Debian's ggml may need a newer C library than the one
that pytest runs on.
"""

import ctypes
import sys

library = ctypes.CDLL(sys.argv[1])
kind, rows, columns = map(int, sys.argv[2:5])
pointer, count = ctypes.c_char_p, ctypes.c_int64
given = sys.stdin.buffer.read()
result = ctypes.create_string_buffer(4 * rows * columns)

if sys.argv[5:]:
    dequantize = getattr(library, sys.argv[5])
    dequantize.argtypes = [pointer, pointer, count]
    dequantize(given, result, rows * columns)
    sys.stdout.buffer.write(result.raw)
else:
    quantize = library.ggml_quantize_chunk
    quantize.restype = ctypes.c_size_t
    quantize.argtypes = [ctypes.c_int, pointer, pointer, count, count, count, pointer]
    # The smallest formats need an importance matrix.
    importance = bytes((ctypes.c_float * columns)(*columns * [1.0]))
    size = quantize(kind, given, result, 0, rows, columns, importance)
    sys.stdout.buffer.write(result.raw[:size])
