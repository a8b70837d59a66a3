find_package(Threads REQUIRED)

# Of the reference, only the objects that decode formats and find operands get linked.
add_library(anygemm_portable STATIC
  attention.cpp block.cpp elements.cpp environment.cpp epilogue.cpp kernels.cpp kernels_avx2.cpp kernels_avx512.cpp
  kernels_neon.cpp kernels_plain.cpp kernels_sse2.cpp panels.cpp gemm.cpp rows.cpp sums.cpp)
anygemm_own_target(anygemm_portable)
target_link_libraries(anygemm_portable PUBLIC anygemm_ops PRIVATE anygemm_reference Threads::Threads)

# These follow the user's flags on the command line, so they win. Optimising at link time could undo them.
set_target_properties(anygemm_portable PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)
if(MSVC)
  target_compile_options(anygemm_portable PRIVATE /fp:strict)
else()
  target_compile_options(anygemm_portable PRIVATE -O3 -fno-fast-math -ffp-contract=off -fno-trapping-math -fno-lto)
endif()

include(CheckCXXSourceCompiles)
check_cxx_source_compiles("
  #include \"${CMAKE_CURRENT_SOURCE_DIR}/processor.h\"
  static_assert(ANYGEMM_X86, \"\");
  int main() {}" ANYGEMM_TARGET_IS_X86)
if(ANYGEMM_TARGET_IS_X86 AND MSVC)
  set_source_files_properties(kernels_avx2.cpp PROPERTIES COMPILE_OPTIONS /arch:AVX2)
  set_source_files_properties(kernels_avx512.cpp PROPERTIES COMPILE_OPTIONS /arch:AVX512)
elseif(ANYGEMM_TARGET_IS_X86)
  # A 32-bit build would otherwise keep extra bits in the x87's registers.
  target_compile_options(anygemm_portable PRIVATE -msse2 -mfpmath=sse)
  set_source_files_properties(kernels_avx2.cpp PROPERTIES COMPILE_OPTIONS "-mavx2;-mf16c")
  set_source_files_properties(kernels_avx512.cpp PROPERTIES COMPILE_OPTIONS -mavx512f)
  # g++ spills wide vectors with aligned moves to a stack that Windows aligns to 16 bytes (GCC bug 54412).
  if(WIN32 AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    target_compile_options(anygemm_portable PRIVATE -Wa,-muse-unaligned-vector-move)
  endif()
elseif(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # Scheduling before register allocation makes g++ 12 spill accumulators in the inner loop.
  set_source_files_properties(kernels_neon.cpp PROPERTIES COMPILE_OPTIONS -fno-schedule-insns)
endif()

# The cases whose hashes are committed. They are no part of the library.
foreach(name cases operation_cases training_cases)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${name}.txt)
  file(READ ${name}.txt case_lines)
  string(REGEX REPLACE "([^\n]*)\n" "R\"(\\1)\",\n" case_lines "${case_lines}")
  file(CONFIGURE OUTPUT ${name}.inc CONTENT "@case_lines@" @ONLY)
endforeach()
add_library(anygemm_portable_cases STATIC EXCLUDE_FROM_ALL case_data.cpp case_lines.cpp cases.cpp operation_cases.cpp)
anygemm_own_target(anygemm_portable_cases)
target_include_directories(anygemm_portable_cases PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(anygemm_portable_cases PUBLIC anygemm_ops PRIVATE anygemm_reference)
