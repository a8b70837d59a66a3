#include "backend/ggml/backend/compatibility.h"

#include <ggml-backend-impl.h>
#include <ggml-cpp.h>
#include <ggml-impl.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>
#include <utility>

#if !defined(_WIN32)
#include <dlfcn.h>
#endif

namespace anygemm::plugin {
namespace {

// Empty if it is not known, as in a distribution's build.
std::string_view hash_in(std::string_view commit) {
  commit = commit.substr(0, commit.find("-dirty"));
  return commit.find_first_not_of("0123456789abcdef") == std::string_view::npos ? commit : std::string_view();
}

bool is_other_commit(std::string_view running) {
  const std::string_view expected = hash_in(ANYGEMM_GGML_COMMIT);
  return !running.starts_with(expected) && !expected.starts_with(running);
}

// A program that opens its ggml privately does not lend it to the plugin, which may then find another on the
// system.
bool is_other_copy([[maybe_unused]] const void* caller) {
#if defined(_WIN32)
  return false;
#else
  Dl_info place{};
  void* library = dladdr(caller, &place) != 0 ? dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  if (library == nullptr) return false;
  const auto callers = reinterpret_cast<decltype(&ggml_backend_cpu_buffer_type)>(
      dlsym(library, "ggml_backend_cpu_buffer_type"));
  const bool differs = callers != nullptr && callers() != ggml_backend_cpu_buffer_type();
  dlclose(library);
  return differs;
#endif
}

// The table of operations goes by names, but the fusions go by these numbers.
bool numbers_operations_alike() {
#define ANYGEMM_NAMED(name) (ggml_op_name(GGML_OP_##name) == std::string_view(#name))
  return ANYGEMM_NAMED(ADD) && ANYGEMM_NAMED(DIV) && ANYGEMM_NAMED(ARGMAX) && ANYGEMM_NAMED(CONCAT) &&
         ANYGEMM_NAMED(RMS_NORM) && ANYGEMM_NAMED(MUL_MAT) && ANYGEMM_NAMED(SCALE) &&
         ANYGEMM_NAMED(SET_ROWS) && ANYGEMM_NAMED(ROPE) && ANYGEMM_NAMED(CONV_2D) && ANYGEMM_NAMED(PAD) &&
         ANYGEMM_NAMED(ARGSORT) && ANYGEMM_NAMED(FLASH_ATTN_EXT) && ANYGEMM_NAMED(SSM_CONV) &&
         ANYGEMM_NAMED(UNARY) && ANYGEMM_NAMED(GLU) &&
         ggml_glu_op_name(GGML_GLU_OP_SWIGLU_OAI) == std::string_view("SWIGLU_OAI") &&
         ggml_unary_op_name(GGML_UNARY_OP_SILU) == std::string_view("SILU");
}

// Stands in for one of ggml's objects, with room to spare. Each of its words is another function, which only
// notes that it was called. Whatever layout the running ggml has, its public calls then show which word they
// take for what.
template <typename Object>
class Decoy {
 public:
  Decoy() : words_(answers(std::make_index_sequence<kWords>())) {}

  Object* get() { return reinterpret_cast<Object*>(words_.data()); }
  // Whether ggml read that pointer from this member.
  template <typename Member>
  bool has_at(const Member& member, const void* read) const {
    return reinterpret_cast<const void*>(words_.at(index_of(member))) == read;
  }
  template <typename Member, typename Call>
  bool is_called(const Member& member, const Call& call) {
    last_called_ = kWords;
    call(get());
    return last_called_ == index_of(member);
  }

 private:
  using Answer = const void* (*)();
  static constexpr size_t kWords = 64;

  // Not null, as ggml asserts of some results.
  template <size_t Index>
  static const void* answer() {
    last_called_ = Index;
    return "";
  }
  template <size_t... Index>
  static std::array<Answer, kWords> answers(std::index_sequence<Index...> /*all*/) {
    return {&answer<Index>...};
  }

