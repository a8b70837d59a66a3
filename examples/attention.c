/* Causal attention over three tokens, with one head, on the best device. */
#include <anygemm.h>
#include <stddef.h>
#include <stdio.h>

enum { TOKENS = 3, KEY_DIM = 4, VALUE_DIM = 2 };

typedef struct Tensors {
  float q[TOKENS][KEY_DIM], k[TOKENS][KEY_DIM], v[TOKENS][VALUE_DIM], output[TOKENS][VALUE_DIM];
} Tensors;

/* Stops at the first failure, which `error` then describes. */
static void attend(anygemm_device* device, anygemm_buffer* buffer, Tensors* tensors, anygemm_error* error) {
  anygemm_attention attention = anygemm_attention_init(ANYGEMM_F32, TOKENS, TOKENS, 1, 1, KEY_DIM, VALUE_DIM);
  attention.flags = ANYGEMM_ATTENTION_CAUSAL;

  anygemm_operands operands = anygemm_operands_init();
  operands.a = anygemm_buffer_span(buffer, offsetof(Tensors, q));
  operands.b = anygemm_buffer_span(buffer, offsetof(Tensors, k));
  operands.c = anygemm_buffer_span(buffer, offsetof(Tensors, v));
  operands.d = anygemm_buffer_span(buffer, offsetof(Tensors, output));

  if (anygemm_upload(device, buffer, 0, tensors, sizeof *tensors, error) == ANYGEMM_OK &&
      anygemm_attend(device, &attention, NULL, &operands, error) == ANYGEMM_OK) {
    anygemm_download(device, buffer, 0, tensors, sizeof *tensors, error);
  }
}

int main(void) {
  /* The first query matches a key that it cannot see. The second weighs its two keys alike. Under the scale
   * of 1 / sqrt(4), the third scores ln(3), 0 and 0, which weighs its keys 3 : 1 : 1. */
  Tensors tensors = {.q = {{0, 0, 9, 0}, {1, 1, 0, 0}, {2.1972246F, 0, 0, 0}},
                     .k = {{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}},
                     .v = {{10, 0}, {0, 10}, {10, 20}}};
  const float expected[TOKENS][VALUE_DIM] = {{10, 0}, {5, 5}, {8, 6}};

  anygemm_device* device = NULL;
  anygemm_buffer* buffer = NULL;
  anygemm_error error;
  if (anygemm_open_device(NULL, &device, &error) == ANYGEMM_OK &&
      anygemm_create_buffer(device, sizeof tensors, &buffer, &error) == ANYGEMM_OK) {
    attend(device, buffer, &tensors, &error);
  }
  anygemm_destroy_buffer(buffer);
  anygemm_close_device(device);
  if (error.status != ANYGEMM_OK) {
    fprintf(stderr, "%s\n", error.message);
    return 1;
  }

  int right = 0;
  for (int token = 0; token < TOKENS; ++token) {
    printf("%g %g\n", tensors.output[token][0], tensors.output[token][1]);
    for (int i = 0; i < VALUE_DIM; ++i) {
      const float difference = tensors.output[token][i] - expected[token][i];
      if (difference > -1e-4F && difference < 1e-4F) ++right;
    }
  }
  return right == TOKENS * VALUE_DIM ? 0 : 1;
}
