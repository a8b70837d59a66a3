# Programs that the build itself runs. A cross build cannot run what it compiles, so it takes them from a native
# build: that of ANYGEMM_SHADERS_FROM if they are there, or else one that it makes with the machine's default compiler.

# anygemm_host_program(NAME SOURCES source... [LIBRARIES library...])
function(anygemm_host_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  if(NOT CMAKE_CROSSCOMPILING)
    add_executable(${name} ${arg_SOURCES})
    anygemm_own_target(${name})
    target_link_libraries(${name} PRIVATE ${arg_LIBRARIES})
    # The generator expression keeps multi-configuration generators from adding a subfolder.
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "$<1:${PROJECT_BINARY_DIR}/host-programs>")
    return()
  endif()

  set(program "host-programs/${name}")
  if(CMAKE_HOST_WIN32)
    string(APPEND program .exe)
  endif()
  add_executable(${name} IMPORTED GLOBAL)
  if(ANYGEMM_SHADERS_FROM AND EXISTS "${ANYGEMM_SHADERS_FROM}/${program}")
    set_target_properties(${name} PROPERTIES IMPORTED_LOCATION "${ANYGEMM_SHADERS_FROM}/${program}")
    return()
  endif()
  set(native "${PROJECT_BINARY_DIR}/native/${name}")
  set_target_properties(${name} PROPERTIES IMPORTED_LOCATION "${native}/${program}")

  # The environment of a cross build may name the target's compiler.
  set(cross_variables CC CXX CFLAGS CXXFLAGS LDFLAGS CMAKE_TOOLCHAIN_FILE)
  list(TRANSFORM cross_variables PREPEND --unset=)
  string(REPLACE ";" "$<SEMICOLON>" prefixes "${CMAKE_PREFIX_PATH};${ANYGEMM_SDK_HINTS}")
  add_custom_target(native-${name}
    COMMAND "${CMAKE_COMMAND}" -E env ${cross_variables}
            "${CMAKE_COMMAND}" -S "${PROJECT_SOURCE_DIR}" -B "${native}" -G "${CMAKE_GENERATOR}" --log-level=WARNING
            "-DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM}" "-DCMAKE_PREFIX_PATH=${prefixes}"
            "-DANYGEMM_BUILD_TOOLS=${ANYGEMM_BUILD_TOOLS}" -DANYGEMM_BUILD_TESTS=OFF -DANYGEMM_BUILD_BENCH=OFF
            -DANYGEMM_BUILD_BLAS=OFF
    COMMAND "${CMAKE_COMMAND}" --build "${native}" --target ${name}
    BYPRODUCTS "${native}/${program}"
    COMMENT "Building ${name} for this machine"
    VERBATIM)
  add_dependencies(${name} native-${name})
endfunction()
