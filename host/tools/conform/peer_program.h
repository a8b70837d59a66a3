#pragma once

#include <filesystem>
#include <string>

// Finds what `anygemm report` needs to run ggml-vulkan.
namespace anygemm::host::conform {

// The benchmark's ggml peer program: a build's, beside the command, or else an installation's. It may not
// exist.
std::filesystem::path peer_program(const std::string& invoked_as);

// The library that --ggml-vulkan names, by itself or by its folder. Refuses any other file.
std::filesystem::path ggml_vulkan_at(const std::filesystem::path& given);

}  // namespace anygemm::host::conform
