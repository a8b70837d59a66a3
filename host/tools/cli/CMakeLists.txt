target_sources(anygemm_parser PRIVATE flags.cpp)

set(array_sources arrays/array.cpp arrays/matmul.cpp arrays/npy.cpp multiply/inputs.cpp multiply/sources.cpp)
add_executable(anygemm-cli ${array_sources}
  arrays/npy_header.cpp devices.cpp main.cpp multiply/command.cpp plan.cpp synthetic_problem.cpp)
anygemm_own_target(anygemm-cli)
set_target_properties(anygemm-cli PROPERTIES OUTPUT_NAME anygemm)
target_link_libraries(anygemm-cli PRIVATE
  anygemm_conform anygemm_device_json anygemm_managed anygemm_parser anygemm_portable anygemm_reference anygemm_soak
  anygemm_tools_common anygemm_tune fmt::fmt-header-only)
if(MINGW)
  target_link_options(anygemm-cli PRIVATE -municode)
endif()
anygemm_optimise_only(anygemm-cli ${array_sources})
anygemm_precompile(anygemm-cli <nlohmann/json.hpp>)

if(NOT ANYGEMM_INSTALL)
  return()
endif()
install(TARGETS anygemm-cli)

# The man page and the completions, which cmake/Install.cmake installs.
anygemm_host_program(anygemm-write-manual SOURCES write_manual.cpp LIBRARIES anygemm_parser fmt::fmt-header-only)
if(NOT CMAKE_CROSSCOMPILING)
  anygemm_optimise_only(anygemm-write-manual)
endif()
set(templates "${PROJECT_SOURCE_DIR}/packaging")
set(folder "${PROJECT_BINARY_DIR}/packaging")
set(manual anygemm.1 anygemm.bash anygemm.fish anygemm.zsh)
list(TRANSFORM manual PREPEND "${folder}/")
file(MAKE_DIRECTORY "${folder}")
add_custom_command(OUTPUT ${manual}
  COMMAND "$<TARGET_FILE:anygemm-write-manual>" "${templates}" "${folder}"
  DEPENDS anygemm-write-manual "${templates}/anygemm.1.in" "${templates}/anygemm.bash.in"
  COMMENT "Writing the man page and the completions"
  VERBATIM)
add_custom_target(anygemm-manual ALL DEPENDS ${manual})
