#include "backend/ggml/backend/gpu.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <new>
#include <span>

#include "backend/ggml/backend/log.h"
#include "backend/ggml/graph/lowering.h"
#include "host/core/environment.h"
#include "host/core/hash.h"
#include "host/core/text.h"
#include "host/core/utf8_paths.h"

namespace anygemm::plugin {
namespace {

// A software driver compiles all of a model's kernels within its first submissions.
constexpr double kSoftwareTimeoutSeconds = 900;
// For mapped weights, and for the cache of the layers that are left to the CPU.
constexpr uint32_t kCopyThreads = 8;

// A word, in whatever case and with whatever spaces round it.
std::string setting(const char* name) {
  return host::ascii_lower_case(std::string(host::trimmed(host::environment_variable(name))));
}

uint32_t chosen_determinism() {
  const std::string name = setting("ANYGEMM_DETERMINISM");
  if (name.empty()) return ANYGEMM_DETERMINISM_RUN;
  const auto* found = std::ranges::find(kLevelNames, name);
  if (found != kLevelNames.end()) return static_cast<uint32_t>(found - kLevelNames.begin());
  const std::string message = "ANYGEMM_DETERMINISM is " + name + "; it must be run, batch or portable";
  throw Error(ANYGEMM_INVALID_ARGUMENT, message.c_str());
}

// A software driver would take many minutes, so there it must be asked for.
bool wants_warm_up(const anygemm_device_info& listed) {
  const std::string choice = setting("ANYGEMM_PRECOMPILE");
  if (choice.empty()) return listed.kind != ANYGEMM_DEVICE_SOFTWARE;
  if (choice == "0" || choice == "1") return choice == "1";
  throw Error(ANYGEMM_INVALID_ARGUMENT, ("ANYGEMM_PRECOMPILE is " + choice + "; it must be 0 or 1").c_str());
}

// What tells a graph from those that need other pipelines, and its tokens. It has none if its weights have no
// memory, as when llama.cpp only measures a model.
std::pair<uint64_t, int64_t> structure_and_tokens(const ggml_cgraph& graph) {
  std::vector<int64_t> traits;
  int64_t tokens = 0;
  for (const ggml_tensor* node : std::span(graph.nodes, graph.n_nodes)) {
    traits.push_back(node->op);
    traits.push_back(node->type);
    const bool is_routed = node->op == GGML_OP_MUL_MAT_ID;
    if ((node->op != GGML_OP_MUL_MAT && !is_routed) || node->src[0]->op != GGML_OP_NONE) continue;
    if (node->src[0]->buffer != nullptr && node->src[0]->data == nullptr) return {};
    traits.insert(traits.end(), {node->src[0]->type, node->src[0]->ne[0], node->src[0]->ne[1]});
    tokens = std::max(tokens, node->ne[is_routed ? 2 : 1]);
  }
  return {host::checksum(std::as_bytes(std::span(traits))), tokens};
}

std::string chosen_trace() {
  const std::u8string path = host::environment_path("ANYGEMM_TRACE").u8string();
  return {path.begin(), path.end()};
}

// Opening a device replaces its trace file. So that no trace is lost, those after the first are numbered:
// trace.json, trace.2.json and so on.
std::string numbered(std::string file, uint32_t number) {
  constexpr std::string_view kExtension = ".json";
  if (number == 1 || file.empty() || file.starts_with("/dev/")) return file;
  return file.insert(file.size() - (file.ends_with(kExtension) ? kExtension.size() : 0),
                     std::string(".").append(std::to_string(number)));
}

Device open_device(const anygemm_device_info& listed, const std::string& trace_setting) {
  static std::mutex mutex;
  static uint32_t traces = 0;
  const std::scoped_lock lock(mutex);
  const std::string trace = numbered(trace_setting, traces + 1);
  const std::string name = std::to_string(listed.index);
  anygemm_device_options options = anygemm_device_options_init();
  options.device = name.c_str();
  options.copy_threads = kCopyThreads;
  if (listed.kind == ANYGEMM_DEVICE_SOFTWARE) options.timeout_seconds = kSoftwareTimeoutSeconds;
  if (setting("ANYGEMM_VALIDATION") == "1") options.validation = ANYGEMM_VALIDATION_REQUIRED;
  if (!trace.empty()) options.trace_file = trace.c_str();
  options.log = [](void* /*user*/, uint32_t severity, const char* message) {
    const ggml_log_level level = severity == ANYGEMM_LOG_WARNING ? GGML_LOG_LEVEL_WARN : GGML_LOG_LEVEL_INFO;
    log(severity == ANYGEMM_LOG_ERROR ? GGML_LOG_LEVEL_ERROR : level, message);
  };
  Device device(options);
  if (trace.empty()) return device;
  ++traces;
  log(GGML_LOG_LEVEL_INFO,
      "the trace of " + std::string(static_cast<const char*>(listed.name)) + " is " + trace);
  return device;
}

}  // namespace

Gpu::Gpu(const anygemm_device_info& listed)
    : determinism_(chosen_determinism()),
      trace_setting_(chosen_trace()),
      device_(open_device(listed, trace_setting_)),
      vulkan_(device_),
      facts_(shader_facts(device_.context())),
      transfers_(device_, vulkan_),
      plans_(device_),
      weights_(device_, transfers_, plans_, determinism_),
      scratch_(device_),
      runner_(device_, vulkan_, transfers_),
      warms_up_(wants_warm_up(listed)) {}

ggml_status Gpu::attempt(const std::function<void()>& work) noexcept {
  const std::scoped_lock lock(mutex_);
  try {
    work();
    return GGML_STATUS_SUCCESS;
  } catch (const Error& error) {
    log(GGML_LOG_LEVEL_ERROR, std::string(anygemm_status_name(error.status())) + ": " + error.what());
    if (error.status() == ANYGEMM_DEVICE_LOST || error.status() == ANYGEMM_TIMEOUT) has_failed_ = true;
    return error.status() == ANYGEMM_OUT_OF_MEMORY ? GGML_STATUS_ALLOC_FAILED : GGML_STATUS_FAILED;
  } catch (const std::bad_alloc&) {
    return GGML_STATUS_ALLOC_FAILED;
  } catch (const std::exception& error) {
    log(GGML_LOG_LEVEL_ERROR, error.what());
    return GGML_STATUS_FAILED;
  }
}

bool Gpu::insist(const std::function<void()>& work) noexcept {
  if (has_failed_ || attempt(work) != GGML_STATUS_SUCCESS) has_failed_ = true;
  return !has_failed_;
}

void Gpu::compute(const ggml_cgraph& graph) {
  if (has_failed_)
    throw Error(ANYGEMM_DEVICE_LOST,
                "the device has failed; free the model and its contexts, and load it again");
  transfers_.before_graph([this] { return free_bytes(); });
  if (programs_version_ != version()) programs_.clear();
  if (KeptProgram* kept = programs_.find(graph)) {
    runner_.run(kept->program, trace_setting_.empty() ? &kept->replay : nullptr);
    return;
  }

  const Graph nodes(graph);
  Builder builder(facts_, is_pinned(), plans_, scratch_);
  Lowering lowering{*this, nodes, builder, weights_, determinism_, !trace_setting_.empty()};
  std::optional<Programs::Relative> relative = programs_.take_relative(graph);
  Program program = relative ? lower_again(lowering, std::move(*relative)) : lower(lowering);
  weights_.release_staging();
  if (graph.uid != 0 && !program.commands.empty()) {
    log(GGML_LOG_LEVEL_DEBUG, std::to_string(nodes.nodes().size()) + " nodes became " +
                                  std::to_string(program.commands.size()) + " commands in " +
                                  std::to_string(program.commands[program.order.back()].level + 1) +
                                  " levels" + (relative ? ", of which only attention is new" : ""));
  }
  if (programs_version_ != version()) programs_.clear();
  programs_version_ = version();
  runner_.run(programs_.keep(graph, std::move(program)).program);
}

void Gpu::warm_up(const ggml_cgraph& graph) {
  if (!warms_up_ || has_failed_) return;
  const auto [structure, tokens] = structure_and_tokens(graph);
  if (tokens <= warmed_tokens_[structure]) return;
  warmed_tokens_[structure] = tokens;
  const auto start = std::chrono::steady_clock::now();
  const Graph nodes(graph);
  WarmUp requests(plans_);
  Builder builder(facts_, is_pinned(), plans_, scratch_, &requests);
  Lowering lowering{*this, nodes, builder, weights_, determinism_, false};
  try {
    lower(lowering);
  } catch (const Error& error) {
    // llama.cpp also shows graphs that it only tries out. One that is refused says so when it is computed.
    if (error.status() != ANYGEMM_UNSUPPORTED) throw;
  }
  requests.compile();
  const auto taken =
      std::chrono::duration_cast<std::chrono::milliseconds>(std::chrono::steady_clock::now() - start);
  log(GGML_LOG_LEVEL_DEBUG, "the pipelines for up to " + std::to_string(tokens) + " tokens took " +
                                std::to_string(taken.count()) + " ms");
}

bool Gpu::is_sending_weights(const ggml_tensor* target, uint64_t offset, const std::byte* source) const {
  auto found = host_buffers_.upper_bound(source);
  if (found == host_buffers_.begin() ||
      Storage::buffer_of(target)->usage != GGML_BACKEND_BUFFER_USAGE_COMPUTE)
    return false;
  const auto& [start, buffer] = *--found;
  const uint64_t position = reinterpret_cast<uintptr_t>(source) - reinterpret_cast<uintptr_t>(start);
  return buffer->usage == GGML_BACKEND_BUFFER_USAGE_WEIGHTS && position >= offset &&
         position - offset + ggml_nbytes(target) <= buffer->size;
}

Buffer Gpu::allocate(uint64_t bytes) {
  weights_.release_staging();
  transfers_.stop_prefetching();
  Buffer buffer = device_.allocate(bytes);
  allocated_bytes_ += bytes;
  return buffer;
}

void Gpu::forget_buffer(uint64_t bytes) noexcept {
  insist([&] { transfers_.flush(); });
  const std::scoped_lock lock(mutex_);
  // Unless the flush failed, whatever waits now is another thread's, for another buffer.
  if (has_failed_) transfers_.forget_waiting();
  programs_.clear();
  allocated_bytes_ -= bytes;
  if (allocated_bytes_ != 0) return;
  scratch_.release();
  weights_.release_staging();
}

std::string Gpu::summary() const {
  const anygemm_device_limits limits = device_.limits();
  std::array<char, 256> text{};
  std::snprintf(text.data(), text.size(),
                "%llu submissions, the longest of %.1f ms in a budget of %.1f ms; load limit %u%%; %.1f MiB "
                "of scratch; "
                "%.1f MiB of weights prefetched",
                static_cast<unsigned long long>(limits.submissions), limits.longest_submission_seconds * 1e3,
                limits.submission_seconds * 1e3, limits.load_percent,
                static_cast<double>(scratch_.bytes()) / (1U << 20U),
                static_cast<double>(transfers_.prefetcher().served_bytes()) / (1U << 20U));
  return text.data();
}

bool Gpu::offers(std::string_view extension) const {
  const auto list =
      vulkan_.instance_call<PFN_vkEnumerateDeviceExtensionProperties>("vkEnumerateDeviceExtensionProperties");
  uint32_t count = 0;
  check(list(vulkan_.physical_device, nullptr, &count, nullptr), "vkEnumerateDeviceExtensionProperties");
  std::vector<VkExtensionProperties> all(count);
  check(list(vulkan_.physical_device, nullptr, &count, all.data()), "vkEnumerateDeviceExtensionProperties");
  return std::ranges::any_of(all, [&](const VkExtensionProperties& offered) {
    return extension == static_cast<const char*>(offered.extensionName);
  });
}

uint64_t Gpu::free_bytes() const {
  const uint64_t total = device_.info().memory_bytes;
  if (!offers(VK_EXT_MEMORY_BUDGET_EXTENSION_NAME))
    return total - std::min<uint64_t>(total, allocated_bytes_);
  VkPhysicalDeviceMemoryBudgetPropertiesEXT budget{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT};
  VkPhysicalDeviceMemoryProperties2 memory{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2,
                                           .pNext = &budget};
  vulkan_.instance_call<PFN_vkGetPhysicalDeviceMemoryProperties2>("vkGetPhysicalDeviceMemoryProperties2")(
      vulkan_.physical_device, &memory);
  uint64_t all = 0;
  uint64_t most_local = 0;
  for (uint32_t heap = 0; heap < memory.memoryProperties.memoryHeapCount; ++heap) {
    const uint64_t room = budget.heapBudget[heap] - std::min(budget.heapBudget[heap], budget.heapUsage[heap]);
    all += room;
    if ((memory.memoryProperties.memoryHeaps[heap].flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0)
      most_local = std::max(most_local, room);
  }
  return std::min(device_.info().kind == ANYGEMM_DEVICE_INTEGRATED ? all : most_local, total);
}

std::string Gpu::bus_address() const {
  if (!offers(VK_EXT_PCI_BUS_INFO_EXTENSION_NAME)) return {};
  VkPhysicalDevicePCIBusInfoPropertiesEXT bus{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT};
  VkPhysicalDeviceProperties2 properties{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                         .pNext = &bus};
  vulkan_.instance_call<PFN_vkGetPhysicalDeviceProperties2>("vkGetPhysicalDeviceProperties2")(
      vulkan_.physical_device, &properties);
  std::array<char, 40> text{};
  std::snprintf(text.data(), text.size(), "%04x:%02x:%02x.%x", bus.pciDomain, bus.pciBus, bus.pciDevice,
                bus.pciFunction);
  return text.data();
}

}  // namespace anygemm::plugin
