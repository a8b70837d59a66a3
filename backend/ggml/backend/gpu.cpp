#include "backend/ggml/backend/gpu.h"

#include <algorithm>
#include <cstdio>
#include <new>
#include <span>

#include "backend/ggml/backend/log.h"
#include "backend/ggml/graph/lowering.h"
#include "host/core/environment.h"
#include "host/core/text.h"

namespace anygemm::plugin {
namespace {

// The limit for all kept programs together. A model whose layers are shared with the CPU has hundreds of
// small ones.
constexpr size_t kMostKeptCommands = 16384;
// A software driver compiles all of a model's kernels within its first submissions.
constexpr double kSoftwareTimeoutSeconds = 900;

// A word, in whatever case and with whatever spaces round it.
std::string setting(const char* name) {
  return host::ascii_lower_case(std::string(host::trimmed(host::environment_variable(name))));
}

uint32_t chosen_determinism() {
  constexpr std::array<std::string_view, 3> kNames{"run", "batch", "portable"};
  const std::string name = setting("ANYGEMM_DETERMINISM");
  if (name.empty()) return ANYGEMM_DETERMINISM_RUN;
  const auto* found = std::ranges::find(kNames, name);
  if (found != kNames.end()) return static_cast<uint32_t>(found - kNames.begin());
  const std::string message = "ANYGEMM_DETERMINISM is " + name + "; it must be run, batch or portable";
  throw Error(ANYGEMM_INVALID_ARGUMENT, message.c_str());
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
      trace_setting_(host::environment_variable("ANYGEMM_TRACE")),
      device_(open_device(listed, trace_setting_)),
      vulkan_(device_),
      facts_(shader_facts(device_.context())),
      transfers_(device_, vulkan_),
      plans_(device_),
      weights_(device_, transfers_, plans_, determinism_),
      scratch_(device_),
      runner_(device_, vulkan_, transfers_) {}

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
  if (programs_version_ != version()) programs_.clear();
  if (const auto kept = programs_.find(graph.uid); kept != programs_.end()) {
    if (kept->second.graph.matches(graph)) {
      runner_.run(kept->second.program);
      return;
    }
    programs_.erase(kept);
  }

  const Graph nodes(graph);
  Builder builder(facts_, plans_, scratch_);
  Lowering lowering{*this, nodes, builder, plans_, weights_, determinism_, !trace_setting_.empty()};
  Program program = lower(lowering);
  weights_.release_staging();
  if (graph.uid != 0 && !program.commands.empty()) {
    log(GGML_LOG_LEVEL_DEBUG, std::to_string(nodes.nodes().size()) + " nodes became " +
                                  std::to_string(program.commands.size()) + " commands in " +
                                  std::to_string(program.commands.back().level + 1) + " levels");
  }
  size_t kept_commands = program.commands.size();
  for (const auto& [uid, kept] : programs_) kept_commands += kept.program.commands.size() + 1;
  if (programs_version_ != version() || kept_commands > kMostKeptCommands) programs_.clear();
  programs_version_ = version();
  if (graph.uid == 0) {
    runner_.run(program);
  } else {
    KeptProgram kept{Snapshot(graph), std::move(program)};
    runner_.run(programs_.emplace(graph.uid, std::move(kept)).first->second.program);
  }
}

Buffer Gpu::allocate(uint64_t bytes) {
  weights_.release_staging();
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
  std::array<char, 200> text{};
  std::snprintf(
      text.data(), text.size(),
      "%llu submissions, the longest of %.1f ms in a budget of %.1f ms; load limit %u%%; %.1f MiB of scratch",
      static_cast<unsigned long long>(limits.submissions), limits.longest_submission_seconds * 1e3,
      limits.submission_seconds * 1e3, limits.load_percent,
      static_cast<double>(scratch_.bytes()) / (1U << 20U));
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
  uint64_t most = 0;
  for (uint32_t heap = 0; heap < memory.memoryProperties.memoryHeapCount; ++heap) {
    if ((memory.memoryProperties.memoryHeaps[heap].flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0)
      most =
          std::max(most, budget.heapBudget[heap] - std::min(budget.heapBudget[heap], budget.heapUsage[heap]));
  }
  return std::min(most, total);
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
