# The rule that places a call on the CPU or the GPU, which the tests link by itself.
add_library(anygemm_blas_placement STATIC placement.cpp)
anygemm_own_target(anygemm_blas_placement)

set(linker_sources linker/binder.cpp linker/binding.cpp linker/module_list.cpp)
# The tests also link these with libanygemm.so, so that they can intercept the calls to the API.
add_library(anygemm_blas_objects OBJECT
  arguments.cpp fork_gate.cpp gpu.cpp host_work.cpp inspection.cpp ${linker_sources} linker/module.cpp lowering.cpp
  next_blas.cpp pointer_batch.cpp real_gemm.cpp routine.cpp session.cpp settings.cpp symbols.cpp)
anygemm_own_target(anygemm_blas_objects)
target_include_directories(anygemm_blas_objects PRIVATE ../include)
target_link_libraries(anygemm_blas_objects PUBLIC anygemm_blas_placement Threads::Threads ${CMAKE_DL_LIBS})
# It keeps its device and a driver's threads, and other modules point into it, so it is never unloaded.
target_link_options(anygemm_blas_objects INTERFACE
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map" "LINKER:-z,nodelete")
set_target_properties(anygemm_blas_objects PROPERTIES INTERFACE_LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
# Portable bits forbid fusing a multiplication with an addition, and the program sees our floating-point exceptions.
target_compile_options(anygemm_blas_objects PRIVATE -ffp-contract=off -ftrapping-math)
# No call spends its time in these, and they compile faster so.
set_source_files_properties(${linker_sources} gpu.cpp next_blas.cpp session.cpp settings.cpp
  PROPERTIES COMPILE_OPTIONS "$<$<NOT:$<CONFIG:Debug>>:-O1>")

# A process has room for one libstdc++.so.6, and a preloaded library's would shut out a newer one that the program
# brings. So this library holds its own hidden copies of the C++ runtime and of libanygemm.so's code.
include(CheckLinkerFlag)
set(static_runtime -static-libstdc++ -static-libgcc)
check_linker_flag(CXX "${static_runtime}" ANYGEMM_HAS_STATIC_RUNTIME)
if(NOT ANYGEMM_HAS_STATIC_RUNTIME)
  unset(ANYGEMM_HAS_STATIC_RUNTIME CACHE)
  message(FATAL_ERROR "libanygemm_blas.so needs the static C++ runtime, libstdc++.a. Install it (Fedora calls it "
    "libstdc++-static), or set ANYGEMM_BUILD_BLAS to OFF")
endif()
add_library(anygemm_blas SHARED "$<TARGET_OBJECTS:anygemm>")
add_library(anygemm::blas ALIAS anygemm_blas)
anygemm_own_target(anygemm_blas)
get_target_property(libraries anygemm LINK_LIBRARIES)
target_link_libraries(anygemm_blas PRIVATE anygemm_blas_objects ${libraries})
target_link_options(anygemm_blas PRIVATE ${static_runtime} "LINKER:--gc-sections"
  "$<$<CONFIG:Release,MinSizeRel>:LINKER:--strip-all>")
set_target_properties(anygemm_blas PROPERTIES
  VERSION ${anygemm_VERSION}
  SOVERSION ${anygemm_VERSION_MAJOR}
  EXPORT_NAME blas
  LINKER_LANGUAGE CXX)
