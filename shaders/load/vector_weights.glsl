// Quantized A in the vector kernel: each invocation reads one slice of each of its rows.
const uint A_SLICES = REPEAT_M;

uvec2 A_slice_place(uint i) { return uvec2(A_worker() * REPEAT_M + i, worker_k()); }

#include "load/block_reader.glsl"

vec4 A_quad(uint row, uint quad) { return slice_weights(A_slices[row], quad); }
