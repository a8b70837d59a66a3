"""Quantizes f32 rows from standard input with ggml itself: LIBRARY TYPE ROWS COLUMNS.

It is a program of its own because Debian's ggml may need a newer C library than the one
that pytest runs on.
"""

import ctypes
import sys

library = ctypes.CDLL(sys.argv[1])
kind, rows, columns = map(int, sys.argv[2:])
quantize = library.ggml_quantize_chunk
quantize.restype = ctypes.c_size_t
pointer, count = ctypes.c_char_p, ctypes.c_int64
quantize.argtypes = [ctypes.c_int, pointer, pointer, count, count, count, pointer]

weights = sys.stdin.buffer.read()
blocks = ctypes.create_string_buffer(len(weights))
size = quantize(kind, weights, blocks, 0, rows, columns, None)
sys.stdout.buffer.write(blocks.raw[:size])
