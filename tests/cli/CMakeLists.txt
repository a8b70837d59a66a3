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
anygemm_add_device_test(NAME cli DRIVERS default lavapipe swiftshader TARGET anygemm-cli
  SCRIPT ${pytest} -m "device and not faulty")
# Faults are injected into a software driver only.
if(TARGET anygemm-faulty)
  anygemm_add_device_test(NAME conform-faults DRIVERS lavapipe TARGET anygemm-faulty SCRIPT ${pytest} -m faulty)
endif()
