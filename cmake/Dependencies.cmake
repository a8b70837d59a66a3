# Finds everything that the build uses. Headers and sources are found by file, because the LunarG SDK,
# Linux distributions and conda-forge each leave out or misplace some of the CMake packages.

set(ANYGEMM_SDK_HINTS "$ENV{VULKAN_SDK}")
# pip gives its user no step in which to fetch an SDK. Where this cannot fetch one, the system's is looked for.
if(SKBUILD AND NOT ANYGEMM_SDK_HINTS AND EXISTS /etc/debian_version)
  execute_process(COMMAND "${PROJECT_SOURCE_DIR}/scripts/sdk"
    OUTPUT_VARIABLE ANYGEMM_SDK_HINTS OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
if(SKBUILD)
  list(APPEND CMAKE_PREFIX_PATH ${ANYGEMM_SDK_HINTS})
endif()
set(missing_parts "")

# Notes a part of the SDK that is missing or too old, and forgets where it was found, so that the next
# run looks again.
macro(anygemm_lack variable text)
  string(APPEND missing_parts "  - ${text}\n")
  unset(${variable} CACHE)
endmacro()

macro(anygemm_find_file variable what)
  find_file(${variable} NAMES ${ARGN} HINTS ${ANYGEMM_SDK_HINTS} PATH_SUFFIXES include Include)
  if(NOT ${variable})
    anygemm_lack(${variable} "${what}")
  endif()
endmacro()

macro(anygemm_find_program variable what)
  find_program(${variable} NAMES ${ARGN} NAMES_PER_DIR HINTS ${ANYGEMM_SDK_HINTS} PATH_SUFFIXES bin Bin)
  if(NOT ${variable})
    anygemm_lack(${variable} "${what}")
  endif()
endmacro()

anygemm_find_program(ANYGEMM_GLSLANG "glslang (glslang-tools)" glslang glslangValidator)
anygemm_find_program(ANYGEMM_SPIRV_VAL "spirv-val (spirv-tools)" spirv-val)
anygemm_find_program(ANYGEMM_SPIRV_OPT "spirv-opt (spirv-tools)" spirv-opt)
anygemm_find_file(ANYGEMM_VOLK_SOURCE "volk.c (libvulkan-volk-dev)" volk.c volk/volk.c Volk/volk.c)
if(NOT TARGET GPUOpen::VulkanMemoryAllocator)
  anygemm_find_file(ANYGEMM_VMA_HEADER "vk_mem_alloc.h (libvulkan-memory-allocator-dev)"
    vk_mem_alloc.h vma/vk_mem_alloc.h)
endif()

# With its sources, as with volk's, any target gets a hidden copy of zstd's decoder and needs no library for it.
find_file(ANYGEMM_ZSTD_SOURCE zstd/lib/zstd.h HINTS ${ANYGEMM_SDK_HINTS} PATH_SUFFIXES src
  DOC "lib/zstd.h in zstd's sources. Without them, the installed libzstd is linked")
if(NOT ANYGEMM_ZSTD_SOURCE)
  anygemm_find_file(ANYGEMM_ZSTD_HEADER "zstd.h (libzstd-dev)" zstd.h)
  find_library(ANYGEMM_ZSTD_LIBRARY NAMES zstd zstd_static)
  if(ANYGEMM_ZSTD_HEADER AND NOT ANYGEMM_ZSTD_LIBRARY)
    anygemm_lack(ANYGEMM_ZSTD_LIBRARY "libzstd (libzstd-dev)")
  endif()
endif()

# Builds of glslang number their versions differently, so ask for the newest extension that the shaders use.
if(ANYGEMM_GLSLANG)
  set(probe "${PROJECT_BINARY_DIR}/glslang-probe.comp")
  file(WRITE "${probe}" "#version 460\n#extension GL_EXT_bfloat16 : require\nvoid main() {}\n")
  execute_process(COMMAND "${ANYGEMM_GLSLANG}" --target-env vulkan1.2 -o "${probe}.spv" "${probe}"
    RESULT_VARIABLE probe_failed OUTPUT_QUIET ERROR_QUIET)
  if(probe_failed)
    anygemm_lack(ANYGEMM_GLSLANG "a newer glslang: ${ANYGEMM_GLSLANG} cannot compile GL_EXT_bfloat16")
  endif()
endif()

# SPIRV-Tools refuses an instruction that it does not know.
if(ANYGEMM_GLSLANG AND ANYGEMM_SPIRV_VAL)
  file(WRITE "${probe}" "#version 460\n#extension GL_EXT_spirv_intrinsics : require\n"
    "spirv_execution_mode(extensions = [\"SPV_VALVE_mixed_float_dot_product\"], capabilities = [6912, 4464], 4459, 16);\n"
    "void main() {}\n")
  execute_process(COMMAND "${ANYGEMM_GLSLANG}" --target-env vulkan1.2 -o "${probe}.spv" "${probe}" OUTPUT_QUIET ERROR_QUIET)
  execute_process(COMMAND "${ANYGEMM_SPIRV_VAL}" "${probe}.spv" RESULT_VARIABLE probe_failed OUTPUT_QUIET ERROR_QUIET)
  if(probe_failed)
    anygemm_lack(ANYGEMM_SPIRV_VAL
      "newer SPIRV-Tools: ${ANYGEMM_SPIRV_VAL} predates SPV_VALVE_mixed_float_dot_product")
  endif()
endif()

# A project that embeds this one may have chosen its headers already.
if(TARGET Vulkan::Headers)
  get_target_property(vulkan_folders Vulkan::Headers INTERFACE_INCLUDE_DIRECTORIES)
  list(TRANSFORM vulkan_folders REPLACE "^\\$<BUILD_INTERFACE:(.*)>$" "\\1")
  find_file(anygemm_vulkan_header vulkan/vulkan_core.h PATHS ${vulkan_folders}
    NO_CACHE NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)
else()
  anygemm_find_file(ANYGEMM_VULKAN_HEADER "vulkan/vulkan_core.h (libvulkan-dev)" vulkan/vulkan_core.h)
  set(anygemm_vulkan_header "${ANYGEMM_VULKAN_HEADER}")
endif()
if(anygemm_vulkan_header)
  file(STRINGS "${anygemm_vulkan_header}" knows_f16_dots REGEX "define VK_VALVE_shader_mixed_float_dot_product ")
  if(NOT knows_f16_dots)
    anygemm_lack(ANYGEMM_VULKAN_HEADER
      "newer Vulkan headers: ${anygemm_vulkan_header} predates VK_VALVE_shader_mixed_float_dot_product")
  endif()
endif()

if(missing_parts)
  message(FATAL_ERROR "anygemm cannot be built without these (Debian's packages are in brackets):\n${missing_parts}"
    "Install them, or name a recent Vulkan SDK in the environment variable VULKAN_SDK or in CMAKE_PREFIX_PATH. "
    "On Debian and Ubuntu, scripts/sdk in a checkout of anygemm fetches one into .deps/sdk/usr. See docs/installing.md.")
endif()

if(NOT TARGET Vulkan::Headers)
  cmake_path(GET ANYGEMM_VULKAN_HEADER PARENT_PATH vulkan_folder)
  cmake_path(GET vulkan_folder PARENT_PATH vulkan_include_root)
  add_library(Vulkan::Headers INTERFACE IMPORTED)
  target_include_directories(Vulkan::Headers INTERFACE "${vulkan_include_root}")
endif()

if(NOT TARGET GPUOpen::VulkanMemoryAllocator)
  cmake_path(GET ANYGEMM_VMA_HEADER PARENT_PATH vma_folder)
  add_library(GPUOpen::VulkanMemoryAllocator INTERFACE IMPORTED)
  target_include_directories(GPUOpen::VulkanMemoryAllocator INTERFACE "${vma_folder}")
endif()

find_package(Threads REQUIRED)

# volk's function pointers are named as Vulkan's functions are. Hidden, they cannot clash with a loader
# or another volk in the same process.
cmake_path(GET ANYGEMM_VOLK_SOURCE PARENT_PATH volk_folder)
add_library(anygemm_volk STATIC "${ANYGEMM_VOLK_SOURCE}")
set_target_properties(anygemm_volk PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
target_include_directories(anygemm_volk SYSTEM PUBLIC "${volk_folder}")
target_compile_definitions(anygemm_volk PUBLIC VK_NO_PROTOTYPES)
target_link_libraries(anygemm_volk PUBLIC Vulkan::Headers PRIVATE ${CMAKE_DL_LIBS})

if(ANYGEMM_ZSTD_SOURCE)
  cmake_path(GET ANYGEMM_ZSTD_SOURCE PARENT_PATH zstd_folder)
  file(GLOB zstd_sources "${zstd_folder}/common/*.c" "${zstd_folder}/decompress/*.c")
  add_library(anygemm_zstd STATIC ${zstd_sources})
  set_target_properties(anygemm_zstd PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
  target_include_directories(anygemm_zstd SYSTEM PUBLIC "${zstd_folder}")
  target_compile_definitions(anygemm_zstd
    PUBLIC ZSTDLIB_VISIBLE= ZSTDERRORLIB_VISIBLE=
    PRIVATE ZSTD_DISABLE_ASM ZSTD_TRACE=0 DYNAMIC_BMI2=0 HUF_FORCE_DECOMPRESS_X1 ZSTD_FORCE_DECOMPRESS_SEQUENCES_SHORT)
else()
  cmake_path(GET ANYGEMM_ZSTD_HEADER PARENT_PATH zstd_folder)
  add_library(anygemm_zstd UNKNOWN IMPORTED)
  set_target_properties(anygemm_zstd PROPERTIES IMPORTED_LOCATION "${ANYGEMM_ZSTD_LIBRARY}")
  target_include_directories(anygemm_zstd INTERFACE "${zstd_folder}")
endif()

if(ANYGEMM_BUILD_TOOLS OR ANYGEMM_BUILD_BENCH)
  find_package(CLI11 2.1 CONFIG REQUIRED)
  find_package(nlohmann_json 3.11 CONFIG REQUIRED)
  # Only fmt's headers are used, so a cross build may take the package of any processor.
  set(fmt_folders "")
  if(CMAKE_CROSSCOMPILING AND CMAKE_PREFIX_PATH)
    list(TRANSFORM CMAKE_PREFIX_PATH APPEND "/lib/*/cmake/fmt" OUTPUT_VARIABLE fmt_patterns)
    file(GLOB fmt_folders ${fmt_patterns})
  endif()
  find_package(fmt 9 CONFIG REQUIRED PATHS ${fmt_folders})
endif()

if(ANYGEMM_BUILD_TESTS)
  find_package(Catch2 3.4 CONFIG REQUIRED)
endif()
