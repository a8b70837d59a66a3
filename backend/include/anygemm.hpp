// Owning handles over anygemm.h, which holds the contract of every call. Failures throw anygemm::Error.
// Needs C++17.
#ifndef ANYGEMM_HPP
#define ANYGEMM_HPP

#include <anygemm.h>

#include <algorithm>
#include <exception>
#include <memory>
#include <stdexcept>
#include <vector>

namespace anygemm {

class Error : public std::runtime_error {
 public:
  Error(anygemm_status status, const char* message) : std::runtime_error(message), status_(status) {}
  [[nodiscard]] anygemm_status status() const { return status_; }

 private:
  anygemm_status status_;
};

namespace detail {

template <typename Function, typename... Arguments>
void call(Function* function, Arguments... arguments) {
  anygemm_error error;
  if (function(arguments..., &error) != ANYGEMM_OK) throw Error(error.status, &error.message[0]);
}

// A count past 32 bits stays too large, and is refused.
template <typename Struct>
uint32_t count_of(const std::vector<Struct>& groups) {
  return static_cast<uint32_t>(std::min<uint64_t>(groups.size(), UINT32_MAX));
}

template <typename Object, void (*Destroy)(Object*)>
class Handle {
 public:
  [[nodiscard]] Object* get() const { return object_.get(); }

 protected:
  template <typename Function, typename... Arguments>
  explicit Handle(Function* create, Arguments... arguments) {
    Object* object = nullptr;
    call(create, arguments..., &object);
    object_.reset(object);
  }

 private:
  struct Destroyer {
    void operator()(Object* object) const { Destroy(object); }
  };
  std::unique_ptr<Object, Destroyer> object_;
};

}  // namespace detail

class Requirements : public detail::Handle<anygemm_requirements, anygemm_destroy_requirements> {
 public:
  explicit Requirements(const anygemm_vulkan& vulkan) : Handle(anygemm_create_requirements, &vulkan) {}

  [[nodiscard]] std::vector<const char*> extensions() const { return names(anygemm_wanted_extension); }
  [[nodiscard]] std::vector<const char*> features() const { return names(anygemm_wanted_feature); }
  void merge_into(VkDeviceCreateInfo& info) { detail::call(anygemm_merge_requirements, get(), &info); }

