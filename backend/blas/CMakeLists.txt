# The part that the tests take by itself.
add_library(anygemm_blas_router STATIC router.cpp)
anygemm_own_target(anygemm_blas_router)

add_library(anygemm_blas SHARED
  arguments.cpp fork_gate.cpp gpu.cpp host_work.cpp lowering.cpp process.cpp product.cpp routine.cpp session.cpp settings.cpp
  symbols.cpp)
add_library(anygemm::blas ALIAS anygemm_blas)
anygemm_own_target(anygemm_blas)
target_link_libraries(anygemm_blas PRIVATE anygemm anygemm_blas_router Threads::Threads ${CMAKE_DL_LIBS})
# Portable bits forbid fusing a multiplication with an addition.
target_compile_options(anygemm_blas PRIVATE -ffp-contract=off)
# No call spends its time in these, and they compile faster so.
set_source_files_properties(gpu.cpp process.cpp session.cpp settings.cpp PROPERTIES
  COMPILE_OPTIONS "$<$<NOT:$<CONFIG:Debug>>:-O1>")
# It keeps its device and a driver's threads, so it is never unloaded.
target_link_options(anygemm_blas PRIVATE
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map" "LINKER:-z,nodelete")
set_target_properties(anygemm_blas PROPERTIES
  VERSION ${anygemm_VERSION}
  SOVERSION ${anygemm_VERSION_MAJOR}
  EXPORT_NAME blas
  INSTALL_RPATH "$ORIGIN"
  LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
