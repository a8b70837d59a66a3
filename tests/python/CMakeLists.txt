if(NOT UNIX)
  return()
endif()

find_package(Python3 REQUIRED COMPONENTS Interpreter)
set(environment "PYTHONPATH=${PROJECT_BINARY_DIR}/python" "CC=${CMAKE_C_COMPILER}" GALLIVM_PERF=nopt)
foreach(driver default lavapipe)
  if(driver IN_LIST ANYGEMM_TEST_DRIVERS)
    anygemm_driver_launcher(launcher ${driver})
    add_test(NAME python.${driver}
      COMMAND ${launcher} "${Python3_EXECUTABLE}" -B -m pytest -q -p no:cacheprovider "${CMAKE_CURRENT_SOURCE_DIR}")
    set_tests_properties(python.${driver} PROPERTIES LABELS ${driver} ENVIRONMENT "${environment}")
  endif()
endforeach()
