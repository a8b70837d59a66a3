# The tests under AddressSanitizer and ThreadSanitizer, which only .ci/sanitize builds. A second build of
# everything would cost more than all of the tests, so only the library is compiled again. The rest, with the
# shaders, is linked as it is.
if(NOT "lavapipe" IN_LIST ANYGEMM_TEST_DRIVERS)
  return()
endif()

# sanitized_program(NAME SANITIZER COPIES target... SOURCES source... LIBRARIES library...)
#
# The sources of COPIES are compiled with the sanitizer. They are linked first, so that the linker takes their
# instances of templates, and nothing from the libraries that they stand in for.
function(sanitized_program name sanitizer)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "COPIES;SOURCES;LIBRARIES")
  # Half of the time would go on reading these.
  set(headers ${name}-headers)
  file(CONFIGURE OUTPUT ${headers}.cpp CONTENT "")
  add_library(${headers} OBJECT EXCLUDE_FROM_ALL "${CMAKE_CURRENT_BINARY_DIR}/${headers}.cpp")
  target_precompile_headers(${headers} PRIVATE ${ANYGEMM_STANDARD_HEADERS})

  set(parts ${name} ${headers})
  set(objects "")
  foreach(original IN LISTS arg_COPIES)
    set(copy ${name}-${original})
    get_target_property(folder ${original} SOURCE_DIR)
    get_target_property(sources ${original} SOURCES)
    list(FILTER sources INCLUDE REGEX "^[^/:][^:]*\\.cpp$")
    list(TRANSFORM sources PREPEND "${folder}/")
    add_library(${copy} OBJECT EXCLUDE_FROM_ALL ${sources})
    foreach(property INCLUDE_DIRECTORIES COMPILE_DEFINITIONS COMPILE_OPTIONS)
      set_property(TARGET ${copy} PROPERTY ${property} "$<TARGET_PROPERTY:${original},${property}>")
    endforeach()
    target_precompile_headers(${copy} REUSE_FROM ${headers})
    list(APPEND parts ${copy})
    list(APPEND objects "$<TARGET_OBJECTS:${copy}>")
  endforeach()

  add_executable(${name} EXCLUDE_FROM_ALL ${objects} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES})
  # It names the loader of lavapipe's newer C library itself. Started through that loader, as other programs
  # are, its reports would have no names of functions.
  target_link_options(${name} PRIVATE -fsanitize=${sanitizer}
    "LINKER:--dynamic-linker,${anygemm_SOURCE_DIR}/.deps/lavapipe/ld.so")
  foreach(part IN LISTS parts)
    anygemm_own_target(${part})
    target_compile_options(${part} PRIVATE -fsanitize=${sanitizer} -O0 -g1 -w)
    # The linter would otherwise read each file again.
    set_property(TARGET ${part} PROPERTY EXPORT_COMPILE_COMMANDS OFF)
  endforeach()
endfunction()

sanitized_program(anygemm-tests-asan address
  COPIES anygemm anygemm_managed anygemm_embedded anygemm_ops anygemm_plan anygemm_spirv anygemm_module_store
    anygemm_device anygemm_core
  SOURCES "$<TARGET_OBJECTS:anygemm-tests>"
  LIBRARIES "$<TARGET_PROPERTY:anygemm-tests,LINK_LIBRARIES>")

sanitized_program(anygemm-tests-tsan thread
  COPIES anygemm_managed anygemm_embedded
  SOURCES ../runtime/threads_test.cpp ../runtime/helpers.cpp ../support/device.cpp
    "$<FILTER:$<TARGET_OBJECTS:anygemm-tests>,INCLUDE,/support/(main|device_ledger)>"
  LIBRARIES anygemm_harness anygemm_managed anygemm_reference Catch2::Catch2)
