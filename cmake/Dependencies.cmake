# Finds everything that the build uses. Headers and sources are found by file, because the LunarG SDK,
# Linux distributions and conda-forge each leave out or misplace some of the CMake packages.

set(ANYGEMM_SDK_HINTS "$ENV{VULKAN_SDK}")
set(ANYGEMM_SDK_ADVICE "Put a Vulkan SDK on CMAKE_PREFIX_PATH, or let scripts/run fetch one: see docs/building.md")

function(anygemm_find_file variable)
  find_file(${variable} NAMES ${ARGN} HINTS ${ANYGEMM_SDK_HINTS} PATH_SUFFIXES include Include)
  if(NOT ${variable})
    message(FATAL_ERROR "${ARGV1} was not found. ${ANYGEMM_SDK_ADVICE}")
  endif()
endfunction()

function(anygemm_find_program variable)
  find_program(${variable} NAMES ${ARGN} NAMES_PER_DIR HINTS ${ANYGEMM_SDK_HINTS} PATH_SUFFIXES bin Bin)
  if(NOT ${variable})
    message(FATAL_ERROR "${ARGV1} was not found. ${ANYGEMM_SDK_ADVICE}")
  endif()
endfunction()

anygemm_find_program(ANYGEMM_GLSLANG glslang glslangValidator)
anygemm_find_program(ANYGEMM_SPIRV_VAL spirv-val)
anygemm_find_program(ANYGEMM_SPIRV_OPT spirv-opt)

# Builds of glslang number their versions differently, so ask for the newest extension that the shaders use.
set(probe "${PROJECT_BINARY_DIR}/glslang-probe.comp")
file(WRITE "${probe}" "#version 460\n#extension GL_EXT_bfloat16 : require\nvoid main() {}\n")
execute_process(COMMAND "${ANYGEMM_GLSLANG}" --target-env vulkan1.2 -o "${probe}.spv" "${probe}"
  RESULT_VARIABLE probe_failed OUTPUT_VARIABLE probe_output ERROR_VARIABLE probe_output)
if(probe_failed)
  message(FATAL_ERROR "${ANYGEMM_GLSLANG} cannot compile GL_EXT_bfloat16. ${ANYGEMM_SDK_ADVICE}\n${probe_output}")
endif()

if(NOT TARGET Vulkan::Headers)
  anygemm_find_file(ANYGEMM_VULKAN_HEADER vulkan/vulkan_core.h)
  file(STRINGS "${ANYGEMM_VULKAN_HEADER}" knows_bfloat16 REGEX "define VK_KHR_shader_bfloat16 ")
  if(NOT knows_bfloat16)
    message(FATAL_ERROR "${ANYGEMM_VULKAN_HEADER} predates VK_KHR_shader_bfloat16. ${ANYGEMM_SDK_ADVICE}")
  endif()
  cmake_path(GET ANYGEMM_VULKAN_HEADER PARENT_PATH vulkan_folder)
  cmake_path(GET vulkan_folder PARENT_PATH vulkan_include_root)
  add_library(Vulkan::Headers INTERFACE IMPORTED)
  target_include_directories(Vulkan::Headers INTERFACE "${vulkan_include_root}")
endif()

if(NOT TARGET GPUOpen::VulkanMemoryAllocator)
  anygemm_find_file(ANYGEMM_VMA_HEADER vk_mem_alloc.h vma/vk_mem_alloc.h)
  cmake_path(GET ANYGEMM_VMA_HEADER PARENT_PATH vma_folder)
  add_library(GPUOpen::VulkanMemoryAllocator INTERFACE IMPORTED)
  target_include_directories(GPUOpen::VulkanMemoryAllocator INTERFACE "${vma_folder}")
endif()

find_package(Threads REQUIRED)

# volk's function pointers are named as Vulkan's functions are. Hidden, they cannot clash with a loader
# or another volk in the same process.
anygemm_find_file(ANYGEMM_VOLK_SOURCE volk.c volk/volk.c)
cmake_path(GET ANYGEMM_VOLK_SOURCE PARENT_PATH volk_folder)
add_library(anygemm_volk STATIC "${ANYGEMM_VOLK_SOURCE}")
set_target_properties(anygemm_volk PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
target_include_directories(anygemm_volk SYSTEM PUBLIC "${volk_folder}")
target_compile_definitions(anygemm_volk PUBLIC VK_NO_PROTOTYPES)
target_link_libraries(anygemm_volk PUBLIC Vulkan::Headers PRIVATE ${CMAKE_DL_LIBS})

if(ANYGEMM_BUILD_TOOLS OR ANYGEMM_BUILD_BENCH)
  find_package(CLI11 2.1 CONFIG REQUIRED)
  find_package(nlohmann_json 3.11 CONFIG REQUIRED)
  find_package(fmt 9 CONFIG REQUIRED)
endif()

if(ANYGEMM_BUILD_TESTS)
  find_package(Catch2 3.4 CONFIG REQUIRED)
endif()
