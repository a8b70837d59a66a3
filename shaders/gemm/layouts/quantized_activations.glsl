// The layout of activations that are quantized to int8, which is like ggml's Q8_1. A row is one block for
// each 32 elements: their signed bytes, their f32 scale, the f32 sum of what they stand for, and padding that
// keeps the bytes aligned. A portable block holds the sum of the bytes themselves.
const uint ACTIVATION_BLOCK_BYTES = 48u;
