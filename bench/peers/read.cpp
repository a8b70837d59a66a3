// The floor under a product that is bound by memory: a kernel that only reads A.
#include <stdexcept>

#include "bench/own_side.h"
#include "bench/peers/peers.h"
#include "host/core/arithmetic.h"
#include "host/tools/harness/tool_pipeline.h"

namespace anygemm::bench {
namespace {

// As in host/tools/harness/read.comp.
constexpr uint64_t kVectorBytes = 16;
constexpr uint64_t kWorkgroupVectors = 2048;
struct ReadArguments {
  uint64_t source = 0;
  uint64_t sink = 0;
  uint32_t vectors = 0;
  uint32_t wanted = 0x9e3779b9;
};

class Reader final : public Contender {
 public:
  Reader(host::Device& device, const host::stress::ToolPipeline& pipeline, const Workload& workload)
      : device_(device),
        pipeline_(pipeline),
        weights_(device, workload, std::nullopt),
        sink_(device.allocate(sizeof(uint32_t))),
        copies_(workload.weights().copies()),
        vectors_(host::extent_bytes(workload.problem(), host::Operand::a) / kVectorBytes) {
    if (workload.product().experts != 0) throw std::runtime_error("a routed product reads only some of A");
    if (vectors_ == 0 || vectors_ > UINT32_MAX || workgroups() > device.facts().max_workgroups)
      throw std::runtime_error("A is too small or too large for one dispatch");
  }

  [[nodiscard]] host::Narrowing narrowing() const override { return {}; }
  [[nodiscard]] bool multiplies() const override { return false; }
  void compute(std::span<std::byte> /*result*/) override {
    throw std::logic_error("reading gives no result");
  }

  double time_burst(uint32_t products) override {
    return time_in_a_row(device_, products, 0, [&](VkCommandBuffer commands) {
      const ReadArguments arguments{.source = weights_.for_copy(++reads_ % copies_)[host::Operand::a].address,
                                    .sink = sink_.address(),
                                    .vectors = static_cast<uint32_t>(vectors_)};
      pipeline_.record(commands, &arguments, static_cast<uint32_t>(workgroups()));
    });
  }

 private:
  [[nodiscard]] uint64_t workgroups() const { return host::divide_up(vectors_, kWorkgroupVectors); }

  host::Device& device_;
  const host::stress::ToolPipeline& pipeline_;
  OwnWeights weights_;
  host::Buffer sink_;
  uint64_t copies_;
  uint64_t vectors_;
  uint64_t reads_ = 0;
};

class ReadPeer final : public Peer {
 public:
  explicit ReadPeer(host::Device& device)
      : device_(device), pipeline_(device, host::stress::tool_module("read"), sizeof(ReadArguments)) {}

  [[nodiscard]] std::string version() const override { return "(reads A, and multiplies nothing)"; }
  std::unique_ptr<Contender> load(const Workload& workload) override {
    return std::make_unique<Reader>(device_, pipeline_, workload);
  }

 private:
  host::Device& device_;
  host::stress::ToolPipeline pipeline_;
};

}  // namespace

std::unique_ptr<Peer> open_reader(host::Device& device) { return std::make_unique<ReadPeer>(device); }

}  // namespace anygemm::bench
