target_sources(anygemm-tests PRIVATE hashes_test.cpp product_test.cpp)
target_link_libraries(anygemm-tests PRIVATE anygemm_portable anygemm_portable_cases)

# The committed hashes against a separate implementation of the definition.
find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_test(NAME portable-hashes
  COMMAND "${Python3_EXECUTABLE}" -B -m pytest -q -p no:cacheprovider "${CMAKE_CURRENT_SOURCE_DIR}")
