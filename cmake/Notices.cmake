# The notices of the libraries that are compiled into the installed files. Their copyright lines are read from
# the headers that this build uses, so they follow the versions.

# anygemm_add_notice(NAME LICENCE TARGET GLOB...): appends to the caller's `libraries`.
function(anygemm_add_notice name licence target)
  get_target_property(folders ${target} INTERFACE_INCLUDE_DIRECTORIES)
  list(TRANSFORM folders REPLACE "^\\$<BUILD_INTERFACE:(.*)>$" "\\1")
  set(headers "")
  foreach(folder IN LISTS folders)
    list(TRANSFORM ARGN PREPEND "${folder}/" OUTPUT_VARIABLE patterns)
    file(GLOB_RECURSE found ${patterns})
    list(APPEND headers ${found})
  endforeach()

  set(holders "")
  foreach(header IN LISTS headers)
    file(STRINGS "${header}" lines ENCODING UTF-8 LIMIT_INPUT 2000
      REGEX "^[ /*]*(Copyright |SPDX-FileCopyrightText: |under NSF |All rights reserved)")
    list(APPEND holders ${lines})
  endforeach()
  list(TRANSFORM holders REPLACE "^[ /*]+| *\\\\n$" "")
  list(TRANSFORM holders REPLACE "^SPDX-FileCopyrightText:" "Copyright (c)")
  list(REMOVE_DUPLICATES holders)
  if(NOT holders)
    message(WARNING "The headers of ${name} name no copyright holder. Add its notice before you pass anygemm on")
  endif()
  list(JOIN holders "\n  " holders)
  set(libraries "${libraries}${name}, under ${licence}\n  ${holders}\n\n" PARENT_SCOPE)
endfunction()

function(anygemm_write_notices file)
  set(libraries "")
  anygemm_add_notice("volk" "the MIT License" anygemm_volk volk.h)
  anygemm_add_notice("Vulkan Memory Allocator" "the MIT License" GPUOpen::VulkanMemoryAllocator vk_mem_alloc.h)
  anygemm_add_notice("The Vulkan headers" "the MIT License or the Apache License 2.0" Vulkan::Headers vulkan/vulkan_core.h)
  anygemm_add_notice("Zstandard" "the BSD 3-Clause License" anygemm_zstd zstd.h)
  if(ANYGEMM_BUILD_TOOLS)
    anygemm_add_notice("CLI11 (in the command)" "the BSD 3-Clause License" CLI11::CLI11 CLI/App.hpp CLI/CLI.hpp)
    anygemm_add_notice("JSON for Modern C++ (in the command)" "the MIT License" nlohmann_json::nlohmann_json
      nlohmann/*.hpp)
    anygemm_add_notice("{fmt} (in the command)" "the MIT License" fmt::fmt-header-only fmt/format.h)
  endif()
  string(APPEND libraries "ggml's codebooks, and its headers (in the llama.cpp plugin and the benchmark's peer), under the MIT License\n"
    "  Copyright (c) The ggml authors\n\n")

  file(READ "${PROJECT_SOURCE_DIR}/LICENSE" mit_terms)
  string(REGEX MATCH "Permission is hereby granted.*" mit_terms "${mit_terms}")
  configure_file("${PROJECT_SOURCE_DIR}/packaging/NOTICES.in" "${file}" @ONLY)
endfunction()
