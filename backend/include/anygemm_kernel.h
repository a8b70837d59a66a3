/* anygemm: an engine's own compute shaders, run like anygemm's. anygemm.h includes this, and its rules apply.
 *
 * A kernel plan keeps a shader within the time budget, the load limit and the driver's limits. Before the
 * shader is compiled, the branches that its specialization constants rule out are removed, and known faults
 * of the driver are worked round. Its dispatches are counted in the marks and shown in traces. */
#ifndef ANYGEMM_KERNEL_H
#define ANYGEMM_KERNEL_H

#include "anygemm.h" /* NOLINT(misc-header-include-cycle): either may be included first. */

#ifdef __cplusplus
extern "C" {
#endif

/* The shader's work is a number of independent items. A dispatch runs any range of them, on any number of
 * workgroups along x. The shader has no descriptors, and must have this form:
 *
 *     layout(local_size_x_id = 0) in;
 *     layout(buffer_reference) buffer Counter { uint count; };
 *     layout(push_constant) uniform Push {
 *       uvec2 marks; // A device address, or zero.
 *       uint first_item, end_item;
 *       ...          // The arguments, from byte 16 on.
 *     };
 *     void main() {
 *       for (uint item = first_item + gl_WorkGroupID.x; item < end_item; item += gl_NumWorkGroups.x) { ... }
 *       if (gl_LocalInvocationIndex == 0 && marks != uvec2(0)) atomicAdd(Counter(marks).count, 1);
 *     }
 *
 * The module must be valid SPIR-V for Vulkan 1.2, with one entry point, named main. anygemm checks its
 * framing, and that the features which anygemm knows of are enabled for it. It does not validate the code,
 * and cannot check the addresses among the arguments. The module may ask for DenormPreserve on f16 where
 * anygemm_shader_facts has preserves_f16_subnormals. Its request for RoundingModeRTE on f32 is dropped where
 * that lacks rounds_to_nearest. */
enum { ANYGEMM_MAX_ARGUMENT_BYTES = 112 };

typedef struct anygemm_kernel {
  uint32_t struct_size;
  uint32_t argument_bytes; /* The size of the arguments, which anygemm_operands gives at each recording. */
  /* Plans and traces show it. The managed layer learns one ratio of measured to estimated time for a name. */
  const char* name;
  const uint32_t* spirv;
  uint64_t spirv_bytes;
  /* Element i is specialization constant i, a 32-bit number or a bool. Element 0 is the workgroup size. */
  const uint32_t* constants;
  uint32_t constant_count;
  /* 1 gives the pipeline full subgroups of anygemm_shader_facts' matrix_subgroup_size. */
  uint32_t uses_matrix_units;
  uint64_t items; /* At most 2^31. With none, nothing is recorded. */
  /* An estimate for all the items, by which they are cut into slices. A slice has at least one item. */
  double seconds;
  /* A bound on the loop iterations of one invocation in one item. Some drivers end long loops silently, so a
   * workgroup is given only as many items as fit max_loop_iterations. */
  uint64_t item_iterations;
  /* The most workgroups that a dispatch starts for each compute unit. 0 starts one for each item, which lets
   * the device balance items of uneven cost. */
  uint32_t workgroups_per_unit;
  uint32_t reserved;
} anygemm_kernel;

static inline anygemm_kernel anygemm_kernel_init(const char* name, const uint32_t* spirv,
                                                 uint64_t spirv_bytes) {
  anygemm_kernel kernel;
  memset(&kernel, 0, sizeof kernel);
  kernel.struct_size = sizeof kernel;
  kernel.name = name;
  kernel.spirv = spirv;
  kernel.spirv_bytes = spirv_bytes;
  return kernel;
}

/* A plan in the embedded layer, and in the managed one. It is described, recorded, sliced or enqueued like a
 * GEMM's, with the same barriers around it. Of the operands it reads only the arguments and the marks. The
 * context compiles one pipeline for each name, module and set of constants, and keeps it. `options` may be
 * NULL; only its time budget, slowness and load limit count. */
ANYGEMM_API anygemm_status anygemm_create_kernel_plan(const anygemm_context* context,
                                                      const anygemm_kernel* kernel,
                                                      const anygemm_plan_options* options,
                                                      anygemm_plan** plan, anygemm_error* error);
ANYGEMM_API anygemm_status anygemm_create_device_kernel_plan(anygemm_device* device,
                                                             const anygemm_kernel* kernel,
                                                             const anygemm_plan_options* options,
                                                             anygemm_plan** plan, anygemm_error* error);

#ifdef __cplusplus
}
#endif

#endif