 private:
  std::vector<const char*> names(const char* (*name_at)(const anygemm_requirements*, uint32_t)) const {
    std::vector<const char*> all;
    while (const char* name = name_at(get(), static_cast<uint32_t>(all.size()))) all.push_back(name);
    return all;
  }
};

class Plan : public detail::Handle<anygemm_plan, anygemm_destroy_plan> {
 public:
  Plan(const anygemm_context* context, const anygemm_problem& problem,
       const anygemm_plan_options& options = anygemm_plan_options_init())
      : Handle(anygemm_create_plan, context, &problem, &options) {}
  Plan(anygemm_device* device, const anygemm_problem& problem,
       const anygemm_plan_options& options = anygemm_plan_options_init())
      : Handle(anygemm_create_device_plan, device, &problem, &options) {}
  // `action` is ANYGEMM_PACK_A or one of the three actions beside it.
  Plan(const anygemm_context* context, const anygemm_problem& problem, uint32_t action,
       const anygemm_plan_options& options = anygemm_plan_options_init())
      : Handle(anygemm_create_packing_plan, context, &problem, action, &options) {}
  Plan(anygemm_device* device, const anygemm_problem& problem, uint32_t action,
       const anygemm_plan_options& options = anygemm_plan_options_init())
      : Handle(anygemm_create_device_packing_plan, device, &problem, action, &options) {}
  Plan(const anygemm_context* context, const std::vector<anygemm_problem>& groups,
       const anygemm_plan_options& options = anygemm_plan_options_init())
      : Handle(anygemm_create_grouped_plan, context, groups.data(), detail::count_of(groups), &options) {}
  Plan(anygemm_device* device, const std::vector<anygemm_problem>& groups,
       const anygemm_plan_options& options = anygemm_plan_options_init())
      : Handle(anygemm_create_device_grouped_plan, device, groups.data(), detail::count_of(groups),
               &options) {}
  Plan(const anygemm_context* context, const std::vector<anygemm_problem>& problems,
       const anygemm_fusion& fusion, const anygemm_plan_options& options = anygemm_plan_options_init())
      : Handle(anygemm_create_fused_plan, context, problems.data(), detail::count_of(problems), &fusion,
               &options) {}
  Plan(anygemm_device* device, const std::vector<anygemm_problem>& problems, const anygemm_fusion& fusion,
       const anygemm_plan_options& options = anygemm_plan_options_init())
      : Handle(anygemm_create_device_fused_plan, device, problems.data(), detail::count_of(problems), &fusion,
               &options) {}
  Plan(const anygemm_context* context, const anygemm_update& update,
       const anygemm_plan_options& options = anygemm_plan_options_init())
      : Handle(anygemm_create_update_plan, context, &update, &options) {}
  Plan(anygemm_device* device, const anygemm_update& update,
       const anygemm_plan_options& options = anygemm_plan_options_init())
      : Handle(anygemm_create_device_update_plan, device, &update, &options) {}
  Plan(const anygemm_context* context, const anygemm_convolution& convolution,
       const anygemm_plan_options& options = anygemm_plan_options_init())
      : Handle(anygemm_create_convolution_plan, context, &convolution, &options) {}
  Plan(anygemm_device* device, const anygemm_convolution& convolution,
       const anygemm_plan_options& options = anygemm_plan_options_init())
      : Handle(anygemm_create_device_convolution_plan, device, &convolution, &options) {}
  Plan(const anygemm_context* context, const anygemm_attention& attention,
       const anygemm_plan_options& options = anygemm_plan_options_init())
      : Handle(anygemm_create_attention_plan, context, &attention, &options) {}
  Plan(anygemm_device* device, const anygemm_attention& attention,
       const anygemm_plan_options& options = anygemm_plan_options_init())
      : Handle(anygemm_create_device_attention_plan, device, &attention, &options) {}
  Plan(const anygemm_context* context, const anygemm_kernel& kernel,
       const anygemm_plan_options& options = anygemm_plan_options_init())
      : Handle(anygemm_create_kernel_plan, context, &kernel, &options) {}
  Plan(anygemm_device* device, const anygemm_kernel& kernel,
       const anygemm_plan_options& options = anygemm_plan_options_init())
      : Handle(anygemm_create_device_kernel_plan, device, &kernel, &options) {}

  [[nodiscard]] anygemm_plan_info info() const {
    anygemm_plan_info result = anygemm_plan_info_init();
    detail::call(anygemm_describe_plan, get(), &result);
    return result;
  }
  [[nodiscard]] anygemm_plan_info group_info(uint32_t group) const {
    anygemm_plan_info result = anygemm_plan_info_init();
    detail::call(anygemm_describe_group, get(), group, &result);
    return result;
  }
  [[nodiscard]] anygemm_slice_info slice_info(uint64_t slice) const {
    anygemm_slice_info result = anygemm_slice_info_init();
    detail::call(anygemm_describe_slice, get(), slice, &result);
    return result;
  }
  void record(VkCommandBuffer_T* commands, const anygemm_operands& operands) const {
    detail::call(anygemm_record, get(), commands, &operands);
  }
  void record_slice(uint64_t slice, VkCommandBuffer_T* commands, const anygemm_operands& operands) const {
    detail::call(anygemm_record_slice, get(), slice, commands, &operands);
  }
  void add_slice(anygemm_recording* recording, uint64_t slice, const anygemm_operands& operands,
                 const char* label = nullptr) const {
    detail::call(anygemm_add_slice, recording, get(), slice, &operands, label);
  }
  void add_slice(anygemm_recording* recording, uint64_t slice, const std::vector<anygemm_operands>& groups,
                 const char* label = nullptr) const {
    detail::call(anygemm_add_grouped_slice, recording, get(), slice, groups.data(), detail::count_of(groups),
                 label);
  }
  void record(VkCommandBuffer_T* commands, const std::vector<anygemm_operands>& groups) const {
    detail::call(anygemm_record_grouped, get(), commands, groups.data(), detail::count_of(groups));
  }
  void record_slice(uint64_t slice, VkCommandBuffer_T* commands,
                    const std::vector<anygemm_operands>& groups) const {
    detail::call(anygemm_record_grouped_slice, get(), slice, commands, groups.data(),
                 detail::count_of(groups));
  }
};

class Context : public detail::Handle<anygemm_context, anygemm_destroy_context> {
 public:
  explicit Context(const anygemm_vulkan& vulkan) : Handle(anygemm_create_context, &vulkan) {}

