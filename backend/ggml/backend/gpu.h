// An open device, shared by all its buffers and backends. It lowers graphs, keeps their programs, and runs
// them.
#pragma once

#include <anygemm.hpp>

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <unordered_map>
#include <utility>

#include "backend/ggml/backend/weights.h"
#include "backend/ggml/graph/builder.h"
#include "backend/ggml/graph/programs.h"
#include "backend/ggml/graph/runner.h"

namespace anygemm::plugin {

class Gpu {
 public:
  explicit Gpu(const anygemm_device_info& listed);
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;

  // Runs `work` with the device to itself, and turns a failure into a line of the log and a status.
  ggml_status attempt(const std::function<void()>& work) noexcept;
  // The same for work whose failure ggml cannot be told of. Tensors may then hold anything, so no graph is
  // computed again until the device has been opened anew.
  bool insist(const std::function<void()>& work) noexcept;
  [[nodiscard]] bool has_failed() const { return has_failed_; }

  // Call these only from work that is given to attempt() or insist().
  void compute(const ggml_cgraph& graph);
  // Compiles the pipelines of a graph that has no memory yet, and those of all its smaller batches.
  void warm_up(const ggml_cgraph& graph);
  Buffer allocate(uint64_t bytes);
  [[nodiscard]] std::string summary() const;
  // The ggml buffers of pinned memory, by their first byte.
  std::map<const std::byte*, const ggml_backend_buffer*>& host_buffers() { return host_buffers_; }
  // Whether ggml's scheduler is sending weights from pinned memory for one graph.
  [[nodiscard]] bool is_sending_weights(const ggml_tensor* target, uint64_t offset,
                                        const std::byte* source) const;
  Transfers& transfers() { return transfers_; }
  Weights& weights() { return weights_; }

  // Call before a buffer is destroyed.
  void forget_buffer(uint64_t bytes) noexcept;

  [[nodiscard]] const anygemm_shader_facts& facts() const { return facts_; }
  [[nodiscard]] bool is_pinned() const { return determinism_ != ANYGEMM_DETERMINISM_RUN; }
  [[nodiscard]] uint64_t free_bytes() const;
  // As "0000:c1:00.0", or empty.
  [[nodiscard]] std::string bus_address() const;

 private:
  [[nodiscard]] bool offers(std::string_view extension) const;
  [[nodiscard]] uint64_t version() const { return weights_.version() + scratch_.version(); }

  uint32_t determinism_;
  std::string trace_setting_;  // ANYGEMM_TRACE.
  Device device_;
  Vulkan vulkan_;
  anygemm_shader_facts facts_;
  Transfers transfers_;
  PlanCache plans_;
  Weights weights_;
  Scratch scratch_;
  Runner runner_;

  std::mutex mutex_;
  std::atomic<bool> has_failed_ = false;
  std::atomic<uint64_t> allocated_bytes_ = 0;
  std::map<const std::byte*, const ggml_backend_buffer*> host_buffers_;
  bool warms_up_;
  std::unordered_map<uint64_t, int64_t> warmed_tokens_;  // By the hash of a graph's structure.
  Programs programs_;
  uint64_t programs_version_ = 0;
};

}  // namespace anygemm::plugin
