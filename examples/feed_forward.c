/* A whole quantized feed-forward layer, x + down(silu(gate(norm(x))) * up(norm(x))), on tensors that lie as
 * ggml's do. It runs one token and then a prompt, and checks both against the CPU. */
#include <anygemm.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { WIDTH = 256, HIDDEN = 512, MOST_TOKENS = 40, MOST_BUFFERS = 32 };
enum { GGML_TYPE_Q8_0 = 8, BLOCK_LENGTH = 32 };

typedef struct Block {
  uint16_t scale; /* f16 */
  int8_t codes[BLOCK_LENGTH];
} Block;

typedef struct Weights {
  uint64_t rows, columns;
  Block blocks[WIDTH * HIDDEN / BLOCK_LENGTH];
  anygemm_matrix packed;
  anygemm_span memory;
} Weights;

static const float kEpsilon = 1e-5F;
static Weights gate, up, down;
static float norm_weights[WIDTH], input[MOST_TOKENS][WIDTH], output[MOST_TOKENS][WIDTH];

static anygemm_device* device;
static anygemm_error error;
static anygemm_buffer* buffers[MOST_BUFFERS];
static size_t buffer_count;

static void check(anygemm_status status) {
  if (status == ANYGEMM_OK) return;
  fprintf(stderr, "%s\n", error.message);
  exit(1); /* NOLINT(concurrency-mt-unsafe): there is one thread. */
}

static anygemm_span on_device(const void* source, uint64_t bytes) {
  anygemm_buffer** buffer = &buffers[buffer_count++];
  check(anygemm_create_buffer(device, bytes, buffer, &error));
  if (source != NULL) check(anygemm_upload(device, *buffer, 0, source, bytes, &error));
  return anygemm_buffer_span(*buffer, 0);
}

static anygemm_plan_info info_of(const anygemm_plan* plan) {
  anygemm_plan_info info = anygemm_plan_info_init();
  check(anygemm_describe_plan(plan, &info, &error));
  return info;
}

/* ggml's MUL_MAT. Each row of the weights, and each token of B and of D, is contiguous. */
static anygemm_problem product_of(const Weights* weights, uint64_t tokens) {
  anygemm_problem problem = anygemm_problem_init(ANYGEMM_F32, weights->rows, tokens, weights->columns);
  check(anygemm_type_from_ggml(GGML_TYPE_Q8_0, &problem.a.type, &error));
  problem.b.layout = problem.c.layout = problem.d.layout = ANYGEMM_COLUMN_MAJOR;
  problem.narrowing = ANYGEMM_NARROW_TO_F16;
  return problem;
}

static int8_t random_byte(void) {
  static uint32_t state = 1;
  state = state * 1664525U + 1013904223U;
  return (int8_t)((int)(state >> 24U) - 128);
}

/* Makes up weights with a scale of 2^-10, and packs them once for any number of tokens. */
static void load(Weights* weights, uint64_t rows, uint64_t columns) {
  weights->rows = rows;
  weights->columns = columns;
  for (size_t i = 0; i < rows * columns; ++i) {
    weights->blocks[i / BLOCK_LENGTH].scale = 0x1400;
    weights->blocks[i / BLOCK_LENGTH].codes[i % BLOCK_LENGTH] = random_byte();
  }
  const anygemm_problem problem = product_of(weights, 1);
  anygemm_plan* plan = NULL;
  check(anygemm_create_device_packing_plan(device, &problem, ANYGEMM_PACK_A, NULL, &plan, &error));
  anygemm_operands operands = anygemm_operands_init();
  operands.a = on_device(weights->blocks, sizeof weights->blocks);
  operands.d = weights->memory = on_device(NULL, info_of(plan).packed_bytes);
  weights->packed = info_of(plan).packed;
  check(anygemm_enqueue(device, plan, &operands, &error));
  anygemm_destroy_plan(plan);
}

