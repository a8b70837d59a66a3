// The C API's managed layer: devices, buffers, transfers and submission.
#include <anygemm.h>

#include <array>
#include <utility>

#include "backend/api/arguments.h"
#include "backend/api/boundary.h"
#include "backend/api/objects.h"
#include "host/managed/streaming/host_gemm.h"

namespace backend = anygemm::backend;
namespace host = anygemm::host;
using backend::create_plan;
using backend::guarded;
using backend::required;

namespace {

// In the order of host::DeviceKind.
constexpr std::array<uint32_t, 5> kDeviceKinds{ANYGEMM_DEVICE_DISCRETE, ANYGEMM_DEVICE_INTEGRATED,
                                               ANYGEMM_DEVICE_VIRTUAL, ANYGEMM_DEVICE_SOFTWARE,
                                               ANYGEMM_DEVICE_OTHER};

anygemm_device_info info_of(const host::DeviceListing& listing) {
  anygemm_device_info info = anygemm_device_info_init();
  info.index = listing.index;
  info.kind = kDeviceKinds.at(static_cast<size_t>(listing.facts.kind));
  info.vendor_id = listing.facts.vendor_id;
  info.device_id = listing.facts.device_id;
  info.api_version = listing.api_version;
  info.capabilities = backend::capabilities_of(listing.facts);
  info.memory_bytes = listing.memory_bytes;
  info.max_buffer_bytes = listing.facts.max_allocation_bytes;
  backend::copy_text(listing.facts.name, info.name);
  backend::copy_text(listing.driver_name + " " + listing.facts.driver_info, info.driver);
  backend::copy_text(listing.unusable, info.unusable);
  return info;
}

// A callback is shown the first member, from whose address anygemm_add_slice finds the rest.
struct OpenRecording {
  anygemm_recording shown;
  host::Recording* recording;
  const host::Context* context;
};

host::Device& device_of(anygemm_device* device) { return required(device, "device").device; }

template <typename Byte>
std::span<Byte> host_bytes(Byte* first, uint64_t bytes, const char* name) {
  if (first == nullptr && bytes != 0) backend::refuse(name, " is null");
  if (!std::in_range<std::ptrdiff_t>(bytes)) backend::refuse("bytes", " overflows the host's address space");
  return {first, static_cast<size_t>(bytes)};
}

// read(given) gives the request.
template <typename Read, typename Struct>
anygemm_status plan_and_enqueue(anygemm_device* device, const Read& read, const Struct* given,
                                const anygemm_plan_options* options, const anygemm_operands* operands,
                                anygemm_error* error) {
  return guarded(error, [&] {
    host::Device& opened = device_of(device);
    const host::Operands spans = backend::read_operands(operands);
    const host::Request request = read(given);
    host::PlanOptions planning = backend::read_plan_options(options);
    planning.listing = host::Listing::window;
    opened.enqueue(opened.prepare(request, planning), spans);
  });
}

void add_slice(anygemm_recording* recording, const anygemm_plan* plan, uint64_t slice,
               std::span<host::Operands> groups, const char* label) {
  auto& open = reinterpret_cast<OpenRecording&>(required(recording, "recording"));
  const host::CompiledPlan& compiled = required(plan, "plan").compiled;
  if (!open.context->owns(compiled)) backend::refuse("plan", " was made for another device");
  const host::Slice& part = compiled.slice(slice);
  groups.front()[host::Operand::marks] = open.recording->marks;
  compiled.check(groups);

  open.recording->expected_marks = open.shown.expected_marks;
  open.recording->add(compiled, part.first_dispatch, part.dispatch_count, groups,
                      label != nullptr ? label : "");
  open.shown.expected_marks = open.recording->expected_marks;
}

}  // namespace

