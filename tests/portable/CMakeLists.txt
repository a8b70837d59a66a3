target_sources(anygemm-tests PRIVATE api_test.cpp hashes_test.cpp gemm_test.cpp operations_test.cpp training_test.cpp)
target_link_libraries(anygemm-tests PRIVATE anygemm_portable anygemm_portable_cases)

# The committed hashes against a separate implementation of the definition.
find_package(Python3 REQUIRED COMPONENTS Interpreter)
set(pytest "${Python3_EXECUTABLE}" -B -m pytest -q -rs -p no:cacheprovider)
add_test(NAME portable-hashes COMMAND ${pytest} "${CMAKE_CURRENT_SOURCE_DIR}/test_hashes.py"
  "${CMAKE_CURRENT_SOURCE_DIR}/test_operations.py")

add_test(NAME bench-cpu COMMAND ${pytest} "${CMAKE_CURRENT_SOURCE_DIR}/test_cpu_bench.py")
set_tests_properties(bench-cpu PROPERTIES ENVIRONMENT "ANYGEMM_PROGRAM=$<TARGET_FILE:anygemm-bench>")

if("lavapipe-25" IN_LIST ANYGEMM_TEST_DRIVERS)
  add_test(NAME portable-drivers COMMAND ${pytest} "${CMAKE_CURRENT_SOURCE_DIR}/test_drivers.py")
  set_tests_properties(portable-drivers PROPERTIES ENVIRONMENT
    "ANYGEMM_PROGRAM=$<TARGET_FILE:anygemm-cli>;ANYGEMM_WITH_DRIVER=${anygemm_SOURCE_DIR}/scripts/with-driver")
endif()