  void set_tuning(const void* table, uint64_t bytes) {
    detail::call(anygemm_set_tuning, get(), table, bytes);
  }
  [[nodiscard]] uint64_t capabilities() const { return anygemm_context_capabilities(get()); }
  [[nodiscard]] Plan plan(const anygemm_problem& problem,
                          const anygemm_plan_options& options = anygemm_plan_options_init()) const {
    return {get(), problem, options};
  }
  [[nodiscard]] Plan plan(const std::vector<anygemm_problem>& groups,
                          const anygemm_plan_options& options = anygemm_plan_options_init()) const {
    return {get(), groups, options};
  }
  [[nodiscard]] Plan packing_plan(const anygemm_problem& problem, uint32_t action,
                                  const anygemm_plan_options& options = anygemm_plan_options_init()) const {
    return {get(), problem, action, options};
  }
  [[nodiscard]] Plan fused_plan(const std::vector<anygemm_problem>& problems, const anygemm_fusion& fusion,
                                const anygemm_plan_options& options = anygemm_plan_options_init()) const {
    return {get(), problems, fusion, options};
  }
  [[nodiscard]] Plan convolution_plan(
      const anygemm_convolution& convolution,
      const anygemm_plan_options& options = anygemm_plan_options_init()) const {
    return {get(), convolution, options};
  }
  [[nodiscard]] Plan update_plan(const anygemm_update& update,
                                 const anygemm_plan_options& options = anygemm_plan_options_init()) const {
    return {get(), update, options};
  }
  [[nodiscard]] Plan attention_plan(const anygemm_attention& attention,
                                    const anygemm_plan_options& options = anygemm_plan_options_init()) const {
    return {get(), attention, options};
  }
  [[nodiscard]] Plan kernel_plan(const anygemm_kernel& kernel,
                                 const anygemm_plan_options& options = anygemm_plan_options_init()) const {
    return {get(), kernel, options};
  }
  [[nodiscard]] uint64_t least_workspace(
      const std::vector<anygemm_problem>& groups,
      const anygemm_plan_options& options = anygemm_plan_options_init()) const {
    uint64_t bytes = 0;
    detail::call(anygemm_least_grouped_workspace, get(), groups.data(), detail::count_of(groups), &options,
                 &bytes);
    return bytes;
  }
  [[nodiscard]] uint64_t least_workspace(
      const anygemm_problem& problem,
      const anygemm_plan_options& options = anygemm_plan_options_init()) const {
    uint64_t bytes = 0;
    detail::call(anygemm_least_workspace, get(), &problem, &options, &bytes);
    return bytes;
  }
  [[nodiscard]] uint64_t least_workspace(
      const anygemm_attention& attention,
      const anygemm_plan_options& options = anygemm_plan_options_init()) const {
    uint64_t bytes = 0;
    detail::call(anygemm_least_attention_workspace, get(), &attention, &options, &bytes);
    return bytes;
  }
};

class Buffer : public detail::Handle<anygemm_buffer, anygemm_destroy_buffer> {
 public:
  Buffer(anygemm_device* device, uint64_t bytes) : Handle(anygemm_create_buffer, device, bytes) {}

