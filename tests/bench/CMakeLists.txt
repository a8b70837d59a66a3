target_sources(anygemm-tests PRIVATE method_test.cpp)
target_link_libraries(anygemm-tests PRIVATE anygemm_bench_method)

find_package(Python3 REQUIRED COMPONENTS Interpreter)
anygemm_add_device_test(NAME bench TIER wide DRIVERS lavapipe TARGET anygemm-bench
  SCRIPT "${Python3_EXECUTABLE}" -B -m pytest -q -rs -p no:cacheprovider "${CMAKE_CURRENT_SOURCE_DIR}")
if(TEST bench.lavapipe AND TARGET anygemm-bench-ggml)
  set_property(TEST bench.lavapipe APPEND PROPERTY
    ENVIRONMENT "ANYGEMM_GGML_LIBRARY_PATH=${anygemm_SOURCE_DIR}/.deps/lavapipe/libraries" GALLIVM_PERF=nopt)
  # The tests of the plugin's side need it to be built for Debian's llama.cpp, as scripts/test builds it.
  if(TARGET ggml-anygemm AND EXISTS "${ANYGEMM_LLAMA_CPP}/bin/ld.so")
    set_property(TEST bench.lavapipe APPEND PROPERTY ENVIRONMENT "ANYGEMM_PLUGIN=$<TARGET_FILE:ggml-anygemm>"
      "ANYGEMM_LLAMA_CPP=${ANYGEMM_LLAMA_CPP}" "ANYGEMM_GGML_ROOT=${ANYGEMM_GGML_ROOT}")
  endif()
endif()
