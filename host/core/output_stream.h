#pragma once

#include <filesystem>
#include <ios>
#include <memory>
#include <ostream>

namespace anygemm::host {

// As a binary std::ofstream, except that a name such as /dev/stdout writes to that descriptor, unbuffered and
// with no seeking. Opening the name again would empty the file behind it, would not share the shell's place
// in that file, and fails for a socket. Where the stream fails, errno says why.
std::unique_ptr<std::ostream> open_output(const std::filesystem::path& path,
                                          std::ios::openmode mode = std::ios::out);

}  // namespace anygemm::host