/* The layer works in place on `x`. An engine would keep the two plans and the buffers. */
static void run_layer(uint64_t tokens, anygemm_span x, anygemm_span norm) {
  anygemm_problem sides[2] = {product_of(&gate, tokens), product_of(&up, tokens)};
  anygemm_problem last = product_of(&down, tokens);
  sides[0].a = gate.packed;
  sides[1].a = up.packed;
  last.a = down.packed;
  last.beta = 1;

  anygemm_fusion fusion = anygemm_fusion_init();
  fusion.norm = ANYGEMM_NORM_WEIGHTED_RMS;
  fusion.epsilon = kEpsilon;
  fusion.gate = ANYGEMM_GATE_SWIGLU;
  fusion.next = &last;
  anygemm_plan* plan = NULL;
  check(anygemm_create_device_fused_plan(device, sides, 2, &fusion, NULL, &plan, &error));
  const anygemm_plan_info info = info_of(plan);
  printf("%d tokens: %s\n", (int)tokens, info.kernel);

  anygemm_operands operands[2] = {anygemm_operands_init(), anygemm_operands_init()};
  operands[0].a = gate.memory;
  operands[1].a = up.memory;
  operands[0].b = x;
  operands[0].norm_weights = norm;
  operands[0].result = on_device(NULL, info.result_bytes);
  for (int side = 0; side < 2 && info.d_bytes != 0; ++side) operands[side].d = on_device(NULL, info.d_bytes);
  check(anygemm_enqueue_grouped(device, plan, operands, 2, &error));
  anygemm_destroy_plan(plan);

  anygemm_operands sum = anygemm_operands_init();
  last.b = info.packed;
  sum.a = down.memory;
  sum.b = operands[0].result;
  sum.c = sum.d = x;
  check(anygemm_multiply(device, &last, NULL, &sum, &error));
}

static double row_times(const Weights* weights, size_t row, const double* vector) {
  double sum = 0;
  for (size_t column = 0; column < weights->columns; ++column) {
    const size_t i = row * weights->columns + column;
    const Block* block = &weights->blocks[i / BLOCK_LENGTH];
    sum += block->codes[i % BLOCK_LENGTH] * vector[column];
  }
  return sum / 1024;
}

static double relative_error(size_t token) {
  double normed[WIDTH] = {0};
  double hidden[HIDDEN] = {0};
  double squares = 0;
  for (size_t i = 0; i < WIDTH; ++i) squares += (double)input[token][i] * (double)input[token][i];
  for (size_t i = 0; i < WIDTH; ++i)
    normed[i] = (double)(input[token][i] * norm_weights[i]) / sqrt(squares / WIDTH + (double)kEpsilon);
  for (size_t i = 0; i < HIDDEN; ++i) {
    const double g = row_times(&gate, i, normed);
    hidden[i] = g / (1 + exp(-g)) * row_times(&up, i, normed);
  }
  double wrong = 0;
  double size = 0;
  for (size_t i = 0; i < WIDTH; ++i) {
    const double right = (double)input[token][i] + row_times(&down, i, hidden);
    wrong += pow((double)output[token][i] - right, 2);
    size += right * right;
  }
  return sqrt(wrong / size);
}

int main(void) {
  check(anygemm_open_device(NULL, &device, &error));
  load(&gate, HIDDEN, WIDTH);
  load(&up, HIDDEN, WIDTH);
  load(&down, WIDTH, HIDDEN);
  for (size_t i = 0; i < WIDTH; ++i) {
    norm_weights[i] = 1 + (float)random_byte() / 512;
    for (size_t token = 0; token < MOST_TOKENS; ++token) input[token][i] = (float)random_byte() / 100;
  }
  const anygemm_span norm = on_device(norm_weights, sizeof norm_weights);

  int wrong_tokens = 0;
  for (uint64_t tokens = 1; tokens <= MOST_TOKENS; tokens += MOST_TOKENS - 1) {
    const anygemm_span x = on_device(input, sizeof input);
    const anygemm_buffer* holder = buffers[buffer_count - 1];
    run_layer(tokens, x, norm);
    check(anygemm_download(device, holder, 0, output, sizeof output, &error));
    for (size_t token = 0; token < tokens; ++token) wrong_tokens += relative_error(token) < 1e-3 ? 0 : 1;
  }
  printf("%d tokens are wrong\n", wrong_tokens);
  while (buffer_count != 0) anygemm_destroy_buffer(buffers[--buffer_count]);
  anygemm_close_device(device);
  return wrong_tokens == 0 ? 0 : 1;
}
