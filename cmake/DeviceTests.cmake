# Tests that need a Vulkan device run once on each driver named here.
set(ANYGEMM_TEST_DRIVERS default CACHE STRING
  "Any of: default (this machine's best device) and the drivers of scripts/with-driver")

# Sets a variable to the words that go before a program to run it on a driver.
function(anygemm_driver_launcher variable driver)
  if(driver STREQUAL "default")
    set(${variable} "" PARENT_SCOPE)
  elseif(driver MATCHES "-(flush|dot2)")
    set(${variable} env "ANYGEMM_LAYER_FOLDER=$<TARGET_FILE_DIR:anygemm_${CMAKE_MATCH_1}_layer>"
      "${anygemm_SOURCE_DIR}/scripts/with-driver" ${driver} PARENT_SCOPE)
  else()
    set(${variable} "${anygemm_SOURCE_DIR}/scripts/with-driver" ${driver} PARENT_SCOPE)
  endif()
endfunction()

# anygemm_add_device_test(NAME name DRIVERS driver... [TIER tier] [SCRIPT word...] TARGET program [ARGS word...])
#
# Adds the test name.driver for each of DRIVERS that is in ANYGEMM_TEST_DRIVERS. It runs the program with
# ARGS on that driver. Given SCRIPT, it runs those words instead, with the environment variable
# ANYGEMM_PROGRAM naming a file that starts the program on that driver. Its labels are the driver and the
# tier, `wide` or `exhaustive`; a test with neither is one of the core.
function(anygemm_add_device_test)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "NAME;TARGET;TIER" "DRIVERS;SCRIPT;ARGS")
  foreach(driver IN LISTS arg_DRIVERS)
    if(NOT driver IN_LIST ANYGEMM_TEST_DRIVERS)
      continue()
    endif()
    set(test ${arg_NAME}.${driver})
    set(program "$<TARGET_FILE:${arg_TARGET}>")
    anygemm_driver_launcher(launcher ${driver})
    if(arg_SCRIPT)
      if(launcher)
        list(JOIN launcher "' '" quoted_launcher)
        set(wrapper "${CMAKE_CURRENT_BINARY_DIR}/$<CONFIG>/${test}")
        file(GENERATE OUTPUT "${wrapper}" CONTENT "#!/bin/sh\nexec '${quoted_launcher}' '${program}' \"$@\"\n"
          FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
        set(program "${wrapper}")
      endif()
      add_test(NAME ${test} COMMAND ${arg_SCRIPT})
      set_tests_properties(${test} PROPERTIES ENVIRONMENT "ANYGEMM_PROGRAM=${program}")
    else()
      add_test(NAME ${test} COMMAND ${launcher} "${program}" ${arg_ARGS})
    endif()
    set_tests_properties(${test} PROPERTIES LABELS "${driver};${arg_TIER}")
  endforeach()
endfunction()
