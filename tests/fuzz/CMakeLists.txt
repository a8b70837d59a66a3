# libFuzzer comes with clang, which need not be the project's compiler. So the fuzzer is built by a command
# of its own; the object library keeps its source under the project's warnings and linter.
add_library(anygemm_npy_fuzzer_source OBJECT npy_fuzzer.cpp)
anygemm_own_target(anygemm_npy_fuzzer_source)

find_program(ANYGEMM_FUZZ_COMPILER clang++)
# clang 14's sanitizers can fail to start a position-independent program under wide address randomisation.
set(flags -std=c++20 -g1 -O1 -no-pie -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
if(ANYGEMM_FUZZ_COMPILER AND NOT ANYGEMM_HAVE_LIBFUZZER)
  file(WRITE "${CMAKE_CURRENT_BINARY_DIR}/probe.cpp"
    "extern \"C\" int LLVMFuzzerTestOneInput(const char*, unsigned long) { return 0; }\n")
  execute_process(COMMAND "${ANYGEMM_FUZZ_COMPILER}" ${flags} probe.cpp -o probe
    WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}" RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
  if(status EQUAL 0)
    set(ANYGEMM_HAVE_LIBFUZZER TRUE CACHE INTERNAL "")
  endif()
endif()
if(NOT ANYGEMM_HAVE_LIBFUZZER)
  message(STATUS "No clang++ with libFuzzer: the test fuzz-npy is disabled")
  add_test(NAME fuzz-npy COMMAND npy-fuzzer)
  set_tests_properties(fuzz-npy PROPERTIES DISABLED TRUE)
  return()
endif()

set(arrays host/tools/cli/arrays)
set(sources
  tests/fuzz/npy_fuzzer.cpp ${arrays}/array.cpp ${arrays}/npy.cpp ${arrays}/npy_header.cpp host/cpu/reference/convert.cpp)
set(headers ${arrays}/array.h ${arrays}/npy.h ${arrays}/npy_header.h host/core/element_type.h host/cpu/reference/convert.h)
list(TRANSFORM sources PREPEND "${anygemm_SOURCE_DIR}/")
list(TRANSFORM headers PREPEND "${anygemm_SOURCE_DIR}/")
set(fuzzer "${CMAKE_CURRENT_BINARY_DIR}/npy-fuzzer")
add_custom_command(OUTPUT "${fuzzer}"
  COMMAND "${ANYGEMM_FUZZ_COMPILER}" ${flags} "-I${anygemm_SOURCE_DIR}" ${sources} -o "${fuzzer}"
  DEPENDS ${sources} ${headers}
  COMMENT "Building the .npy fuzzer"
  VERBATIM)
add_custom_target(anygemm-npy-fuzzer ALL DEPENDS "${fuzzer}")

# libFuzzer adds what it finds to the first folder, so the seeds come second.
file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/found")
add_test(NAME fuzz-npy COMMAND "${fuzzer}" -runs=100000 -seed=1 -max_len=600 -malloc_limit_mb=16 -verbosity=0
  "-dict=${CMAKE_CURRENT_SOURCE_DIR}/npy.dict" found "${CMAKE_CURRENT_SOURCE_DIR}/npy_corpus")
