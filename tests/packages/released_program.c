/* A user's program, compiled against a released header and run on today's library. Set bits follow each
 * struct, so that a library that reads or writes past its released end is noticed. */
#include <anygemm.h>
#include <stdio.h>
#include <stdlib.h>

#define GUARDED(type, name, initial) \
  struct {                           \
    type value;                      \
    uint64_t guard;                  \
  } name = {(initial), UINT64_MAX} /* NOLINT(bugprone-macro-parentheses): it declares the name. */
#define EXPECT(condition) expect((condition), #condition)
#define EXPECT_OK(call) EXPECT((call) == ANYGEMM_OK)

enum { kM = 5, kN = 3, kK = 7, kMostDevices = 16 };

static float a[kK][kM]; /* Transposed. */
static float b[kK][kN];
static float c[kM][kN];
static float bias[kN];
static anygemm_error error;

static void expect(int holds, const char* condition) {
  if (holds) return;
  fprintf(stderr, "Failed: %s\n%s\n", condition, error.message);
  exit(1);
}

/* Small whole numbers, whose sums are exact in any order. */
static void fill_inputs(void) {
  for (int i = 0; i < kM; ++i) {
    for (int j = 0; j < kN; ++j) {
      for (int k = 0; k < kK; ++k) {
        a[k][i] = (float)((3 * i + k) % 7 - 3);
        b[k][j] = (float)((5 * j + 2 * k) % 9 - 4);
      }
      c[i][j] = (float)(i - 2 * j);
      bias[j] = (float)(j + 1);
    }
  }
}

static anygemm_problem the_problem(void) {
  anygemm_problem problem = anygemm_problem_init(ANYGEMM_F32, kM, kN, kK);
  problem.a.transposed = 1;
  problem.alpha = 2;
  problem.beta = -3;
  problem.bias = ANYGEMM_BIAS_PER_COLUMN;
  problem.activation = ANYGEMM_ACTIVATION_RELU;
  return problem;
}

static int is_the_product(float d[kM][kN]) {
  for (int i = 0; i < kM; ++i) {
    for (int j = 0; j < kN; ++j) {
      float value = bias[j] - 3 * c[i][j];
      for (int k = 0; k < kK; ++k) value += 2 * a[k][i] * b[k][j];
      if (d[i][j] != (value > 0 ? value : 0)) return 0;
    }
  }
  return 1;
}

static void describe(const anygemm_device* device) {
  GUARDED(anygemm_device_info, info, anygemm_device_info_init());
  EXPECT_OK(anygemm_describe_device(device, &info.value, &error));
  EXPECT(info.guard == UINT64_MAX && info.value.name[0] != 0 && info.value.unusable[0] == 0);

  anygemm_device_info infos[kMostDevices];
  infos[0] = anygemm_device_info_init();
  uint32_t count = 0;
  EXPECT_OK(anygemm_list_devices(infos, kMostDevices, &count, &error));
  EXPECT(info.value.index < count && info.value.index < kMostDevices);
  EXPECT(strcmp(infos[info.value.index].name, info.value.name) == 0);

  GUARDED(anygemm_device_limits, limits, anygemm_device_limits_init());
  EXPECT_OK(anygemm_describe_limits(device, &limits.value, &error));
  EXPECT(limits.guard == UINT64_MAX && limits.value.max_batch == 1000);

  GUARDED(anygemm_shader_facts, facts, anygemm_shader_facts_init());
  EXPECT_OK(anygemm_describe_shader_facts(anygemm_device_context(device), &facts.value, &error));
  EXPECT(facts.guard == UINT64_MAX && facts.value.shared_memory_bytes >= 16384);

  GUARDED(anygemm_vulkan, vulkan, anygemm_vulkan_init());
  EXPECT_OK(anygemm_device_vulkan(device, &vulkan.value, &error));
  EXPECT(vulkan.guard == UINT64_MAX && vulkan.value.device != NULL && vulkan.value.queue != NULL);
}

