// A ggml backend as a side of the benchmark. This half talks to the peer program, which runs the backend.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <functional>
#include <stdexcept>
#include <vector>

#include "bench/sides/ggml/protocol.h"
#include "bench/sides/peers.h"
#include "host/cpu/portable/levels.h"

namespace anygemm::bench {
namespace {

constexpr time_t kPatienceSeconds = 120;
constexpr int kSocketBufferBytes = 4 << 20;
// Limits on the relative RMS error of a peer. The plugin is held to the same bounds as the library.
// On quantized weights a peer runs at its defaults, which may accumulate in f16.
constexpr double kQuantizedGemmErrorLimit = 2e-2;
// Even at GGML_PREC_F32, backends add up the values in f16, and round the queries to 8 bits for a quantized
// cache. The latter alone moves a weight by about 2%, and a sample holds as little as one row.
constexpr double kAttentionErrorLimit = 0.1;

// ggml runs in a process of its own: its packages may need a newer C library, and it aborts on errors.
class PeerProcess {
 public:
  explicit PeerProcess(std::vector<std::string> command) : command_(std::move(command)) {}
  PeerProcess(const PeerProcess&) = delete;
  PeerProcess& operator=(const PeerProcess&) = delete;
  ~PeerProcess() { stop(); }

  [[nodiscard]] bool is_running() const { return process_ != 0; }

