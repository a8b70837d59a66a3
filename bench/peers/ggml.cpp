#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <stdexcept>
#include <vector>

#include "bench/peers/channel.h"
#include "bench/peers/ggml_protocol.h"
#include "bench/peers/peers.h"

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
  PeerProcess(PeerProcess&&) = delete;
  PeerProcess& operator=(PeerProcess&&) = delete;
  ~PeerProcess() { stop(); }

  [[nodiscard]] bool is_running() const { return process_ != 0; }

  ggml::Reply start() {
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

  void request(const ggml::Request& message) { send(std::as_bytes(std::span(&message, 1))); }

  ggml::Reply reply() {
    ggml::Reply message;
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
    throw std::runtime_error("the ggml peer ended or stopped answering");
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
  GgmlContender(PeerProcess& process, const Workload& workload)
      : process_(process), case_(workload.product()) {
    ggml::Request request;
    ggml::Product& product = request.product;
    host::info(case_.a_type).name.copy(product.a_type.data(), product.a_type.size() - 1);
    host::info(case_.b_type).name.copy(product.b_type.data(), product.b_type.size() - 1);
    product.m = case_.m;
    product.n = case_.n;
    product.k = case_.k;
    product.batch = case_.batch;
    product.experts = case_.experts;
    product.used = case_.used;
    product.id_sets = case_.experts != 0 ? kIdSets : 0;
    product.a_copies = workload.weights().copies();
    product.a_serial = workload.weights().serial();
    process.request(request);
    const bool kept_a = process.reply().kept_a != 0;

    request.command = ggml::Command::upload;
    process.request(request);
    if (!kept_a) process.send(workload.weights().bytes());
    process.send(workload.b());
    process.send(workload.ids());
    process.reply();
  }

  // ggml-vulkan rounds f32 inputs to 16 bits without being asked.
  [[nodiscard]] host::Narrowing narrowing() const override {
    if (case_.a_type != host::Type::f32 && case_.b_type != host::Type::f32) return {};
    return {.f16 = case_.a_type != host::Type::bf16, .bf16 = case_.a_type == host::Type::bf16};
  }

  // On quantized weights it runs at its defaults: sums in f16, or activations in 8 bits.
  [[nodiscard]] bool is_rough() const override { return host::is_quantized(case_.a_type); }

  void compute(std::span<std::byte> result) override {
    process_.request({.command = ggml::Command::compute, .products = 1, .product = {}});
    process_.reply();
    process_.receive(result);
  }

  double time_burst(uint32_t products) override {
    process_.request({.command = ggml::Command::time, .products = products, .product = {}});
    return process_.reply().seconds;
  }

 private:
  PeerProcess& process_;
  Case case_;
};

class Ggml final : public Peer {
 public:
  Ggml(const DeviceIdentity& device, const std::filesystem::path& program)
      : process_({program.string(), std::to_string(device.vulkan_index), device.name}),
        version_(process_.start().text.data()) {}

  [[nodiscard]] std::string version() const override { return version_; }

  std::unique_ptr<Contender> load(const Workload& workload) override {
    const Case& product = workload.product();
    const Case native;
    if (product.a_layout != native.a_layout || product.b_layout != native.b_layout ||
        product.d_layout != native.d_layout || product.d_type != native.d_type || product.padding != 0) {
      throw std::runtime_error("ggml takes layouts rcc without padding, and writes f32");
    }
    if (!process_.is_running()) process_.start();
    return std::make_unique<GgmlContender>(process_, workload);
  }

 private:
  PeerProcess process_;
  std::string version_;
};

}  // namespace

std::unique_ptr<Peer> open_ggml(const DeviceIdentity& device, const std::filesystem::path& program) {
  return std::make_unique<Ggml>(device, program);
}

}  // namespace anygemm::bench
