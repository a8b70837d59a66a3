#include "host/tools/cli/arrays/npy.h"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <string_view>
#include <system_error>
#include <utility>

#include "host/core/arithmetic.h"
#include "host/core/error.h"

namespace anygemm::host {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kVersionBytes = 2;
constexpr uint64_t kMostHeaderBytes = uint64_t{1} << 20;

uint64_t little_endian_value(std::string_view bytes) {
  uint64_t value = 0;
  for (size_t i = 0; i < bytes.size(); ++i)
    value |= uint64_t{static_cast<unsigned char>(bytes[i])} << (8 * i);
  return value;
}

}  // namespace

NpyReader::NpyReader(const std::filesystem::path& file) {
  header_.info.name = file.string();
  std::error_code error;
  if (std::filesystem::is_directory(file, error)) refuse("this is a folder, not a .npy file");
  stream_ = std::make_unique<std::ifstream>(file, std::ios::binary);
  if (!*stream_) refuse("cannot open it: " + std::generic_category().message(errno));
  const uint64_t size = std::filesystem::file_size(file, error);
  read_header(error ? std::nullopt : std::optional(size));
}

NpyReader::NpyReader(std::unique_ptr<std::istream> stream, const std::string& name,
                     std::optional<uint64_t> stream_bytes)
    : stream_(std::move(stream)) {
  header_.info.name = name;
  read_header(stream_bytes);
}

void NpyReader::refuse(const std::string& cause) const {
  throw Error(Failure::invalid_argument, info().name + ": " + cause);
}

void NpyReader::refuse_short_data(uint64_t present) const {
  refuse("the file is truncated: its header promises " + std::to_string(info().byte_count()) + " bytes of " +
         std::string(info().type_name()) + " for the shape " + shape_text(info().shape) + ", but only " +
         std::to_string(present) + " follow");
}

std::string NpyReader::read_up_to(size_t count) {
  std::string text(count, '\0');
  stream_->read(text.data(), static_cast<std::streamsize>(count));
  if (stream_->bad()) refuse("cannot read it: " + std::generic_category().message(errno));
  text.resize(static_cast<size_t>(stream_->gcount()));
  return text;
}

std::string NpyReader::read_header_part(size_t count) {
  std::string text = read_up_to(count);
  if (text.size() < count) refuse("the file is truncated: it ends inside its header");
  return text;
}

void NpyReader::read_header(std::optional<uint64_t> stream_bytes) {
  const std::string magic = read_up_to(kMagic.size());
  if (magic.empty()) refuse("the file is empty");
  if (magic.starts_with("PK")) refuse("this is a zip archive (.npz); save each array with numpy.save");
  if (!kMagic.starts_with(magic)) refuse("this is not a .npy file: it does not start with \\x93NUMPY");

  const std::string version = read_header_part(kVersionBytes);
  const uint64_t major = little_endian_value(version.substr(0, 1));
  const uint64_t minor = little_endian_value(version.substr(1));
  if (major < 1 || major > 3 || minor != 0) {
    refuse(".npy version " + std::to_string(major) + "." + std::to_string(minor) +
           " is unsupported; anygemm reads 1.0, 2.0 and 3.0");
  }
  const size_t length_bytes = major == 1 ? 2 : 4;
  const uint64_t length = little_endian_value(read_header_part(length_bytes));
  if (length > kMostHeaderBytes) {
    refuse("the header claims a length of " + std::to_string(length) + " bytes; the most is " +
           std::to_string(kMostHeaderBytes));
  }
  header_ = parse_npy_header(read_header_part(length), info().name);

  const uint64_t promised = info().byte_count();
  if (!stream_bytes) return;
  const uint64_t data_start = kMagic.size() + kVersionBytes + length_bytes + length;
  const uint64_t present = *stream_bytes - std::min(*stream_bytes, data_start);
  if (present < promised) refuse_short_data(present);
  size_is_checked_ = true;
}

Array NpyReader::read() {
  constexpr uint64_t kFirstStep = uint64_t{1} << 16;
  const uint64_t promised = info().byte_count();
  Array array{.info = info(), .bytes = {}};
  while (array.bytes.size() < promised) {
    const uint64_t done = array.bytes.size();
    const uint64_t step = size_is_checked_ ? promised : std::min(promised - done, std::max(done, kFirstStep));
    array.bytes.resize(done + step);
    stream_->read(reinterpret_cast<char*>(&array.bytes[done]), static_cast<std::streamsize>(step));
    if (stream_->bad()) refuse("cannot read it: " + std::generic_category().message(errno));
    if (stream_->fail()) refuse_short_data(done + static_cast<uint64_t>(stream_->gcount()));
  }
  if (header_.swap_bytes) {
    const uint32_t size = element_bytes(info().type);
    for (auto first = array.bytes.begin(); first != array.bytes.end(); first += size) {
      std::reverse(first, first + size);
    }
  }
  return array;
}

// Version 1.0 holds any shape of up to 64 dimensions.
void write_npy(std::ostream& stream, const Array& array) {
  constexpr size_t kPrefixBytes = kMagic.size() + kVersionBytes + 2;
  constexpr size_t kDataAlignment = 64;
  std::string header = npy_header_text(array.info);
  header.resize(round_up(kPrefixBytes + header.size() + 1, kDataAlignment) - kPrefixBytes, ' ');
  header.back() = '\n';
  stream << kMagic << '\1' << '\0' << static_cast<char>(header.size() & 0xffU)
         << static_cast<char>(header.size() >> 8) << header;
  stream.write(reinterpret_cast<const char*>(array.bytes.data()),
               static_cast<std::streamsize>(array.bytes.size()));
}

}  // namespace anygemm::host
