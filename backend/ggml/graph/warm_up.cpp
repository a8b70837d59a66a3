#include "backend/ggml/graph/warm_up.h"

#include <algorithm>
#include <random>
#include <utility>

#include "host/core/parallel.h"

namespace anygemm::plugin {
namespace {

template <typename Visit>
void for_each_rung(uint64_t most, uint64_t (*rung)(uint64_t), const Visit& visit) {
  for (uint64_t below = 0; below < most; below = rung(below + 1)) visit(rung(below + 1));
}

}  // namespace

void WarmUp::add(const FusionRequest& request) {
  const std::optional<FusionRequest> gate =
      std::exchange(gate_, request.next ? std::optional(request) : std::nullopt);
  const std::string key = key_of(request) + (gate ? key_of(*gate) : "");
  for_each_rung(request.tokens(), token_rung, [&](uint64_t tokens) {
    jobs_.try_emplace(key + key_of(tokens), [this, request, gate, tokens] {
      FusionRequest resized = request.with_tokens(tokens);
      const anygemm_matrix b =
          gate ? plans_.get(gate->with_tokens(tokens))->usual().info.packed : anygemm_matrix{};
      if (b.packing != 0) resized.problems.front().b = b;
      plans_.get(resized);
    });
  });
}

void WarmUp::add(const anygemm_problem& problem) {
  jobs_.try_emplace(key_of(problem), [this, problem] { plans_.get(problem); });
}

void WarmUp::add(const anygemm_convolution& convolution) {
  jobs_.try_emplace(key_of(convolution), [this, convolution] { plans_.get(convolution); });
}

void WarmUp::add(const anygemm_attention& attention) {
  if (!jobs_.try_emplace(key_of(attention), [] {}).second) return;
  for_each_rung(attention.batches, token_rung, [&](uint64_t batches) {
    // Sequences share the tokens of a batch, and the fewest on a rung are just over half of it.
    const uint64_t most_queries = attention.batches * attention.queries / (batches / 2 + 1);
    for_each_rung(most_queries, token_rung, [&](uint64_t queries) {
      for_each_rung(attention.keys, key_rung, [&](uint64_t keys) {
        const anygemm_attention rung = with_sizes(attention, batches, queries, keys);
        jobs_.try_emplace("rung" + key_of(rung), [this, rung] { plans_.compile_rung(rung); });
      });
    });
  });
}

void WarmUp::add(const KernelRequest& request) {
  jobs_.try_emplace(std::string(request.module) + key_of(request.constants),
                    [this, request] { plans_.get(request); });
}

void WarmUp::compile() {
  std::vector<const std::function<void()>*> jobs;
  jobs.reserve(jobs_.size());
  for (const auto& [key, job] : jobs_) jobs.push_back(&job);
  // Neighbours often need the same pipeline, and would wait for each other.
  // NOLINTNEXTLINE(cert-msc32-c,cert-msc51-cpp): any fixed order will do.
  std::ranges::shuffle(jobs, std::minstd_rand());
  host::parallel_for(jobs.size(), host::kLeastOperationsPerThread, [&](uint64_t index) {
    try {
      (*jobs[index])();
    } catch (const Error& error) {
      if (error.status() != ANYGEMM_UNSUPPORTED && error.status() != ANYGEMM_INVALID_ARGUMENT) throw;
    }
  });
}

}  // namespace anygemm::plugin