  [[nodiscard]] anygemm_span span(uint64_t offset = 0) const { return anygemm_buffer_span(get(), offset); }
  [[nodiscard]] anygemm_vk_buffer handle() const { return anygemm_buffer_handle(get()); }
};

class Device : public detail::Handle<anygemm_device, anygemm_close_device> {
 public:
  explicit Device(const anygemm_device_options& options = anygemm_device_options_init())
      : Handle(anygemm_open_device, &options) {}

  [[nodiscard]] anygemm_device_info info() const {
    anygemm_device_info result = anygemm_device_info_init();
    detail::call(anygemm_describe_device, get(), &result);
    return result;
  }
  [[nodiscard]] anygemm_device_limits limits() const {
    anygemm_device_limits result = anygemm_device_limits_init();
    detail::call(anygemm_describe_limits, get(), &result);
    return result;
  }
  [[nodiscard]] double measured_slowness(const char* kind) const {
    double result = 0;
    detail::call(anygemm_measured_slowness, get(), kind, &result);
    return result;
  }
  [[nodiscard]] anygemm_vulkan vulkan() const {
    anygemm_vulkan result = anygemm_vulkan_init();
    detail::call(anygemm_device_vulkan, get(), &result);
    return result;
  }
  [[nodiscard]] const anygemm_context* context() const { return anygemm_device_context(get()); }

  [[nodiscard]] Buffer allocate(uint64_t bytes) { return {get(), bytes}; }
  void upload(const Buffer& buffer, uint64_t offset, const void* source, uint64_t bytes) {
    detail::call(anygemm_upload, get(), buffer.get(), offset, source, bytes);
  }
  void download(const Buffer& buffer, uint64_t offset, void* destination, uint64_t bytes) {
    detail::call(anygemm_download, get(), buffer.get(), offset, destination, bytes);
  }

  [[nodiscard]] Plan plan(const anygemm_problem& problem,
                          const anygemm_plan_options& options = anygemm_plan_options_init()) {
    return {get(), problem, options};
  }
  [[nodiscard]] Plan plan(const std::vector<anygemm_problem>& groups,
                          const anygemm_plan_options& options = anygemm_plan_options_init()) {
    return {get(), groups, options};
  }
  [[nodiscard]] Plan packing_plan(const anygemm_problem& problem, uint32_t action,
                                  const anygemm_plan_options& options = anygemm_plan_options_init()) {
    return {get(), problem, action, options};
  }
  [[nodiscard]] Plan fused_plan(const std::vector<anygemm_problem>& problems, const anygemm_fusion& fusion,
                                const anygemm_plan_options& options = anygemm_plan_options_init()) {
    return {get(), problems, fusion, options};
  }
  [[nodiscard]] Plan convolution_plan(
      const anygemm_convolution& convolution,
      const anygemm_plan_options& options = anygemm_plan_options_init()) const {
    return {get(), convolution, options};
  }
  [[nodiscard]] Plan update_plan(const anygemm_update& update,
                                 const anygemm_plan_options& options = anygemm_plan_options_init()) {
    return {get(), update, options};
  }
  [[nodiscard]] Plan attention_plan(const anygemm_attention& attention,
                                    const anygemm_plan_options& options = anygemm_plan_options_init()) {
    return {get(), attention, options};
  }
  [[nodiscard]] Plan kernel_plan(const anygemm_kernel& kernel,
                                 const anygemm_plan_options& options = anygemm_plan_options_init()) {
    return {get(), kernel, options};
  }
  void enqueue(const Plan& plan, const std::vector<anygemm_operands>& groups) {
    detail::call(anygemm_enqueue_grouped, get(), plan.get(), groups.data(), detail::count_of(groups));
  }
  void enqueue(const Plan& plan, const anygemm_operands& operands) {
    detail::call(anygemm_enqueue, get(), plan.get(), &operands);
  }
  void multiply(const anygemm_problem& problem, const anygemm_operands& operands,
                const anygemm_plan_options& options = anygemm_plan_options_init()) {
    detail::call(anygemm_multiply, get(), &problem, &options, &operands);
  }
  void multiply(const anygemm_problem& problem, const anygemm_host_operands& operands,
                const anygemm_plan_options& options = anygemm_plan_options_init()) {
    detail::call(anygemm_multiply_host, get(), &problem, &options, &operands);
  }
  void attend(const anygemm_attention& attention, const anygemm_operands& operands,
              const anygemm_plan_options& options = anygemm_plan_options_init()) {
    detail::call(anygemm_attend, get(), &attention, &options, &operands);
  }
  void wait() { detail::call(anygemm_wait, get()); }

