/* Preloaded after the BLAS library, on a software driver only.
 *   MEDDLE_LOSE_AT=N   loses the device at its Nth submission
 *   MEDDLE_SLOW_BLAS   makes the next BLAS's cblas_sgemm take half a second
 *   MEDDLE_GPU         passes the device off as a GPU */
#define _GNU_SOURCE
#define VK_NO_PROTOTYPES
#include <anygemm.h>
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>
#include <vulkan/vulkan_core.h>

static PFN_vkGetInstanceProcAddr real_for_instance;
static PFN_vkGetDeviceProcAddr real_for_device;
static PFN_vkQueueSubmit real_submit;
static atomic_long submissions_left;

/* ISO C has no conversion from dlsym's pointer to a function's. */
static void find(void* library, const char* name, void* function) {
  void* address = dlsym(library, name);
  if (address == NULL) abort();
  memcpy(function, &address, sizeof address);
}

static VKAPI_ATTR VkResult VKAPI_CALL submit(VkQueue queue, uint32_t count, const VkSubmitInfo* infos,
                                             VkFence fence) {
  return --submissions_left <= 0 ? VK_ERROR_DEVICE_LOST : real_submit(queue, count, infos, fence);
}

static VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL for_device(VkDevice device, const char* name) {
  const PFN_vkVoidFunction real = real_for_device(device, name);
  if (strcmp(name, "vkQueueSubmit") != 0) return real;
  real_submit = (PFN_vkQueueSubmit)real;
  return (PFN_vkVoidFunction)submit;
}

static VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL for_instance(VkInstance instance, const char* name) {
  const PFN_vkVoidFunction real = real_for_instance(instance, name);
  if (strcmp(name, "vkGetDeviceProcAddr") != 0) return real;
  real_for_device = (PFN_vkGetDeviceProcAddr)real;
  return (PFN_vkVoidFunction)for_device;
}

anygemm_status anygemm_open_device(const anygemm_device_options* options, anygemm_device** device,
                                   anygemm_error* error) {
  anygemm_device_options changed = *options;
  const char* lose_at = getenv("MEDDLE_LOSE_AT");
  if (lose_at != NULL) {
    submissions_left = strtol(lose_at, NULL, 10);
    find(dlopen("libvulkan.so.1", RTLD_NOW), "vkGetInstanceProcAddr", &real_for_instance);
    changed.get_instance_proc_addr = for_instance;
  }
  anygemm_status (*real)(const anygemm_device_options*, anygemm_device**, anygemm_error*);
  find(RTLD_NEXT, "anygemm_open_device", &real);
  return real(&changed, device, error);
}

anygemm_status anygemm_describe_device(const anygemm_device* device, anygemm_device_info* info,
                                       anygemm_error* error) {
  anygemm_status (*real)(const anygemm_device*, anygemm_device_info*, anygemm_error*);
  find(RTLD_NEXT, "anygemm_describe_device", &real);
  const anygemm_status status = real(device, info, error);
  if (info->kind != ANYGEMM_DEVICE_SOFTWARE) abort();
  if (getenv("MEDDLE_GPU") != NULL) info->kind = ANYGEMM_DEVICE_DISCRETE;
  return status;
}

ANYGEMM_API void cblas_sgemm(int layout, int a_form, int b_form, int m, int n, int k, float alpha,
                             const float* a, int lda, const float* b, int ldb, float beta, float* c,
                             int ldc) {
  void (*real)(int, int, int, int, int, int, float, const float*, int, const float*, int, float, float*, int);
  find(dlopen("libblas.so.3", RTLD_NOW), "cblas_sgemm", &real);
  if (getenv("MEDDLE_SLOW_BLAS") != NULL) usleep(500000);
  real(layout, a_form, b_form, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}