anygemm_status anygemm_list_devices(anygemm_device_info* infos, uint32_t capacity, uint32_t* count,
                                    anygemm_error* error) {
  return guarded(error, [&] {
    uint32_t& result = required(count, "count");
    const size_t stride =
        capacity == 0 ? 0 : backend::declared_size(infos, alignof(anygemm_device_info), "infos");
    std::vector<anygemm_device_info> found;
    for (const host::DeviceListing& listing : host::list_devices()) found.push_back(info_of(listing));
    const std::span bytes(reinterpret_cast<std::byte*>(infos), capacity * stride);
    for (size_t i = 0; i < found.size() && i < capacity; ++i) {
      backend::write_struct(found[i], &bytes[i * stride], stride);
    }
    result = static_cast<uint32_t>(found.size());
  });
}

anygemm_status anygemm_open_device(const anygemm_device_options* options, anygemm_device** device,
                                   anygemm_error* error) {
  return guarded(error, [&] {
    anygemm_device*& result = required(device, "device");
    result = new anygemm_device(backend::read_device_options(options));
  });
}

void anygemm_close_device(anygemm_device* device) { backend::destroy(device); }

anygemm_status anygemm_describe_device(const anygemm_device* device, anygemm_device_info* info,
                                       anygemm_error* error) {
  return guarded(error, [&] {
    const host::Device& opened = required(device, "device").device;
    anygemm_device_info result = info_of(opened.listing());
    result.max_buffer_bytes = opened.memory_limits().allocation_bytes;
    result.memory_bytes = std::min(result.memory_bytes, opened.memory_limits().total_bytes);
    backend::write_struct(result, info, "info");
  });
}

anygemm_status anygemm_describe_limits(const anygemm_device* device, anygemm_device_limits* limits,
                                       anygemm_error* error) {
  return guarded(error, [&] {
    const host::Device& opened = required(device, "device").device;
    const host::DeviceCounters counters = opened.counters();
    anygemm_device_limits result = anygemm_device_limits_init();
    result.load_percent = opened.limits().load_percent;
    result.ramped_load_percent = opened.ramped_load_percent();
    result.submission_seconds = opened.limits().submission_seconds;
    result.max_batch = opened.limits().max_batch;
    result.submissions = counters.submissions;
    result.longest_submission_seconds = counters.longest_submission;
    backend::write_struct(result, limits, "limits");
  });
}

anygemm_status anygemm_multiply_host(anygemm_device* device, const anygemm_problem* problem,
                                     const anygemm_plan_options* options,
                                     const anygemm_host_operands* operands, anygemm_error* error) {
  return guarded(error, [&] {
    host::stream_host_gemm(device_of(device), backend::read_problem(problem),
                           backend::read_operands(operands), backend::read_plan_options(options));
  });
}

anygemm_status anygemm_create_buffer(anygemm_device* device, uint64_t bytes, anygemm_buffer** buffer,
                                     anygemm_error* error) {
  return guarded(error, [&] {
    anygemm_buffer*& result = required(buffer, "buffer");
    result = new anygemm_buffer{device_of(device).allocate(bytes)};
  });
}

void anygemm_destroy_buffer(anygemm_buffer* buffer) { backend::destroy(buffer); }

anygemm_span anygemm_buffer_span(const anygemm_buffer* buffer, uint64_t offset) {
  if (buffer == nullptr || offset > buffer->buffer.bytes()) return {};
  return {.address = buffer->buffer.address() + offset, .bytes = buffer->buffer.bytes() - offset};
}

anygemm_vk_buffer anygemm_buffer_handle(const anygemm_buffer* buffer) {
  return buffer == nullptr ? VK_NULL_HANDLE : buffer->buffer.handle();
}

anygemm_status anygemm_upload(anygemm_device* device, anygemm_buffer* buffer, uint64_t offset,
                              const void* source, uint64_t bytes, anygemm_error* error) {
  return guarded(error, [&] {
    device_of(device).upload(required(buffer, "buffer").buffer, offset,
                             host_bytes(static_cast<const std::byte*>(source), bytes, "source"));
  });
}

