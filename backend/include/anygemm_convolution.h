/* anygemm: convolution, as an implicit GEMM. anygemm.h includes this, and its rules apply.
 * docs/convolution.md has an example, and the error bounds. */
#ifndef ANYGEMM_CONVOLUTION_H
#define ANYGEMM_CONVOLUTION_H

#include "anygemm.h" /* NOLINT(misc-header-include-cycle): either may be included first. */

#ifdef __cplusplus
extern "C" {
#endif

/* [batch][channel][z][y][x], which is NCHW, or [batch][z][y][x][channel], which is NHWC. */
enum { ANYGEMM_CHANNELS_FIRST = 0, ANYGEMM_CHANNELS_LAST = 1 };

/* Output element o reads the input at o * stride + t * dilation - padding_before, for each t below `window`.
 * What lies outside the input is zero. All but `size` are at most 65,535. */
typedef struct anygemm_convolution_axis {
  uint32_t size; /* Of the input. */
  uint32_t window, stride, dilation;
  uint32_t padding_before, padding_after;
} anygemm_convolution_axis;

/* The cross-correlation of PyTorch's conv1d, conv2d and conv3d. No tensor has gaps, and each is f32, f16 or
 * bf16. Sums are f32.
 * - operands.a: the weights, [output channel][input channel of its group][z][y][x]
 * - operands.b: the input
 * - operands.d: the output, which shares no memory with the others
 * - operands.bias: one f32 for each output channel, if has_bias is 1
 *
 * The weights, and one batch of the input or of the output, must each be smaller than 2 GiB. One output takes
 * up to 2^18 products. The bits of a batch depend neither on the other batches nor on their number. */
typedef struct anygemm_convolution {
  uint32_t struct_size;
  anygemm_type weight_type, input_type, output_type;
  uint32_t input_layout, output_layout;
  uint32_t batches, input_channels, output_channels;
  uint32_t groups; /* It divides both counts of channels. */
  uint32_t has_bias;
  uint32_t reserved;
  anygemm_convolution_axis axes[3]; /* x, which is the fastest, y and z. */
  /* Matrix units are used only for f16 weights and inputs, or with ANYGEMM_NARROW_TO_F16. */
  uint64_t narrowing;
} anygemm_convolution;

/* One batch of one element, channels first, under a window of 1. Set the axes that the input has. */
static inline anygemm_convolution anygemm_convolution_init(anygemm_type type, uint32_t input_channels,
                                                           uint32_t output_channels) {
  anygemm_convolution convolution;
  memset(&convolution, 0, sizeof convolution);
  convolution.struct_size = sizeof convolution;
  convolution.weight_type = convolution.input_type = convolution.output_type = type;
  convolution.batches = convolution.groups = 1;
  convolution.input_channels = input_channels;
  convolution.output_channels = output_channels;
  convolution.axes[0].size = convolution.axes[0].window = 1;
  convolution.axes[0].stride = convolution.axes[0].dilation = 1;
  convolution.axes[1] = convolution.axes[2] = convolution.axes[0];
  return convolution;
}

/* The output's size along an axis. It is 0 if the window does not fit, or if the stride is 0. */
static inline uint64_t anygemm_convolution_output_size(anygemm_convolution_axis axis) {
  uint64_t padded = axis.size;
  uint64_t reach = axis.window;
  padded = padded + axis.padding_before + axis.padding_after;
  reach = (reach - 1) * axis.dilation + 1;
  return padded < reach || axis.stride == 0 ? 0 : (padded - reach) / axis.stride + 1;
}

/* A plan in the embedded layer, and in the managed one. It is described, recorded, sliced or enqueued like a
 * GEMM's. `options` may be NULL. On matrix units the workspace holds the input and the weights once, in f16.
 * A lower workspace_limit gives the scalar kernel, which needs none. */
ANYGEMM_API anygemm_status anygemm_create_convolution_plan(const anygemm_context* context,
                                                           const anygemm_convolution* convolution,
                                                           const anygemm_plan_options* options,
                                                           anygemm_plan** plan, anygemm_error* error);
ANYGEMM_API anygemm_status anygemm_create_device_convolution_plan(anygemm_device* device,
                                                                  const anygemm_convolution* convolution,
                                                                  const anygemm_plan_options* options,
                                                                  anygemm_plan** plan, anygemm_error* error);

#ifdef __cplusplus
}
#endif

#endif
