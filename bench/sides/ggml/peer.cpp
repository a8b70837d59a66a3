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
      throw std::runtime_error("cannot start " + command_[0] + "; scripts/bench builds it");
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

class GgmlContender final : public Contender {
 public:
  GgmlContender(PeerProcess& process, const CaseData& data, bool is_plugin)
      : process_(process), is_plugin_(is_plugin), case_(data.gemm) {
    ggml::PeerRequest request;
    ggml::PeerGemm& gemm = request.gemm;
    host::info(case_.a_type).name.copy(gemm.a_type.data(), gemm.a_type.size() - 1);
    host::info(case_.b_type).name.copy(gemm.b_type.data(), gemm.b_type.size() - 1);
    gemm.m = case_.m;
    gemm.n = case_.n;
    gemm.k = case_.k;
    gemm.batch = case_.batch;
    gemm.experts = case_.experts;
    gemm.used = case_.used;
    gemm.id_sets = case_.experts != 0 ? kIdSets : 0;
    gemm.a_is_packed = case_.packed ? 1 : 0;
    gemm.a_copies = data.copies;
    gemm.a_key = std::hash<std::string>()(data.inputs.workload().weights_key() + std::to_string(data.copies));
    process.request(request);
    const bool kept_a = process.reply().kept_a != 0;

    request.command = ggml::PeerCommand::upload;
    process.request(request);
    if (!kept_a) process.send(data.bytes(Role::weights));
    process.send(data.bytes(Role::activations));
    process.send(data.bytes(Role::ids));
    process.reply();
  }

  [[nodiscard]] host::Narrowing narrowing() const override {
    if (is_plugin_ && host::is_quantized(case_.a_type)) return {.f16 = true, .int8 = true};
    if (is_plugin_ && case_.a_type == host::Type::f32) return {};
    // ggml's backends round f32 inputs to 16 bits without being asked.
    if (case_.a_type != host::Type::f32 && case_.b_type != host::Type::f32) return {};
    return {.f16 = case_.a_type != host::Type::bf16, .bf16 = case_.a_type == host::Type::bf16};
  }

  // On quantized weights a peer runs at its defaults, which may accumulate in f16. The plugin is held to
  // the same error bounds as the library.
  [[nodiscard]] bool is_rough() const override { return !is_plugin_ && host::is_quantized(case_.a_type); }

  void compute(std::span<std::byte> result) override {
    process_.request({.command = ggml::PeerCommand::compute, .gemms = 1});
    process_.reply();
    process_.receive(result);
  }

  double time_burst(uint32_t gemms) override {
    process_.request({.command = ggml::PeerCommand::time, .gemms = gemms});
    return process_.reply().seconds;
  }

 private:
  PeerProcess& process_;
  bool is_plugin_;
  BenchCase case_;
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
    const BenchCase& gemm = data.gemm;
    const BenchCase native;
    if (gemm.a_layout != native.a_layout || gemm.b_layout != native.b_layout ||
        gemm.d_layout != native.d_layout || gemm.d_type != native.d_type || gemm.padding != 0) {
      throw std::runtime_error("ggml takes only the layouts rcc without padding, and writes only f32");
    }
    if (!process_.is_running()) process_.start();
    return std::make_unique<GgmlContender>(process_, data, is_plugin_);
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
