// Opens files, pipes and descriptors for output that is not atomic, such as traces and logs.
#pragma once

#include <filesystem>
#include <ios>
#include <memory>
#include <ostream>
#include <string_view>

namespace anygemm::host {

// Writes all of the bytes, however many calls that takes. Returns false, and sets errno, if it cannot.
bool write_to_descriptor(int descriptor, std::string_view bytes);

// As a binary std::ofstream, except that a name such as /dev/stdout writes to that descriptor, unbuffered and
// with no seeking. Opening the name again would empty the file behind it, would not share the shell's place
// in that file, and fails for a socket. Where the stream fails, errno says why.
std::unique_ptr<std::ostream> open_output(const std::filesystem::path& path,
                                          std::ios::openmode mode = std::ios::out);

}  // namespace anygemm::host
