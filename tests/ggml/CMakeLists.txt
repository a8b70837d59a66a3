# These run Debian's llama.cpp, so they need the plugin to be built for that, as scripts/test builds it.
set(llama "${anygemm_SOURCE_DIR}/.deps/llama")
if(NOT ANYGEMM_LLAMA_CPP)
  return()
endif()
file(REAL_PATH "${llama}" packaged)
file(REAL_PATH "${ANYGEMM_LLAMA_CPP}" chosen)
if(NOT chosen STREQUAL packaged)
  return()
endif()

# A program of its own, because it links ggml and stands between the plugin and anygemm.
add_executable(anygemm-ggml-tests graph_test.cpp plugin_test.cpp spy.cpp)
anygemm_own_target(anygemm-ggml-tests)
file(GLOB ggml_libraries "${llama}/libraries/libggml*.so.[0-9]")
target_link_libraries(anygemm-ggml-tests PRIVATE
  Catch2::Catch2WithMain anygemm anygemm_shaders anygemm_ggml_headers Vulkan::Headers ${ggml_libraries} ${CMAKE_DL_LIBS})
target_link_options(anygemm-ggml-tests PRIVATE LINKER:--allow-shlib-undefined,--no-as-needed)
anygemm_optimise_only(anygemm-ggml-tests)
set_target_properties(anygemm-ggml-tests PROPERTIES ENABLE_EXPORTS ON)
add_dependencies(anygemm-ggml-tests ggml-anygemm)

if(NOT "lavapipe" IN_LIST ANYGEMM_TEST_DRIVERS OR NOT "swiftshader" IN_LIST ANYGEMM_TEST_DRIVERS)
  return()
endif()
find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_test(NAME ggml-plugin
  COMMAND "${anygemm_SOURCE_DIR}/scripts/llama" --plugin $<TARGET_FILE:ggml-anygemm> --driver lavapipe,swiftshader
          $<TARGET_FILE:anygemm-ggml-tests> --min-duration 3)
add_test(NAME llama
  COMMAND "${Python3_EXECUTABLE}" -B -m pytest -q -p no:cacheprovider "${CMAKE_CURRENT_SOURCE_DIR}")
# lavapipe compiles in half the time when LLVM does not optimise.
set_tests_properties(ggml-plugin llama PROPERTIES LABELS lavapipe
  ENVIRONMENT "GALLIVM_PERF=nopt;ANYGEMM_VALIDATION=1;ANYGEMM_PLUGIN=$<TARGET_FILE:ggml-anygemm>")
set_property(TEST ggml-plugin APPEND PROPERTY ENVIRONMENT "ANYGEMM_DEVICES=llvmpipe,SwiftShader")
set_property(TEST llama APPEND PROPERTY LABELS wide)