  // Calls record(VkCommandBuffer). If that throws, nothing is submitted and the exception goes on from here.
  template <typename Recorder>
  void submit(Recorder&& record, double estimated_seconds) {
    relay<VkCommandBuffer_T>(std::forward<Recorder>(record), [&](anygemm_recorder recorder, void* user) {
      detail::call(anygemm_submit, get(), recorder, user, estimated_seconds);
    });
  }
  // Calls record(anygemm_recording*), likewise.
  template <typename Recorder>
  void submit_paced(const char* kind, Recorder&& record, double nominal_seconds) {
    relay<anygemm_recording>(
        std::forward<Recorder>(record), [&](anygemm_paced_recorder recorder, void* user) {
          detail::call(anygemm_submit_paced, get(), kind, recorder, user, nominal_seconds);
        });
  }

 private:
  template <typename Target, typename Recorder, typename Send>
  static void relay(Recorder&& record, const Send& send) {
    std::exception_ptr thrown;
    auto guarded = [&](Target* target) -> anygemm_status {
      try {
        std::forward<Recorder>(record)(target);
        return ANYGEMM_OK;
      } catch (...) {
        thrown = std::current_exception();
        return ANYGEMM_INTERNAL_ERROR;
      }
    };
    try {
      send([](void* user, Target* target) { return (*static_cast<decltype(guarded)*>(user))(target); },
           &guarded);
    } catch (const Error&) {
      if (thrown) std::rethrow_exception(thrown);
      throw;
    }
  }
};

inline anygemm_type type_from_ggml(int32_t ggml_type) {
  anygemm_type type = 0;
  detail::call(anygemm_type_from_ggml, ggml_type, &type);
  return type;
}

inline anygemm_shader_facts shader_facts(const anygemm_context* context) {
  anygemm_shader_facts result = anygemm_shader_facts_init();
  detail::call(anygemm_describe_shader_facts, context, &result);
  return result;
}

inline std::vector<anygemm_device_info> list_devices() {
  uint32_t count = 0;
  detail::call(anygemm_list_devices, nullptr, 0U, &count);
  std::vector<anygemm_device_info> infos(count, anygemm_device_info_init());
  detail::call(anygemm_list_devices, infos.data(), count, &count);
  infos.resize(std::min<size_t>(count, infos.size()));
  return infos;
}

inline void multiply_cpu(const anygemm_problem& problem, const anygemm_host_operands& operands,
                         uint32_t thread_count = 0) {
  detail::call(anygemm_multiply_cpu, &problem, &operands, thread_count);
}

inline void attend_cpu(const anygemm_attention& attention, const anygemm_operands& operands,
                       uint32_t thread_count = 0) {
  detail::call(anygemm_attend_cpu, &attention, &operands, thread_count);
}

inline void apply_cpu(uint32_t function, const float* input, float* output, uint64_t rows, uint64_t columns,
                      double epsilon = 0) {
  detail::call(anygemm_apply_cpu, function, input, output, rows, columns, epsilon);
}

}  // namespace anygemm

#endif