  ggml::PeerReply start() {
    stop();
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
      throw std::runtime_error("cannot make a socket for the ggml peer");
    }
    socket_ = ends[0];
    const timeval patience{.tv_sec = kPatienceSeconds, .tv_usec = 0};
    setsockopt(socket_, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(socket_, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    for (const int end : ends) setsockopt(end, SOL_SOCKET, SO_SNDBUF, &kSocketBufferBytes, sizeof(int));

    std::vector<char*> arguments;
    arguments.reserve(command_.size() + 1);
    for (std::string& word : command_) arguments.push_back(word.data());
    arguments.push_back(nullptr);
    posix_spawn_file_actions_t actions{};
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    const int failure = posix_spawn(&process_, arguments[0], &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (failure != 0) {
      process_ = 0;
      throw std::runtime_error("cannot start the ggml peer program " + command_[0] +
                               ". A build without ggml's headers, such as pip's, has none. In a checkout, "
                               "scripts/bench makes one");
    }
    return reply();
  }

  void request(const ggml::PeerRequest& message) { send(std::as_bytes(std::span(&message, 1))); }

  ggml::PeerReply reply() {
    ggml::PeerReply message;
    receive(std::as_writable_bytes(std::span(&message, 1)));
    message.text.back() = '\0';
    if (message.failed != 0) throw std::runtime_error(message.text.data());
    return message;
  }

  void send(std::span<const std::byte> bytes) { expect(send_all(socket_, bytes)); }
  void receive(std::span<std::byte> bytes) { expect(receive_all(socket_, bytes)); }

 private:
  void expect(bool delivered) {
    if (delivered) return;
    stop();
    throw std::runtime_error(
        "the ggml peer program ended or stopped answering, as it may if the "
        "backend was built for another version of ggml than its base");
  }

  void stop() {
    if (socket_ >= 0) close(socket_);
    if (process_ != 0) {
      kill(process_, SIGKILL);
      waitpid(process_, nullptr, 0);
    }
    socket_ = -1;
    process_ = 0;
  }

  std::vector<std::string> command_;
  pid_t process_ = 0;
  int socket_ = -1;
};

// A case as the peer program takes it.
struct GgmlCase {
  ggml::PeerRequest request;
  std::vector<std::span<const std::byte>> weights;
  std::vector<std::span<const std::byte>> other_inputs;
  host::harness::SharedBlock mask;  // Keeps alive one that was made for ggml alone.
  host::Narrowing narrowing;
  std::optional<double> rough_error_limit;
};

ggml::TypeName name_for_ggml(host::Type type) {
  if (host::info(type).ggml_number == host::kNotInGgml)
    throw std::runtime_error("ggml has no type " + std::string(host::info(type).name));
  ggml::TypeName name{};
  host::info(type).name.copy(name.data(), name.size() - 1);
  return name;
}

ggml::PeerWeights describe_weights(const CaseData& data, const std::string& shape, bool is_packed) {
  return {.copies = data.copies,
          .key = std::hash<std::string>()(data.inputs.workload().weights_key() + shape),
          .is_packed = is_packed ? 1U : 0U};
}

host::Narrowing narrowing_in_ggml(const GemmCase& gemm, bool is_plugin) {
  if (is_plugin && host::is_quantized(gemm.a_type)) return {.f16 = true, .int8 = true};
  if (is_plugin && gemm.a_type == host::Type::f32) return {};
  // ggml's backends round f32 inputs to 16 bits without being asked.
  if (gemm.a_type != host::Type::f32 && gemm.b_type != host::Type::f32) return {};
  return {.f16 = gemm.a_type != host::Type::bf16, .bf16 = gemm.a_type == host::Type::bf16};
}

GgmlCase translate(const GemmCase& gemm, const CaseData& data, bool is_plugin) {
  const GemmCase native;
  if (gemm.a_layout != native.a_layout || gemm.b_layout != native.b_layout ||
      gemm.d_layout != native.d_layout || gemm.d_type != native.d_type || gemm.padding != 0) {
    throw std::runtime_error("ggml takes only the layouts rcc without padding, and writes only f32");
  }
  const ggml::PeerGemm operation{.a_type = name_for_ggml(gemm.a_type),
                                 .b_type = name_for_ggml(gemm.b_type),
                                 .m = gemm.m,
                                 .n = gemm.n,
                                 .k = gemm.k,
                                 .batch = gemm.batch,
                                 .experts = gemm.experts,
                                 .used = gemm.used,
                                 .id_sets = gemm.experts != 0 ? kIdSets : 0};
  const bool is_rough = !is_plugin && host::is_quantized(gemm.a_type);
  return {.request = {.weights = describe_weights(data, "", gemm.packed), .operation = operation},
          .weights = {data.bytes(Role::weights)},
          .other_inputs = {data.bytes(Role::activations), data.bytes(Role::ids)},
          .narrowing = narrowing_in_ggml(gemm, is_plugin),
          .rough_error_limit = is_rough ? std::optional(kQuantizedGemmErrorLimit) : std::nullopt};
}

// ggml has no causal flag, so it gets the mask that llama.cpp would make.
GgmlCase translate(const host::AttentionShape& shape, const CaseData& data, bool is_plugin) {
  if (shape.q_type != host::Type::f32) throw std::runtime_error("ggml takes only f32 queries");
  host::harness::SharedBlock mask = data.inputs.block(Role::other);
  if (shape.mask == host::MaskKind::causal) {
    if (is_plugin) throw std::runtime_error("ggml has no causal flag to pass on to it");
    host::AttentionShape masked = shape;
    masked.mask = host::MaskKind::given;
    mask = std::make_shared<host::harness::HostBlock>(*workload_of({.operation = masked}), Role::other,
                                                      host::harness::InputOptions{});
  }
  const ggml::PeerAttention operation{.k_type = name_for_ggml(shape.k_type),
                                      .v_type = name_for_ggml(shape.v_type),
                                      .batches = shape.batches,
                                      .queries = shape.queries,
                                      .keys = shape.keys,
                                      .heads = shape.heads,
                                      .key_heads = shape.key_heads,
                                      .key_dim = shape.key_dim,
                                      .value_dim = shape.value_dim,
                                      .has_mask = shape.mask != host::MaskKind::none ? 1U : 0U,
                                      .scale = host::attention_of(shape).scale};
  const std::string cells = fmt::format(" {}x{}", shape.batches, shape.keys);
  return {
      .request = {.weights = describe_weights(data, cells, false), .operation = operation},
      .weights = {data.bytes(Role::weights, host::Operand::b), data.bytes(Role::weights, host::Operand::c)},
      .other_inputs = {data.bytes(Role::activations), mask->bytes},
      .mask = mask,
      .narrowing = {.f16 = true, .bf16 = true},
      .rough_error_limit = is_plugin ? std::nullopt : std::optional(kAttentionErrorLimit)};
}

class GgmlContender final : public Contender {
 public:
  GgmlContender(PeerProcess& process, GgmlCase source)
      : process_(process), narrowing_(source.narrowing), rough_error_limit_(source.rough_error_limit) {
    process.request(source.request);
    if (process.reply().kept_weights != 0) source.weights.clear();

    process.request({.command = ggml::PeerCommand::upload});
    for (const std::span<const std::byte> bytes : source.weights) process.send(bytes);
    for (const std::span<const std::byte> bytes : source.other_inputs) process.send(bytes);
    process.reply();
  }

  [[nodiscard]] host::Narrowing narrowing() const override { return narrowing_; }
  [[nodiscard]] std::optional<double> rough_error_limit() const override { return rough_error_limit_; }

  void compute(std::span<std::byte> result) override {
    process_.request({.command = ggml::PeerCommand::compute});
    process_.reply();
    process_.receive(result);
  }

  double time_burst(uint32_t runs) override {
    process_.request({.command = ggml::PeerCommand::time, .runs = runs});
    return process_.reply().seconds;
  }

 private:
  PeerProcess& process_;
  host::Narrowing narrowing_;
  std::optional<double> rough_error_limit_;
};

// In the form that CUDA_VISIBLE_DEVICES takes.
std::string uuid_text(std::span<const uint8_t> uuid) {
  const auto part = [&](size_t first, size_t count) { return fmt::join(uuid.subspan(first, count), ""); };
  return fmt::format("{:02x}-{:02x}-{:02x}-{:02x}-{:02x}", part(0, 4), part(4, 2), part(6, 2), part(8, 2),
                     part(10, 6));
}

class Ggml final : public Peer {
 public:
  Ggml(const DeviceIdentity& device, const std::filesystem::path& program, const GgmlBackend& backend)
      : process_({program.string(), std::to_string(device.vulkan_index), device.name, uuid_text(device.uuid),
                  backend.library.string(), backend.base.string(),
                  std::string(backend.plugin_level ? host::level_name(*backend.plugin_level) : "")}),
        is_plugin_(backend.plugin_level.has_value()),
        version_(process_.start().text.data()) {}

  [[nodiscard]] std::string version() const override { return version_; }

  std::unique_ptr<Contender> load(const CaseData& data) override {
    GgmlCase translated =
        std::visit([&](const auto& operation) { return translate(operation, data, is_plugin_); },
                   data.subject.operation);
    if (!process_.is_running()) process_.start();
    return std::make_unique<GgmlContender>(process_, std::move(translated));
  }

 private:
  PeerProcess process_;
  bool is_plugin_;
  std::string version_;
};

}  // namespace

std::unique_ptr<Peer> open_ggml(const DeviceIdentity& device, const std::filesystem::path& program,
                                const GgmlBackend& backend) {
  return std::make_unique<Ggml>(device, program, backend);
}

}  // namespace anygemm::bench
