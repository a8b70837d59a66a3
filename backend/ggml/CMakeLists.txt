# The ggml backend plugin, for the ggml of the checkout ANYGEMM_LLAMA_CPP.
set(ggml_folder "${ANYGEMM_LLAMA_CPP}/ggml")
if(NOT EXISTS "${ggml_folder}/src/ggml-backend-impl.h")
  set(ggml_folder "${ANYGEMM_LLAMA_CPP}")
endif()
if(NOT EXISTS "${ggml_folder}/src/ggml-backend-impl.h")
  message(FATAL_ERROR "ANYGEMM_LLAMA_CPP is ${ANYGEMM_LLAMA_CPP}, which is not a checkout of llama.cpp or ggml: "
    "it has no ggml/src/ggml-backend-impl.h")
endif()
file(READ "${ggml_folder}/CMakeLists.txt" ggml_project)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${ggml_folder}/CMakeLists.txt")
set(ggml_version "")
foreach(part MAJOR MINOR PATCH)
  if(NOT ggml_project MATCHES "set\\(GGML_VERSION_${part} +([0-9]+)\\)")
    message(FATAL_ERROR "${ggml_folder}/CMakeLists.txt gives no version: this ggml is too old for the plugin")
  endif()
  list(APPEND ggml_version ${CMAKE_MATCH_1})
endforeach()
list(JOIN ggml_version "." ggml_version)

add_library(anygemm_ggml_headers INTERFACE)
target_include_directories(anygemm_ggml_headers SYSTEM INTERFACE "${ggml_folder}/include" "${ggml_folder}/src")

add_subdirectory(kernels)

add_library(ggml-anygemm MODULE
  backend/buffers.cpp backend/device_entry.cpp backend/gpu.cpp backend/plugin.cpp backend/refusals.cpp
  backend/transfers.cpp backend/weights.cpp
  graph/builder.cpp graph/lowering.cpp graph/plan_cache.cpp graph/programs.cpp graph/replay.cpp
  graph/requests.cpp graph/runner.cpp graph/snapshot.cpp graph/tensors.cpp graph/warm_up.cpp
  ops/attention.cpp ops/elementwise.cpp ops/experts.cpp ops/gemm.cpp ops/gemm_calls.cpp ops/gemm_problems.cpp
  ops/hadamard.cpp ops/linear.cpp ops/operations.cpp ops/rowwise.cpp ops/unfused_attention.cpp)
anygemm_own_target(ggml-anygemm)
anygemm_precompile(ggml-anygemm)
target_compile_definitions(ggml-anygemm PRIVATE VK_NO_PROTOTYPES ANYGEMM_GGML_VERSION="${ggml_version}")
target_link_libraries(ggml-anygemm PRIVATE
  anygemm anygemm_ggml_kernels anygemm_ggml_headers Vulkan::Headers Threads::Threads)

# ggml's own functions come from the program that loads the plugin. Naming its library would make another
# version fail to load before the plugin could say why.
if(WIN32)
  find_library(ANYGEMM_GGML_BASE ggml-base REQUIRED
    HINTS "${ANYGEMM_LLAMA_CPP}/build/ggml/src" "${ANYGEMM_LLAMA_CPP}/build/src" PATH_SUFFIXES Release)
  target_link_libraries(ggml-anygemm PRIVATE "${ANYGEMM_GGML_BASE}")
elseif(APPLE)
  target_link_options(ggml-anygemm PRIVATE "LINKER:-undefined,dynamic_lookup")
  set_target_properties(ggml-anygemm PROPERTIES INSTALL_RPATH "@loader_path")
else()
  target_link_options(ggml-anygemm PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
  set_target_properties(ggml-anygemm PROPERTIES INSTALL_RPATH "$ORIGIN")
endif()

if(ANYGEMM_INSTALL)
  install(TARGETS ggml-anygemm LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
