# End-to-end tests of the command, with NumPy as the oracle.
find_package(Python3 REQUIRED COMPONENTS Interpreter)
set(pytest "${Python3_EXECUTABLE}" -B -m pytest -q -p no:cacheprovider "${CMAKE_CURRENT_SOURCE_DIR}")
if(ANYGEMM_GGML_ROOT)
  # ggml quantizes the formats that the gguf package only decodes.
  list(PREPEND pytest "${CMAKE_COMMAND}" -E env
    "ANYGEMM_GGML_LIBRARIES=${ANYGEMM_GGML_ROOT}/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}")
endif()

add_test(NAME cli COMMAND ${pytest} -m "not device")
set_tests_properties(cli PROPERTIES ENVIRONMENT "ANYGEMM_PROGRAM=$<TARGET_FILE:anygemm-cli>")
set(on_a_device TARGET anygemm-cli SCRIPT ${pytest} -m "device and not faulty")
anygemm_add_device_test(NAME cli TIER wide DRIVERS default lavapipe ${on_a_device})
anygemm_add_device_test(NAME cli TIER exhaustive DRIVERS swiftshader ${on_a_device})
if(TEST cli.lavapipe)
  set_property(TEST cli.lavapipe APPEND PROPERTY ENVIRONMENT GALLIVM_PERF=nopt)
  if(TARGET anygemm-bench-ggml)
    set_property(TEST cli.lavapipe APPEND PROPERTY
      ENVIRONMENT "ANYGEMM_GGML_LIBRARY_PATH=${anygemm_SOURCE_DIR}/.deps/lavapipe/libraries")
  endif()
endif()
# Faults are injected into a software driver only.
if(TARGET anygemm-faulty)
  anygemm_add_device_test(NAME conform-faults TIER wide DRIVERS lavapipe TARGET anygemm-faulty
    SCRIPT ${pytest} -m faulty)
endif()
