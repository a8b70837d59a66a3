if(NOT ANYGEMM_BUILD_BLAS)
  return()
endif()

target_sources(anygemm-tests PRIVATE placement_test.cpp)
target_link_libraries(anygemm-tests PRIVATE anygemm_blas_placement)

add_executable(anygemm-blas-linked linked.c)
anygemm_own_target(anygemm-blas-linked)
target_link_libraries(anygemm-blas-linked PRIVATE anygemm::blas)
add_test(NAME blas-linked COMMAND anygemm-blas-linked)

add_library(anygemm-blas-meddler MODULE meddler.c)
anygemm_own_target(anygemm-blas-meddler)
target_link_libraries(anygemm-blas-meddler PRIVATE anygemm Vulkan::Headers ${CMAKE_DL_LIBS})
# The real library holds its own copy of the API, whose calls the meddler could not intercept.
add_library(anygemm-blas-open MODULE)
anygemm_own_target(anygemm-blas-open)
target_link_libraries(anygemm-blas-open PRIVATE anygemm_blas_objects anygemm)

# The tests compile these in many ways. The target only gives the linter its flags.
add_library(anygemm-blas-modules OBJECT EXCLUDE_FROM_ALL caller.c small_blas.c)
anygemm_own_target(anygemm-blas-modules)
target_compile_definitions(anygemm-blas-modules PRIVATE INTEGER=int NAME="name")

if(NOT "lavapipe" IN_LIST ANYGEMM_TEST_DRIVERS OR NOT "swiftshader" IN_LIST ANYGEMM_TEST_DRIVERS)
  return()
endif()
find_package(Python3 REQUIRED COMPONENTS Interpreter)
# PyTorch is too large for CI. docs/blas.md has the command for its tests.
add_test(NAME blas COMMAND "${Python3_EXECUTABLE}" -B -m pytest -q -p no:cacheprovider "${CMAKE_CURRENT_SOURCE_DIR}"
  "--ignore=${CMAKE_CURRENT_SOURCE_DIR}/test_pytorch.py")
set(environment "CC=${CMAKE_C_COMPILER}" "CXX=${CMAKE_CXX_COMPILER}" "BLAS_LIBRARY=$<TARGET_FILE:anygemm_blas>"
  "BLAS_MEDDLED=$<TARGET_FILE:anygemm-blas-open>:$<TARGET_FILE:anygemm-blas-meddler>"
  "BLAS_SWEEP=$<TARGET_FILE:anygemm-blas-bench>")
set_tests_properties(blas PROPERTIES LABELS "lavapipe;wide" ENVIRONMENT "${environment}")
