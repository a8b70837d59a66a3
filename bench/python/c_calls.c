/* The peer of the Python package's small calls: the same work through the C API, in a loop of its own. */
#include <anygemm.h>
#include <stddef.h>

anygemm_status enqueue_repeatedly(anygemm_device* device, const anygemm_plan* plan, anygemm_operands operands,
                                  int allocates, int count) {
  anygemm_status status = ANYGEMM_OK;
  for (int call = 0; call < count && status == ANYGEMM_OK; ++call) {
    anygemm_buffer* result = NULL;
    if (allocates) {
      status = anygemm_create_buffer(device, operands.d.bytes, &result, NULL);
      operands.d = anygemm_buffer_span(result, 0);
    }
    if (status == ANYGEMM_OK) status = anygemm_enqueue(device, plan, &operands, NULL);
    anygemm_destroy_buffer(result);
  }
  return status;
}
