# Every folder adds its Catch2 tests to this one program; support/ brings its main().
add_executable(anygemm-tests)
anygemm_own_target(anygemm-tests)
target_link_libraries(anygemm-tests PRIVATE Catch2::Catch2)
target_compile_definitions(anygemm-tests PRIVATE ANYGEMM_FIXTURES_DIR="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")

foreach(folder support device plan kernels runtime reference portable stress cli backend blas ggml bench fuzz sanitize)
  add_subdirectory(${folder})
endforeach()

# Optimising Catch2's macros would take far longer than it saves.
if(NOT MSVC)
  get_target_property(test_sources anygemm-tests SOURCES)
  list(FILTER test_sources INCLUDE REGEX "_test\\.cpp$")
  set_source_files_properties(${test_sources} PROPERTIES COMPILE_OPTIONS -O0)
endif()

add_test(NAME host COMMAND anygemm-tests "~[device]" --min-duration 3)

# The shards must agree on one order. A shuffled one spreads neighbouring slow tests among them.
set(shard_count 4)
math(EXPR last_shard "${shard_count} - 1")
foreach(shard RANGE ${last_shard})
  anygemm_add_device_test(NAME device-${shard} DRIVERS default lavapipe swiftshader TARGET anygemm-tests
    ARGS "[device]" --min-duration 3 --order rand --rng-seed 1 --shard-count ${shard_count} --shard-index ${shard})
endforeach()
# Subgroups of 16 come from the old lavapipe: at that width Mesa 26.1 and 26.2 crash even on the scalar kernel.
anygemm_add_device_test(NAME subgroups DRIVERS lavapipe-128 lavapipe-22-512 TARGET anygemm-tests ARGS "[subgroups]")
anygemm_add_device_test(NAME hashes DRIVERS lavapipe-25 lavapipe-22 TARGET anygemm-tests ARGS "[hashes]")
anygemm_add_device_test(NAME loop-cap DRIVERS lavapipe-22 TARGET anygemm-tests ARGS "[loop-cap]")

# Compiling takes most of these tests' time, and lavapipe does it in half when LLVM does not optimise.
get_property(tests DIRECTORY PROPERTY TESTS)
list(FILTER tests INCLUDE REGEX "^(device-|hashes).*lavapipe")
if(tests)
  set_tests_properties(${tests} PROPERTIES ENVIRONMENT GALLIVM_PERF=nopt)
endif()