anygemm_status anygemm_download(anygemm_device* device, const anygemm_buffer* buffer, uint64_t offset,
                                void* destination, uint64_t bytes, anygemm_error* error) {
  return guarded(error, [&] {
    device_of(device).download(required(buffer, "buffer").buffer, offset,
                               host_bytes(static_cast<std::byte*>(destination), bytes, "destination"));
  });
}

anygemm_status anygemm_create_device_plan(anygemm_device* device, const anygemm_problem* problem,
                                          const anygemm_plan_options* options, anygemm_plan** plan,
                                          anygemm_error* error) {
  return create_plan(device, options, plan, error, backend::read_problem, problem);
}

anygemm_status anygemm_create_device_packing_plan(anygemm_device* device, const anygemm_problem* problem,
                                                  uint32_t action, const anygemm_plan_options* options,
                                                  anygemm_plan** plan, anygemm_error* error) {
  return create_plan(device, options, plan, error, backend::read_packing, problem, action);
}

anygemm_status anygemm_create_device_grouped_plan(anygemm_device* device, const anygemm_problem* problems,
                                                  uint32_t group_count, const anygemm_plan_options* options,
                                                  anygemm_plan** plan, anygemm_error* error) {
  return create_plan(device, options, plan, error, backend::read_problems, problems, group_count);
}

anygemm_status anygemm_create_device_fused_plan(anygemm_device* device, const anygemm_problem* problems,
                                                uint32_t problem_count, const anygemm_fusion* fusion,
                                                const anygemm_plan_options* options, anygemm_plan** plan,
                                                anygemm_error* error) {
  return create_plan(device, options, plan, error, backend::read_fusion, problems, problem_count, fusion);
}

anygemm_status anygemm_create_device_convolution_plan(anygemm_device* device,
                                                      const anygemm_convolution* convolution,
                                                      const anygemm_plan_options* options,
                                                      anygemm_plan** plan, anygemm_error* error) {
  return create_plan(device, options, plan, error, backend::read_convolution, convolution);
}

anygemm_status anygemm_create_device_update_plan(anygemm_device* device, const anygemm_update* update,
                                                 const anygemm_plan_options* options, anygemm_plan** plan,
                                                 anygemm_error* error) {
  return create_plan(device, options, plan, error, backend::read_update, update);
}

anygemm_status anygemm_create_device_attention_plan(anygemm_device* device,
                                                    const anygemm_attention* attention,
                                                    const anygemm_plan_options* options, anygemm_plan** plan,
                                                    anygemm_error* error) {
  return create_plan(device, options, plan, error, backend::read_attention, attention);
}

anygemm_status anygemm_create_device_kernel_plan(anygemm_device* device, const anygemm_kernel* kernel,
                                                 const anygemm_plan_options* options, anygemm_plan** plan,
                                                 anygemm_error* error) {
  return create_plan(device, options, plan, error, backend::read_kernel, kernel,
                     anygemm_device_context(device));
}

anygemm_status anygemm_enqueue(anygemm_device* device, const anygemm_plan* plan,
                               const anygemm_operands* operands, anygemm_error* error) {
  return guarded(error, [&] {
    device_of(device).enqueue(required(plan, "plan").compiled, backend::read_operands(operands));
  });
}

anygemm_status anygemm_enqueue_grouped(anygemm_device* device, const anygemm_plan* plan,
                                       const anygemm_operands* operands, uint32_t group_count,
                                       anygemm_error* error) {
  return guarded(error, [&] {
    device_of(device).enqueue(required(plan, "plan").compiled, backend::read_groups(operands, group_count));
  });
}

anygemm_status anygemm_multiply(anygemm_device* device, const anygemm_problem* problem,
                                const anygemm_plan_options* options, const anygemm_operands* operands,
                                anygemm_error* error) {
  return plan_and_enqueue(device, backend::read_problem, problem, options, operands, error);
}

anygemm_status anygemm_attend(anygemm_device* device, const anygemm_attention* attention,
                              const anygemm_plan_options* options, const anygemm_operands* operands,
                              anygemm_error* error) {
  return plan_and_enqueue(device, backend::read_attention, attention, options, operands, error);
}

