#include "backend/api/boundary.h"

#include <array>
#include <new>

#include "host/core/error.h"

namespace anygemm::backend {
namespace {

constexpr size_t kLeastStructSize = 8;
// Bounds what is read or written when struct_size was never set.
constexpr size_t kMostStructSize = 4096;

// host::Failure is in the order of the statuses.
constexpr anygemm_status status_of(host::Failure failure) {
  return static_cast<anygemm_status>(ANYGEMM_INVALID_ARGUMENT + static_cast<int>(failure));
}
static_assert(status_of(host::Failure::unsupported) == ANYGEMM_UNSUPPORTED &&
              status_of(host::Failure::no_device) == ANYGEMM_NO_DEVICE &&
              status_of(host::Failure::out_of_memory) == ANYGEMM_OUT_OF_MEMORY &&
              status_of(host::Failure::device_lost) == ANYGEMM_DEVICE_LOST &&
              status_of(host::Failure::timeout) == ANYGEMM_TIMEOUT &&
              status_of(host::Failure::driver) == ANYGEMM_DRIVER_ERROR);

}  // namespace

void refuse(std::string_view argument, const std::string& fault) {
  throw host::Error(host::Failure::invalid_argument, std::string(argument) + fault);
}

void copy_text(std::string_view text, std::span<char> destination) noexcept {
  size_t length = std::min(text.size(), destination.size() - 1);
  const auto is_continuation = [](char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) == 0x80U; };
  while (length > 0 && length < text.size() && is_continuation(text[length])) --length;
  std::copy_n(text.begin(), length, destination.begin());
  destination[length] = '\0';
}

anygemm_status report(anygemm_status status, std::string_view message, anygemm_error* error) noexcept {
  if (error != nullptr) {
    error->status = status;
    copy_text(message, error->message);
  }
  return status;
}

anygemm_status report_current_exception(anygemm_error* error) noexcept {
  try {
    throw;
  } catch (const host::Error& failure) {
    return report(status_of(failure.failure()), failure.what(), error);
  } catch (const CallbackFailure& failure) {
    return report(failure.status, "the record callback failed, so nothing was submitted", error);
  } catch (const std::bad_alloc&) {
    return report(ANYGEMM_OUT_OF_MEMORY, "the host is out of memory", error);
  } catch (const std::exception& failure) {
    return report(ANYGEMM_INTERNAL_ERROR, failure.what(), error);
  } catch (...) {
    return report(ANYGEMM_INTERNAL_ERROR, "a callback or the driver threw an exception", error);
  }
}

size_t declared_size(const void* structure, size_t alignment, std::string_view name) {
  if (structure == nullptr) refuse(name, " is null");
  uint32_t size = 0;
  std::memcpy(&size, structure, sizeof size);
  if (size < kLeastStructSize || size > kMostStructSize || size % alignment != 0) {
    refuse(name, ".struct_size is " + std::to_string(size) + "; get the struct from its _init function");
  }
  return size;
}

void check_unknown_bytes_are_zero(const void* structure, size_t known, size_t size, std::string_view name) {
  const std::span bytes(static_cast<const std::byte*>(structure), size);
  if (std::ranges::any_of(bytes.subspan(known), [](std::byte byte) { return byte != std::byte{0}; })) {
    throw host::Error(host::Failure::unsupported, std::string(name) + " sets a field that anygemm " +
                                                      anygemm_version() + " does not have, past byte " +
                                                      std::to_string(known));
  }
}

}  // namespace anygemm::backend

const char* anygemm_version() { return ANYGEMM_VERSION_TEXT; }

const char* anygemm_status_name(anygemm_status status) {
  static constexpr std::array kNames{"ok",        "invalid argument", "unsupported",
                                     "no device", "out of memory",    "device lost",
                                     "timeout",   "driver error",     "internal error"};
  const auto index = static_cast<size_t>(status);
  return index < kNames.size() ? kNames.at(index) : "unknown status";
}