  template <typename Member>
  size_t index_of(const Member& member) const {
    return (reinterpret_cast<uintptr_t>(&member) - reinterpret_cast<uintptr_t>(words_.data())) /
           sizeof(Answer);
  }

  static inline thread_local size_t last_called_ = 0;
  std::array<Answer, kWords> words_;
};

// Each test covers the calls that the plugin fills in, after the table's size, which keeps the others null.
// NOLINTNEXTLINE(bugprone-macro-parentheses): the call is a statement.
#define ANYGEMM_CALLS(member, call) decoy.is_called(decoy.get()->iface.member, [&](auto* it) { call; })

bool has_same_tensors_and_graphs() {
  const ggml_context_ptr context(ggml_init({ggml_graph_overhead_custom(1, false), nullptr, true}));
  ggml_cgraph* graph = ggml_new_graph_custom(context.get(), 1, false);
  const ggml_tensor tensor{};
  return ggml_get_name(&tensor) == static_cast<const char*>(tensor.name) &&
         static_cast<void*>(ggml_graph_nodes(graph)) == graph + 1;
}

bool has_same_registry() {
  Decoy<ggml_backend_reg> decoy;
  return ANYGEMM_CALLS(get_name, ggml_backend_reg_name(it)) &&
         ANYGEMM_CALLS(get_device_count, ggml_backend_reg_dev_count(it)) &&
         ANYGEMM_CALLS(get_device, ggml_backend_reg_dev_get(it, 0)) &&
         ANYGEMM_CALLS(get_proc_address, ggml_backend_reg_get_proc_address(it, ""));
}

bool has_same_device() {
  Decoy<ggml_backend_device> decoy;
  // ggml clears its own idea of the properties.
  alignas(ggml_backend_dev_props) std::array<char, 4 * sizeof(ggml_backend_dev_props)> properties{};
  properties.fill(1);
  size_t bytes = 0;
  return decoy.has_at(decoy.get()->reg, ggml_backend_dev_backend_reg(decoy.get())) &&
         ANYGEMM_CALLS(get_name, ggml_backend_dev_name(it)) &&
         ANYGEMM_CALLS(get_description, ggml_backend_dev_description(it)) &&
         ANYGEMM_CALLS(get_memory, ggml_backend_dev_memory(it, &bytes, &bytes)) &&
         ANYGEMM_CALLS(get_type, ggml_backend_dev_type(it)) &&
         ANYGEMM_CALLS(get_props, ggml_backend_dev_get_props(
                                      it, reinterpret_cast<ggml_backend_dev_props*>(properties.data()))) &&
         std::ranges::count(properties, 0) == sizeof(ggml_backend_dev_props) &&
         ANYGEMM_CALLS(init_backend, ggml_backend_dev_init(it, nullptr)) &&
         ANYGEMM_CALLS(get_buffer_type, ggml_backend_dev_buffer_type(it)) &&
         ANYGEMM_CALLS(get_host_buffer_type, ggml_backend_dev_host_buffer_type(it)) &&
         ANYGEMM_CALLS(supports_op, ggml_backend_dev_supports_op(it, nullptr)) &&
         ANYGEMM_CALLS(supports_buft, ggml_backend_dev_supports_buft(it, nullptr)) &&
         ANYGEMM_CALLS(offload_op, ggml_backend_dev_offload_op(it, nullptr));
}

// One element, at a made-up address.
ggml_tensor tensor_in(ggml_backend_buffer* buffer, float* data) {
  ggml_tensor tensor{};
  std::ranges::fill(tensor.ne, 1);
  std::ranges::fill(tensor.nb, sizeof(float));
  tensor.buffer = buffer;
  tensor.data = data;
  return tensor;
}

bool has_same_buffer_type() {
  Decoy<ggml_backend_buffer_type> decoy;
  const ggml_tensor tensor = tensor_in(nullptr, nullptr);
  return decoy.has_at(decoy.get()->device, ggml_backend_buft_get_device(decoy.get())) &&
         ANYGEMM_CALLS(get_name, ggml_backend_buft_name(it)) &&
         ANYGEMM_CALLS(alloc_buffer, ggml_backend_buft_alloc_buffer(it, 1)) &&
         ANYGEMM_CALLS(get_alignment, ggml_backend_buft_get_alignment(it)) &&
         ANYGEMM_CALLS(get_max_size, ggml_backend_buft_get_max_size(it)) &&
         ANYGEMM_CALLS(get_alloc_size, ggml_backend_buft_get_alloc_size(it, &tensor)) &&
         ANYGEMM_CALLS(is_host, ggml_backend_buft_is_host(it));
}

// Newer versions prefer these calls where a backend has them.
template <typename Calls>
bool drop_batched_calls(Calls& calls) {
  if constexpr (requires { calls.set_tensor_n; }) {
    calls.set_tensor_n = nullptr;
    calls.get_tensor_n = nullptr;
    calls.cpy_tensor_n = nullptr;
  }
  return true;
}

bool has_same_buffer() {
  Decoy<ggml_backend_buffer> decoy;
  float element = 0;
  ggml_tensor tensor = tensor_in(decoy.get(), &element);
  return decoy.has_at(decoy.get()->buft, ggml_backend_buffer_get_type(decoy.get())) &&
         ANYGEMM_CALLS(get_base, ggml_backend_buffer_get_base(it)) &&
         ANYGEMM_CALLS(init_tensor, ggml_backend_buffer_init_tensor(it, &tensor)) &&
         ANYGEMM_CALLS(clear, ggml_backend_buffer_clear(it, 0)) &&
         ANYGEMM_CALLS(memset_tensor, (void)it; ggml_backend_tensor_memset(&tensor, 0, 0, 1)) &&
         drop_batched_calls(decoy.get()->iface) &&
         ANYGEMM_CALLS(set_tensor, (void)it; ggml_backend_tensor_set(&tensor, &element, 0, 1)) &&
         ANYGEMM_CALLS(get_tensor, (void)it; ggml_backend_tensor_get(&tensor, &element, 0, 1)) &&
         ANYGEMM_CALLS(cpy_tensor, (void)it; ggml_backend_buffer_copy_tensor(&tensor, &tensor));
}

bool has_same_backend() {
  Decoy<ggml_backend> decoy;
  float element = 0;
  ggml_tensor tensor = tensor_in(nullptr, &element);
  return decoy.has_at(decoy.get()->device, ggml_backend_get_device(decoy.get())) &&
         ANYGEMM_CALLS(get_name, ggml_backend_name(it)) && ANYGEMM_CALLS(free, ggml_backend_free(it)) &&
         ANYGEMM_CALLS(set_tensor_async, ggml_backend_tensor_set_async(it, &tensor, &element, 0, 1)) &&
         ANYGEMM_CALLS(synchronize, ggml_backend_synchronize(it)) &&
         ANYGEMM_CALLS(graph_compute, ggml_backend_graph_compute_async(it, nullptr));
}

}  // namespace

std::string expected_ggml() {
  const std::string_view commit = hash_in(ANYGEMM_GGML_COMMIT);
  return std::string("ggml " ANYGEMM_GGML_VERSION).append(commit.empty() ? "" : " at commit ").append(commit);
}

std::string ggml_mismatch(const void* caller) {
  if (is_other_copy(caller)) return "another ggml than the one that the plugin found";
  const std::string_view version = ggml_version();
  if (version.substr(0, version.find_first_of("-+")) != ANYGEMM_GGML_VERSION)
    return std::string("ggml ").append(version);
  if (const std::string_view commit = hash_in(ggml_commit()); is_other_commit(commit))
    return std::string("the commit ").append(commit);
  if (!numbers_operations_alike()) return "a revision of it that numbers its operations otherwise";
  const bool is_alike = has_same_tensors_and_graphs() && has_same_registry() && has_same_device() &&
                        has_same_buffer_type() && has_same_buffer() && has_same_backend();
  return is_alike ? "" : "a revision of it whose backend tables differ";
}

}  // namespace anygemm::plugin
