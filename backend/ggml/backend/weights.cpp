#include "backend/ggml/backend/weights.h"

#include <algorithm>
#include <string_view>

#include "backend/ggml/ops/gemm_problems.h"

namespace anygemm::plugin {
namespace {

// Sizes are asked for before there is a buffer, and an RPC server's buffers do not say what they are for. A
// GGUF file's names are all that there is to go by then.
bool is_named_as_weights(const ggml_tensor* tensor) {
  return std::string_view(static_cast<const char*>(tensor->name)).ends_with("weight");
}

bool holds_weights(const ggml_tensor* tensor) {
  const ggml_backend_buffer_usage usage = Storage::buffer_of(tensor)->usage;
  return usage == GGML_BACKEND_BUFFER_USAGE_WEIGHTS ||
         (usage == GGML_BACKEND_BUFFER_USAGE_ANY && is_named_as_weights(tensor));
}

// Calls visit(offset, weight) for each packed weight that has some of these bytes.
template <typename Visit>
void for_each_packed(Storage& storage, uint64_t offset, uint64_t bytes, const Visit& visit) {
  auto entry = storage.weights.upper_bound(offset);
  if (entry != storage.weights.begin()) --entry;
  for (; entry != storage.weights.end() && entry->first < offset + bytes; ++entry) {
    Weight& weight = entry->second;
    if (weight.packed && offset < entry->first + weight.plain_bytes) visit(entry->first, weight);
  }
}

}  // namespace

Weights::Weights(Device& device, Transfers& transfers, PlanCache& plans, uint32_t determinism)
    : device_(device),
      transfers_(transfers),
      plans_(plans),
      determinism_(determinism),
      capabilities_(device.info().capabilities) {}

// Without matrix units the packed order is the plain one.
bool Weights::has_packable_shape(const ggml_tensor* tensor) const {
  const uint64_t matrix_units =
      tensor->type == GGML_TYPE_BF16 ? ANYGEMM_HAS_BF16_MATRIX_UNITS : ANYGEMM_HAS_F16_MATRIX_UNITS;
  return (capabilities_ & matrix_units) != 0 && tensor->op == GGML_OP_NONE && tensor->view_src == nullptr &&
         tensor->type != GGML_TYPE_F32 && library_type(tensor->type) && !ggml_is_empty(tensor) &&
         tensor->ne[1] > 1 && tensor->ne[3] == 1 && ggml_is_contiguous(tensor);
}

anygemm_problem Weights::problem_of(const ggml_tensor* tensor) const {
  const View a(tensor->type, View(tensor).extent, 0);
  anygemm_problem problem = gemm_problem(a, View(GGML_TYPE_F32, {a.extent[0], 1, a.extent[2], 1}, 0),
                                         View(GGML_TYPE_F32, {a.extent[1], 1, a.extent[2], 1}, 0));
  problem.narrowing = usual_narrowing(tensor->type);
  problem.determinism = determinism_;
  return problem;
}

uint64_t Weights::room_for(const ggml_tensor* tensor) {
  const uint64_t plain_bytes = ggml_nbytes(tensor);
  if (!is_named_as_weights(tensor) || !has_packable_shape(tensor)) return plain_bytes;
  return std::max(plain_bytes, plans_.get(problem_of(tensor), ANYGEMM_PACK_A)->usual().info.packed_bytes);
}

void Weights::note_allocation(Storage& storage, const ggml_tensor* tensor) {
  if (tensor->view_src != nullptr || (storage.weights.empty() && !is_named_as_weights(tensor))) return;
  const uint64_t offset = Storage::offset_of(tensor);
  const uint64_t room = std::min(room_for(tensor), storage.memory.span(offset).bytes);
  // The tensor may take the place of others.
  unpack(storage, offset, room);
  storage.weights.erase(storage.weights.lower_bound(offset), storage.weights.lower_bound(offset + room));
  if (room > ggml_nbytes(tensor)) storage.weights[offset].room = room;
}

Weight* Weights::awaiting_packing(Storage& storage, const ggml_tensor* tensor) {
  if (!holds_weights(tensor) || !has_packable_shape(tensor)) return nullptr;
  Weight& weight = storage.weights[Storage::offset_of(tensor)];
  if (weight.packed || weight.stays_plain) return nullptr;
  weight.type = tensor->type;
  std::ranges::copy(tensor->ne, weight.extent.begin());
  weight.problem = problem_of(tensor);
  weight.plain_bytes = ggml_nbytes(tensor);
  weight.packed_bytes = plans_.get(weight.problem, ANYGEMM_PACK_A)->usual().info.packed_bytes;
  weight.stays_plain = weight.packed_bytes > std::max(weight.room, weight.plain_bytes);
  try {
    if (!weight.stays_plain) staging(weight.plain_bytes);
  } catch (const Error& error) {
    // Plain weights are slower, but give correct results too.
    if (error.status() != ANYGEMM_OUT_OF_MEMORY) throw;
    weight.stays_plain = true;
  }
  return weight.stays_plain ? nullptr : &weight;
}

const Buffer& Weights::staging(uint64_t bytes) {
  if (staging_ && staging_->span().bytes >= bytes) return *staging_;
  release_staging();
  return staging_.emplace(device_.allocate(bytes));
}

void Weights::pack_from_staging(Storage& storage, uint64_t offset, Weight& weight) {
  const std::shared_ptr<CachedPlan> packing = plans_.get(weight.problem, ANYGEMM_PACK_A);
  anygemm_operands operands = anygemm_operands_init();
  operands.a = staging(weight.plain_bytes).span();
  operands.d = storage.memory.span(offset);
  transfers_.flush();
  device_.enqueue(packing->usual().plan, operands);
  weight.packed = packing->usual().info.packed;
  ++version_;
}

void Weights::unpack_to_staging(const Storage& storage, uint64_t offset, const Weight& weight) {
  anygemm_operands operands = anygemm_operands_init();
  operands.a = staging(weight.plain_bytes).span();
  operands.d = storage.memory.span(offset);
  transfers_.flush();
  device_.enqueue(plans_.get(weight.problem, ANYGEMM_UNPACK_A)->usual().plan, operands);
}

void Weights::begin_write(Storage& storage, const ggml_tensor* tensor, uint64_t offset,
                          std::span<const std::byte> source, bool is_from_weights) {
  const uint64_t start = Storage::offset_of(tensor) + offset;
  unpack(storage, start, source.size());
  // A tensor that arrives in pieces is packed by its first GEMM instead.
  Weight* weight = source.size() == ggml_nbytes(tensor) ? awaiting_packing(storage, tensor) : nullptr;
  if (weight == nullptr) {
    transfers_.begin_upload(
        storage.memory, start, source,
        is_from_weights ? std::span(source.data() - offset, ggml_nbytes(tensor)) : source.first(0));
    return;
  }
  transfers_.upload(staging(source.size()), 0, source);
  pack_from_staging(storage, start, *weight);
}

void Weights::read(Storage& storage, uint64_t offset, std::span<std::byte> target) {
  uint64_t position = offset;
  const uint64_t end = offset + target.size();
  const auto read_up_to = [&](uint64_t stop, const Buffer& buffer, uint64_t origin) {
    if (stop <= position) return;
    transfers_.download(buffer, position - origin, target.subspan(position - offset, stop - position));
    position = stop;
  };
  for_each_packed(storage, offset, target.size(), [&](uint64_t start, const Weight& weight) {
    read_up_to(start, storage.memory, 0);
    unpack_to_staging(storage, start, weight);
    read_up_to(std::min(end, start + weight.plain_bytes), staging(weight.plain_bytes), start);
  });
  read_up_to(end, storage.memory, 0);
}

void Weights::unpack(Storage& storage, uint64_t offset, uint64_t bytes) {
  for_each_packed(storage, offset, bytes, [&](uint64_t start, Weight& weight) {
    unpack_to_staging(storage, start, weight);
    transfers_.copy(staging(weight.plain_bytes), 0, storage.memory, start, weight.plain_bytes);
    weight.packed.reset();
    ++version_;
  });
}

void Weights::keep_plain(const ggml_tensor* tensor) {
  Storage* storage = Storage::of(tensor);
  if (storage == nullptr) return;
  const ggml_tensor* owner = tensor->view_src != nullptr ? tensor->view_src : tensor;
  if (holds_weights(owner) && has_packable_shape(owner))
    storage->weights[Storage::offset_of(owner)].stays_plain = true;
  if (!storage->weights.empty()) unpack(*storage, Storage::offset_of(tensor), ggml_nbytes(tensor));
}

bool Weights::is_as_packed(const ggml_tensor* tensor) const {
  Storage* storage = Storage::of(tensor);
  if (storage == nullptr) return true;
  const uint64_t offset = Storage::offset_of(tensor);
  bool is_same = true;
  for_each_packed(*storage, offset, ggml_nbytes(tensor), [&](uint64_t start, const Weight& weight) {
    is_same = is_same && start == offset && has_packable_shape(tensor) && weight.type == tensor->type &&
              std::ranges::equal(weight.extent, tensor->ne);
  });
  return is_same;
}

const Weight* Weights::packed(const ggml_tensor* tensor) {
  Storage* storage = Storage::of(tensor);
  if (storage == nullptr) return nullptr;
  const uint64_t offset = Storage::offset_of(tensor);
  if (Weight* weight = awaiting_packing(*storage, tensor)) {
    transfers_.copy(storage->memory, offset, staging(weight->plain_bytes), 0, weight->plain_bytes);
    pack_from_staging(*storage, offset, *weight);
  }
  const auto found = storage->weights.find(offset);
  return found != storage->weights.end() && found->second.packed ? &found->second : nullptr;
}

}  // namespace anygemm::plugin
