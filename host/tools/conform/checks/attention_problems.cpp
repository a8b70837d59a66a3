#include "host/tools/conform/checks/attention_problems.h"

#include <array>

#include "host/tools/conform/session.h"

namespace anygemm::host::conform {

using namespace cases;

Attention usual(Type cache) { return small_attention(kQueries, kKeys, cache); }

Attention unmasked(Attention attention) {
  attention.has_mask = false;
  return attention;
}

Attention causal(Attention attention, uint64_t window) {
  attention.is_causal = true;
  attention.window = window;
  return attention;
}

Attention rescaled(Attention attention, double factor) {
  attention.scale *= factor;
  return attention;
}

Attention in_batches(const Attention& attention, uint64_t batches, uint64_t mask_batches) {
  return edited(attention, [&](Attention& a) {
    a.batches = batches;
    a.mask_batches = mask_batches;
  });
}

TestAttentions prompt_and_token(const Attention& prompt, const Fill& fill) {
  const Attention token = edited(prompt, [](Attention& a) {
    a.first_position += static_cast<int64_t>(a.queries) - 1;
    a.queries = 1;
  });
  return {{prompt, 1, fill}, {token, 3, fill}};
}

TestAttentions joined(TestAttentions first, const TestAttentions& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Fill multiplying(const std::vector<Operand>& operands, double factor) {
  return [=](AttentionCase& test_case) {
    for (const Operand operand : operands)
      test_case.change(operand, [=](const TensorRow&, uint64_t, double value) { return value * factor; });
  };
}

Fill hiding(const std::function<bool(const TensorRow& line, uint64_t key)>& is_hidden) {
  return [=](AttentionCase& test_case) {
    test_case.change(Operand::mask, [&](const TensorRow& line, uint64_t key, double bias) {
      return is_hidden(line, key) ? -kInfinity : bias;
    });
  };
}

AttentionRunner same_bits_despite(const std::string& cause) {
  return [cause](Session& session, const TestAttentions& tests) {
    const std::vector<JudgedAttention> all = run_attentions(session, tests);
    for (const JudgedAttention& one : all) {
      session.require(one.output.bytes == all.front().output.bytes,
                      one.output.kernel + ": " + cause + " changed the result's bits");
    }
  };
}

TestAttentions sizes() {
  TestAttentions tests;
  for (const auto& [queries, keys, split] :
       {std::array<uint32_t, 3>{1, 1, 1}, {1, kKeys, 5}, {2, 63, 1}, {5, 64, 2}, {16, 65, 1}, {70, 135, 2}}) {
    tests.push_back({small_attention(queries, keys), split});
  }
  tests.push_back({usual()});
  tests.push_back({unmasked(small_attention(kQueries, 97))});
  return tests;
}

TestAttentions head_groups() {
  TestAttentions tests;
  for (const std::array<uint64_t, 2> heads : {std::array<uint64_t, 2>{1, 1}, {3, 3}, {8, 2}, {37, 1}}) {
    tests.push_back({edited(small_attention(3, 150),
                            [&](Attention& a) {
                              a.heads = heads[0];
                              a.key_heads = heads[1];
                            }),
                     2});
  }
  return tests;
}

Attention with_gaps(Attention attention, uint64_t gap) {
  for (const auto& [tensor, operand] : tensors_of(attention)) {
    const TensorShape shape = shape_of(attention, operand);
    tensor->row_stride = (shape.elements * tensor->element_stride) + gap;
    tensor->head_stride = (shape.rows * tensor->row_stride) + gap;
    tensor->batch_stride = (shape.heads * tensor->head_stride) + gap;
  }
  return attention;
}

TestAttention long_mask() {
  return {edited(small_attention(17, 6400), [](Attention& a) { a.heads = a.key_heads; }), 1,
          hiding([](const TensorRow& line, uint64_t key) { return (key / 64 + line.row / 16) % 13 != 0; })};
}

}  // namespace anygemm::host::conform