anygemm_status anygemm_wait(anygemm_device* device, anygemm_error* error) {
  return guarded(error, [&] { device_of(device).wait(); });
}

anygemm_status anygemm_device_vulkan(const anygemm_device* device, anygemm_vulkan* vulkan,
                                     anygemm_error* error) {
  return guarded(error, [&] {
    const host::DeviceHandles& handles = required(device, "device").device.handles();
    anygemm_vulkan result = anygemm_vulkan_init();
    result.api_version = handles.physical_device.instance_api_version;
    result.get_instance_proc_addr = handles.physical_device.get_instance_proc_addr;
    result.instance = handles.physical_device.instance;
    result.physical_device = handles.physical_device.handle;
    result.device = handles.device;
    result.device_create_info = handles.create_info;
    result.pipeline_cache = handles.pipeline_cache;
    result.queue = handles.queue;
    result.queue_family = handles.queue_family;
    result.transfer_queue = handles.transfer_queue;
    result.transfer_queue_family = handles.transfer_queue_family;
    backend::write_struct(result, vulkan, "vulkan");
  });
}

const anygemm_context* anygemm_device_context(const anygemm_device* device) {
  return device == nullptr ? nullptr : &device->context;
}

anygemm_status anygemm_submit(anygemm_device* device, anygemm_recorder record, void* user,
                              double estimated_seconds, anygemm_error* error) {
  return guarded(error, [&] {
    if (record == nullptr) backend::refuse("record", " is null");
    const auto relay = [&](VkCommandBuffer commands) {
      const anygemm_status status = record(user, commands);
      if (status != ANYGEMM_OK) throw backend::CallbackFailure(status);
    };
    device_of(device).submit(relay, backend::not_negative(estimated_seconds, "estimated_seconds"));
  });
}

anygemm_status anygemm_submit_paced(anygemm_device* device, const char* kind, anygemm_paced_recorder record,
                                    void* user, double nominal_seconds, anygemm_error* error) {
  return guarded(error, [&] {
    if (record == nullptr) backend::refuse("record", " is null");
    const auto relay = [&](host::Recording& recording) {
      OpenRecording open{.shown = {.struct_size = sizeof(anygemm_recording),
                                   .commands = recording.commands,
                                   .marks = {recording.marks.address, recording.marks.bytes}},
                         .recording = &recording,
                         .context = &device->device.context()};
      const anygemm_status status = record(user, &open.shown);
      if (status != ANYGEMM_OK) throw backend::CallbackFailure(status);
      recording.expected_marks = open.shown.expected_marks;
    };
    device_of(device).submit(&required(kind, "kind"), relay,
                             backend::not_negative(nominal_seconds, "nominal_seconds"));
  });
}

anygemm_status anygemm_add_slice(anygemm_recording* recording, const anygemm_plan* plan, uint64_t slice,
                                 const anygemm_operands* operands, const char* label, anygemm_error* error) {
  return guarded(error, [&] {
    host::Operands spans = backend::read_operands(operands);
    add_slice(recording, plan, slice, {&spans, 1}, label);
  });
}

anygemm_status anygemm_add_grouped_slice(anygemm_recording* recording, const anygemm_plan* plan,
                                         uint64_t slice, const anygemm_operands* operands,
                                         uint32_t group_count, const char* label, anygemm_error* error) {
  return guarded(error, [&] {
    required(plan, "plan").compiled.check_group_count(group_count);
    const host::GroupOperands given = backend::read_groups(operands, group_count);
    std::vector<host::Operands> groups(group_count);
    for (size_t group = 0; group < groups.size(); ++group) groups[group] = given.read(group);
    add_slice(recording, plan, slice, groups, label);
  });
}

anygemm_status anygemm_measured_slowness(const anygemm_device* device, const char* kind, double* slowness,
                                         anygemm_error* error) {
  return guarded(error, [&] {
    double& result = required(slowness, "slowness");
    result = required(device, "device").device.slowness(&required(kind, "kind"));
  });
}
