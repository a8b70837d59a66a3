# Every folder adds its Catch2 tests to this one program; support/ brings its main().
add_executable(anygemm-tests)
anygemm_own_target(anygemm-tests)
target_link_libraries(anygemm-tests PRIVATE Catch2::Catch2)
target_compile_definitions(anygemm-tests PRIVATE ANYGEMM_FIXTURES_DIR="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")

foreach(folder support device plan kernels runtime reference portable soak tune cli api blas python ggml bench bounds
    flush dot2 fuzz sanitize)
  add_subdirectory(${folder})
endforeach()

if(UNIX)
  target_sources(anygemm-tests PRIVATE cli/output_file_test.cpp)
endif()

anygemm_optimise_only(anygemm-tests plan/devices_test.cpp)
anygemm_precompile(anygemm-tests <random> <catch2/catch_test_macros.hpp> <catch2/generators/catch_generators.hpp>)

add_test(NAME host COMMAND anygemm-tests "~[device]" --min-duration 3)

# add_shards(NAME TESTS COUNT ARGUMENTS...): the last go to anygemm_add_device_test.
# The shards must agree on one order. A shuffled one spreads neighbouring slow tests among them.
function(add_shards name tests count)
  math(EXPR last "${count} - 1")
  foreach(shard RANGE ${last})
    anygemm_add_device_test(NAME ${name}-${shard} ${ARGN} TARGET anygemm-tests
      ARGS "${tests}" --min-duration 3 --order rand --rng-seed 1 --shard-count ${count} --shard-index ${shard})
  endforeach()
endfunction()

add_shards(device "[device]~[wide]~[exhaustive]" 2 DRIVERS default lavapipe swiftshader)
add_shards(device-wide "[wide]" 5 TIER wide DRIVERS default lavapipe)
add_shards(device-wide "[wide]" 2 TIER exhaustive DRIVERS swiftshader)
add_shards(device-exhaustive "[exhaustive]" 4 TIER exhaustive DRIVERS default lavapipe swiftshader)

# add_conform_cases(NAME FILTER DRIVER [MASK mask] [TIER tier]) runs the cases of `anygemm conform` that match, at every
# level. On a software driver, a validation error or a lack of memory fails them.
function(add_conform_cases name filter driver)
  cmake_parse_arguments(PARSE_ARGV 3 arg "" MASK "")
  if(NOT driver STREQUAL "default")
    set(validate --validate)
  endif()
  if(arg_MASK)
    set(mask --mask ${arg_MASK})
  endif()
  anygemm_add_device_test(NAME ${name} DRIVERS ${driver} ${arg_UNPARSED_ARGUMENTS} TARGET anygemm-cli
    ARGS conform --full --filter "${filter}" ${validate} ${mask} --json
      --out "${CMAKE_CURRENT_BINARY_DIR}/${name}.${driver}")
  if(validate AND TEST ${name}.${driver})
    set_tests_properties(${name}.${driver} PROPERTIES FAIL_REGULAR_EXPRESSION "too little memory")
  endif()
endfunction()

foreach(driver default lavapipe swiftshader)
  add_conform_cases(device-faults
    "f16-sums,no-narrowing,infinity-and-nan,odd-offsets,KiB/f16,KiB/bf16,KiB/f32,KiB/f64" ${driver})
endforeach()
foreach(driver default lavapipe)
  add_conform_cases(device-fusions "fusion/swiglu,fusion/experts-mix/gemv" ${driver})
  add_conform_cases(device-fusions-all "fusion/,gemv/gemv" ${driver} TIER exhaustive)
endforeach()
# These cases of attention share one pipeline of each family. .ci/conform runs the default level's others.
set(plain_attention "attention/sizes,attention/strides,attention/sinks,non-finite/hidden-f16,range/scores")
foreach(driver default lavapipe)
  add_conform_cases(device-attention "${plain_attention},attention/slices/scalar" ${driver})
endforeach()
foreach(driver swiftshader lavapipe-22)
  add_conform_cases(device-attention "${plain_attention}" ${driver})
endforeach()
add_conform_cases(device-attention-baseline "attention/sizes,head-sizes/576x512" lavapipe MASK baseline)
foreach(driver lavapipe-flush lavapipe-flush-default)
  add_conform_cases(subnormals-attention "attention/subnormals/f16" ${driver})
endforeach()
foreach(driver default lavapipe)
  add_conform_cases(device-far-offsets "fault/far-offsets,far-offsets/rows/scalar" ${driver} TIER wide)
  add_conform_cases(device-attention-all attention/ ${driver} TIER exhaustive)
endforeach()
add_conform_cases(device-far-offsets far-offsets swiftshader TIER exhaustive)

anygemm_add_device_test(NAME subgroups DRIVERS lavapipe-128 lavapipe-512 lavapipe-22-512
  TARGET anygemm-tests ARGS "[subgroups]")
anygemm_add_device_test(NAME subnormals DRIVERS lavapipe-flush lavapipe-flush-default
  TARGET anygemm-tests ARGS "[subnormals]~[exhaustive]" --min-duration 3)
anygemm_add_device_test(NAME subnormals-exhaustive TIER exhaustive DRIVERS lavapipe-flush lavapipe-flush-default
  TARGET anygemm-tests ARGS "[subnormals][exhaustive]" --min-duration 3)
anygemm_add_device_test(NAME device-dot2 DRIVERS lavapipe-dot2 TARGET anygemm-tests ARGS "[dot2]" --min-duration 3)
add_conform_cases(device-attention "attention/sizes/dot2,hidden-f16/dot2,scales-q8_0/dot2" lavapipe-dot2)
add_conform_cases(device-dot2-all dot2 lavapipe-dot2 TIER exhaustive)
add_conform_cases(device-dot-matrix-all dot_matrix lavapipe MASK amd-windows TIER exhaustive)
anygemm_add_device_test(NAME loop-cap TIER wide DRIVERS lavapipe-22 TARGET anygemm-tests ARGS "[loop-cap]")
anygemm_add_device_test(NAME hashes TIER exhaustive DRIVERS lavapipe-25 lavapipe-22
  TARGET anygemm-tests ARGS "[hashes]")

# Compiling takes most of these tests' time, and lavapipe does it in half when LLVM does not optimise.
get_property(tests DIRECTORY PROPERTY TESTS)
list(FILTER tests INCLUDE REGEX "^(device-|hashes|loop-cap|subgroups|subnormals).*lavapipe")
if(tests)
  set_tests_properties(${tests} PROPERTIES ENVIRONMENT GALLIVM_PERF=nopt)
endif()
