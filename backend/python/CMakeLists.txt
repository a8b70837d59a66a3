# The Python package, which is pure Python over the shared library. pyproject.toml builds the wheel from this.
set(library "libanygemm${CMAKE_SHARED_LIBRARY_SUFFIX}")

if(SKBUILD)
  # To Ninja, the name anygemm means the command.
  add_custom_target(anygemm-wheel)
  add_dependencies(anygemm-wheel anygemm anygemm-cli)
  install(FILES "$<TARGET_FILE:anygemm>" RENAME "${library}" DESTINATION anygemm COMPONENT python)
  install(PROGRAMS "$<TARGET_FILE:anygemm-cli>" DESTINATION "${SKBUILD_SCRIPTS_DIR}" COMPONENT python)
  include("${PROJECT_SOURCE_DIR}/cmake/Notices.cmake")
  anygemm_write_notices("${CMAKE_CURRENT_BINARY_DIR}/NOTICES")
  install(FILES "${CMAKE_CURRENT_BINARY_DIR}/NOTICES" ${ANYGEMM_RUNTIME_NOTICES}
    DESTINATION "${SKBUILD_METADATA_DIR}/licenses" COMPONENT python)
  return()
endif()

# With python/ of the build folder in PYTHONPATH, the package runs from the sources.
set(package "${PROJECT_BINARY_DIR}/python/anygemm")
file(REMOVE_RECURSE "${package}")
file(MAKE_DIRECTORY "${package}")
file(GLOB entries CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/anygemm" anygemm/*)
foreach(entry IN LISTS entries)
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/anygemm/${entry}" "${package}/${entry}" SYMBOLIC)
endforeach()
file(CREATE_LINK "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${library}" "${package}/${library}" SYMBOLIC)
