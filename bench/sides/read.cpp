// The floor under work that is bound by memory: a kernel that only reads A, or attention's keys and values.
#include <stdexcept>

#include "bench/sides/device_side.h"
#include "bench/sides/peers.h"
#include "host/core/arithmetic.h"
#include "host/tools/harness/tool_kernel.h"

namespace anygemm::bench {
namespace {

// As in host/tools/harness/read.comp.
constexpr uint64_t kVectorBytes = 16;
constexpr uint32_t kWorkgroupSize = 256;
constexpr uint64_t kLoads = 8;
struct ReadArguments {
  uint64_t source = 0;
  uint64_t sink = 0;
  uint32_t vectors = 0;
  uint32_t wanted = 0x9e3779b9;
};

// From the start of a copy of the weights. The values follow the keys there.
uint64_t bytes_to_read(const CaseData& data) {
  const GemmCase* gemm = data.subject.gemm();
  if (gemm == nullptr) return data.bytes(Role::weights).size();
  if (gemm->experts != 0) throw std::runtime_error("a GEMM with experts reads only some of A");
  return data.inputs.workload().bytes(host::Operand::a);
}

host::CustomKernel read_kernel(const host::Device& device, uint64_t vectors) {
  if (vectors == 0 || vectors > UINT32_MAX)
    throw std::runtime_error("there is too little or too much to be read");
  host::CustomKernel kernel = host::harness::tool_kernel<ReadArguments>(device, "read", kWorkgroupSize);
  kernel.items = host::divide_up(vectors, kWorkgroupSize * kLoads);
  kernel.seconds = host::harness::memory_seconds(device, vectors * kVectorBytes);
  kernel.item_iterations = kLoads;
  return kernel;
}

class ReadContender final : public Contender {
 public:
  ReadContender(host::Device& device, const CaseData& data)
      : device_(device),
        first_(data.inputs.workload().inputs(Role::weights).front()),
        vectors_(bytes_to_read(data) / kVectorBytes),
        compiled_(device.context().prepare(read_kernel(device, vectors_))),
        weights_(load_weights(device, data, std::nullopt)),
        sink_(device.allocate(sizeof(uint32_t))) {}

  [[nodiscard]] bool has_result() const override { return false; }
  void compute(std::span<std::byte> /*result*/) override {
    throw std::logic_error("reading gives no result");
  }

  double time_burst(uint32_t runs) override {
    const auto record = [&](VkCommandBuffer commands) {
      host::Operands copy;
      weights_.place(++reads_, copy);
      const ReadArguments arguments{.source = copy[first_].address,
                                    .sink = sink_.address(),
                                    .vectors = static_cast<uint32_t>(vectors_)};
      compiled_.record(commands, host::harness::with_arguments(arguments));
    };
    return host::harness::time_burst(device_, runs, compiled_.plan().seconds, record).host;
  }

 private:
  host::Device& device_;
  host::Operand first_;
  uint64_t vectors_;
  host::CompiledPlan compiled_;
  host::harness::DeviceBlock weights_;
  host::Buffer sink_;
  uint64_t reads_ = 0;
};

class ReadPeer final : public Peer {
 public:
  explicit ReadPeer(host::Device& device) : device_(device) {}

  [[nodiscard]] std::string version() const override {
    return "(reads A or the cache, and multiplies nothing)";
  }
  std::unique_ptr<Contender> load(const CaseData& data) override {
    return std::make_unique<ReadContender>(device_, data);
  }

 private:
  host::Device& device_;
};

}  // namespace

std::unique_ptr<Peer> open_reader(host::Device& device) { return std::make_unique<ReadPeer>(device); }

}  // namespace anygemm::bench