/* On the CPU if there is no device. */
static void multiply_in_host_memory(anygemm_device* device) {
  float d[kM][kN] = {{0}};
  GUARDED(anygemm_problem, problem, the_problem());
  GUARDED(anygemm_host_operands, operands, anygemm_host_operands_init(a, sizeof a, b, sizeof b, d, sizeof d));
  operands.value.c = c;
  operands.value.c_bytes = sizeof c;
  operands.value.bias = bias;
  operands.value.bias_bytes = sizeof bias;
  EXPECT_OK(device ? anygemm_multiply_host(device, &problem.value, NULL, &operands.value, &error)
                   : anygemm_multiply_cpu(&problem.value, &operands.value, 1, &error));
  EXPECT(is_the_product(d));

  operands.value.b_bytes -= 1;
  EXPECT(anygemm_multiply_cpu(&problem.value, &operands.value, 1, &error) == ANYGEMM_INVALID_ARGUMENT);
  EXPECT(error.status == ANYGEMM_INVALID_ARGUMENT && error.message[0] != 0);
}

static anygemm_span uploaded(anygemm_device* device, anygemm_buffer** buffer, const void* data,
                             uint64_t bytes) {
  EXPECT_OK(anygemm_create_buffer(device, bytes, buffer, &error));
  EXPECT_OK(anygemm_upload(device, *buffer, 0, data, bytes, &error));
  return anygemm_buffer_span(*buffer, 0);
}

static void multiply_in_buffers(anygemm_device* device) {
  GUARDED(anygemm_problem, problem, the_problem());
  GUARDED(anygemm_plan_options, options, anygemm_plan_options_init());
  anygemm_plan* plan = NULL;
  EXPECT_OK(anygemm_create_device_plan(device, &problem.value, &options.value, &plan, &error));

  GUARDED(anygemm_plan_info, info, anygemm_plan_info_init());
  EXPECT_OK(anygemm_describe_plan(plan, &info.value, &error));
  EXPECT(info.guard == UINT64_MAX && info.value.a_bytes == sizeof a && info.value.bias_bytes == sizeof bias);
  GUARDED(anygemm_slice_info, slice, anygemm_slice_info_init());
  EXPECT_OK(anygemm_describe_slice(plan, 0, &slice.value, &error));
  EXPECT(slice.guard == UINT64_MAX && slice.value.estimated_seconds > 0);

  float d[kM][kN] = {{0}};
  anygemm_buffer* buffers[4] = {NULL};
  GUARDED(anygemm_operands, operands, anygemm_operands_init());
  operands.value.a = uploaded(device, &buffers[0], a, sizeof a);
  operands.value.b = uploaded(device, &buffers[1], b, sizeof b);
  operands.value.bias = uploaded(device, &buffers[2], bias, sizeof bias);
  operands.value.c = operands.value.d = uploaded(device, &buffers[3], c, sizeof c);
  EXPECT_OK(anygemm_enqueue(device, plan, &operands.value, &error));
  EXPECT_OK(anygemm_download(device, buffers[3], 0, d, sizeof d, &error));
  EXPECT(is_the_product(d));

  for (int i = 0; i < 4; ++i) anygemm_destroy_buffer(buffers[i]);
  anygemm_destroy_plan(plan);
}

int main(void) {
  fill_inputs();
  multiply_in_host_memory(NULL);

  GUARDED(anygemm_device_options, options, anygemm_device_options_init());
  options.value.max_batch = 1000;
  options.value.ignore_user_limits = 1;
  anygemm_device* device = NULL;
  EXPECT_OK(anygemm_open_device(&options.value, &device, &error));
  describe(device);
  multiply_in_host_memory(device);
  multiply_in_buffers(device);
  anygemm_close_device(device);

  printf("Compiled against %d.%d.%d, it multiplies with %s\n", ANYGEMM_VERSION_MAJOR, ANYGEMM_VERSION_MINOR,
         ANYGEMM_VERSION_PATCH, anygemm_version());
  return 0;
}
