# The tests under AddressSanitizer and ThreadSanitizer, which only .ci/sanitize builds. A second build of
# everything would cost more than all of the tests, so only the code under test is compiled again. The rest,
# with the shaders, is linked as it is.

# sanitized_program(NAME FLAGS flag... COPIES target... SOURCES source...)
#
# The sources of COPIES are compiled with FLAGS. They are linked first, so that the linker takes their
# instances of templates, and nothing from the libraries that they stand in for.
function(sanitized_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "FLAGS;COPIES;SOURCES")
  set(parts ${name})
  set(objects "")
  foreach(original IN LISTS arg_COPIES)
    set(copy ${name}-${original})
    get_target_property(folder ${original} SOURCE_DIR)
    get_target_property(sources ${original} SOURCES)
    list(FILTER sources INCLUDE REGEX "^[^/:]+\\.cpp$")
    list(TRANSFORM sources PREPEND "${folder}/")
    add_library(${copy} OBJECT EXCLUDE_FROM_ALL ${sources})
    foreach(property INCLUDE_DIRECTORIES COMPILE_DEFINITIONS COMPILE_OPTIONS)
      set_property(TARGET ${copy} PROPERTY ${property} "$<TARGET_PROPERTY:${original},${property}>")
    endforeach()
    list(APPEND parts ${copy})
    list(APPEND objects "$<TARGET_OBJECTS:${copy}>")
  endforeach()
  add_executable(${name} EXCLUDE_FROM_ALL ${objects} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE "$<TARGET_PROPERTY:anygemm-tests,LINK_LIBRARIES>")
  target_link_options(${name} PRIVATE ${arg_FLAGS})
  foreach(part IN LISTS parts)
    anygemm_own_target(${part})
    target_compile_options(${part} PRIVATE ${arg_FLAGS} -O0 -g1 -w)
    # The linter would otherwise read each file again.
    set_property(TARGET ${part} PROPERTY EXPORT_COMPILE_COMMANDS OFF)
  endforeach()
endfunction()

sanitized_program(anygemm-tests-asan
  FLAGS -fsanitize=address
  COPIES anygemm anygemm_runtime anygemm_plan anygemm_device anygemm_shaders
  SOURCES "$<TARGET_OBJECTS:anygemm-tests>")

sanitized_program(anygemm-tests-tsan
  FLAGS -fsanitize=thread
  COPIES anygemm_runtime
  SOURCES ../runtime/threads_test.cpp ../runtime/helpers.cpp ../support/device.cpp
    "$<FILTER:$<TARGET_OBJECTS:anygemm-tests>,INCLUDE,/support/(main|case|device_ledger)>")
