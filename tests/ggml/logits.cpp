// Prints the hash of one sequence's logits from llama.cpp, or of its embedding if the model is an encoder.
//
// usage: anygemm-logits TOKENS [MODEL SCHEDULE CACHE]...
//
// SCHEDULE is `prompt` for one batch, `nodes` for that without fusion, `singles`, `pieces` of growing size,
// or `crowd` for batches and a cache that other sequences share. CACHE is the name of the cache's type, or
// `no-flash` for f16 without flash attention. The tokens are made up, so the model needs no vocabulary.
#include <llama-cpp.h>

#include <algorithm>
#include <iostream>
#include <map>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "host/core/hash.h"

namespace {

constexpr int kSequences = 4;
// The sequence whose results count.
constexpr int kOwn = 1;

void require(bool holds, const std::string& failure) {
  if (!holds) throw std::runtime_error(failure);
}

class Run {
 public:
  Run(llama_model& model, const std::string& cache, int tokens, bool keeps_nodes_apart)
      : vocabulary_(llama_vocab_n_tokens(llama_model_get_vocab(&model))) {
    llama_context_params params = llama_context_default_params();
    params.n_ctx = params.n_batch = params.n_ubatch =
        static_cast<uint32_t>(std::max(kSequences * tokens, 256));
    params.n_seq_max = kSequences;
    params.n_threads = params.n_threads_batch = 1;
    params.kv_unified = true;
    // ggml then hands the backend one node at a time, so nothing is fused.
    if (keeps_nodes_apart)
      params.cb_eval = [](ggml_tensor* /*node*/, bool /*asks*/, void* /*data*/) { return true; };
    params.flash_attn_type =
        cache == "no-flash" ? LLAMA_FLASH_ATTN_TYPE_DISABLED : LLAMA_FLASH_ATTN_TYPE_ENABLED;
    for (const ggml_type type : {GGML_TYPE_BF16, GGML_TYPE_Q8_0, GGML_TYPE_Q4_0}) {
      if (cache == ggml_type_name(type)) params.type_k = params.type_v = type;
    }
    require(cache == "no-flash" || cache == ggml_type_name(params.type_k), "there is no cache " + cache);
    context_.reset(llama_init_from_model(&model, params));
    require(context_ != nullptr, "llama.cpp made no context");
    if (is_encoder()) embedding_length_ = llama_model_n_embd(&model);
    llama_set_embeddings(context_.get(), is_encoder());
  }

  [[nodiscard]] bool is_encoder() const { return llama_get_memory(context_.get()) == nullptr; }
  [[nodiscard]] uint64_t hash() const { return hash_; }

  // One batch, with the next `count` tokens of each of these sequences in turn.
  void advance(std::initializer_list<llama_seq_id> sequences, int count) {
    std::vector<llama_token> tokens;
    std::vector<llama_pos> positions;
    std::vector<llama_seq_id> owners;
    for (const llama_seq_id sequence : sequences) {
      for (int i = 0; i < count; ++i) {
        positions.push_back(lengths_[sequence]++);
        tokens.push_back((positions.back() * 7919 + sequence * 101 + 17) % vocabulary_);
        owners.push_back(sequence);
      }
    }
    std::vector<llama_seq_id*> lists(owners.size());
    std::ranges::transform(owners, lists.begin(), [](llama_seq_id& owner) { return &owner; });
    std::vector<int32_t> list_lengths(owners.size(), 1);
    std::vector<int8_t> outputs(owners.size(), 1);
    const llama_batch batch{static_cast<int32_t>(tokens.size()),
                            tokens.data(),
                            nullptr,
                            positions.data(),
                            list_lengths.data(),
                            lists.data(),
                            outputs.data()};
    require(llama_decode(context_.get(), batch) == 0, "llama_decode failed");
    if (is_encoder()) return add(llama_get_embeddings_seq(context_.get(), kOwn), embedding_length_);
    for (int32_t i = 0; i < batch.n_tokens; ++i) {
      if (owners[i] == kOwn) add(llama_get_logits_ith(context_.get(), i), vocabulary_);
    }
  }

  void forget(llama_seq_id sequence) {
    llama_memory_seq_rm(llama_get_memory(context_.get()), sequence, -1, -1);
    lengths_[sequence] = 0;
  }

 private:
  void add(const float* values, size_t count) {
    const std::span results(values, count);
    require(std::ranges::all_of(results, [](float value) { return std::abs(value) < 1e30F; }),
            "a result is not finite");
    hash_ = anygemm::host::checksum(std::as_bytes(results), hash_);
  }

  llama_context_ptr context_;
  int vocabulary_;
  int embedding_length_ = 0;
  std::map<llama_seq_id, llama_pos> lengths_;
  uint64_t hash_ = anygemm::host::kEmptyChecksum;
};

// The sequence's later tokens take the cells that others leave, before and between its earlier ones.
void share_the_cache(Run& run, int tokens) {
  const int part = tokens / 4;
  run.advance({0, 2}, part + 1);
  run.advance({3, kOwn, 2}, part);
  run.forget(0);
  run.advance({kOwn, 0}, part);
  run.forget(2);
  run.advance({3, kOwn}, 1);
  run.advance({kOwn, 2, 3}, tokens - 2 * part - 1);
}

void follow(const std::string& schedule, Run& run, int tokens) {
  if (schedule == "prompt" || schedule == "nodes") return run.advance({kOwn}, tokens);
  if (schedule == "crowd")
    return run.is_encoder() ? run.advance({0, kOwn, 2}, tokens) : share_the_cache(run, tokens);
  require(schedule == "singles" || schedule == "pieces", "there is no schedule " + schedule);
  for (int done = 0, piece = 1; done < tokens; done += piece, piece *= schedule == "pieces" ? 3 : 1)
    run.advance({kOwn}, std::min(piece, tokens - done));
}

}  // namespace

int main(int count, char** words) try {
  const std::vector<std::string> arguments(words + 1, words + count);
  require(arguments.size() % 3 == 1, "usage: anygemm-logits TOKENS [MODEL SCHEDULE CACHE]...");
  const int tokens = std::stoi(arguments[0]);
  ggml_backend_load_all();
  std::map<std::string, llama_model_ptr> models;
  for (size_t i = 1; i < arguments.size(); i += 3) {
    llama_model_ptr& model = models[arguments[i]];
    if (!model) model.reset(llama_model_load_from_file(arguments[i].c_str(), llama_model_default_params()));
    require(model != nullptr, "llama.cpp cannot load " + arguments[i]);
    Run run(*model, arguments[i + 2], tokens, arguments[i + 1] == "nodes");
    follow(arguments[i + 1], run, tokens);
    std::cout << anygemm::host::hex(run.hash(), 16) << '\n' << std::flush;
  }
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
