foreach(library nvml gdi)
  add_library(anygemm_fake_${library} MODULE fake_${library}.cpp)
  anygemm_own_target(anygemm_fake_${library})
  set_target_properties(anygemm_fake_${library} PROPERTIES
    CXX_VISIBILITY_PRESET default
    WINDOWS_EXPORT_ALL_SYMBOLS ON
    LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
endforeach()

add_library(anygemm_soak_tests OBJECT
  harness_test.cpp parts_test.cpp recovery_test.cpp sensors_test.cpp soak_test.cpp)
anygemm_own_target(anygemm_soak_tests)
target_link_libraries(anygemm_soak_tests PUBLIC anygemm_soak Catch2::Catch2)
set_source_files_properties(sensors_test.cpp PROPERTIES COMPILE_DEFINITIONS
  "ANYGEMM_FAKE_NVML=\"$<TARGET_FILE:anygemm_fake_nvml>\";ANYGEMM_FAKE_GDI=\"$<TARGET_FILE:anygemm_fake_gdi>\"")
anygemm_optimise_only(anygemm_soak_tests)
add_dependencies(anygemm-tests anygemm_fake_gdi anygemm_fake_nvml)
target_link_libraries(anygemm-tests PRIVATE anygemm_soak_tests)

# The command again, on a driver with faults. The linker takes this way to the loader in place of the library's.
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  add_executable(anygemm-faulty faulty_loader.cpp "$<TARGET_OBJECTS:anygemm-cli>")
  anygemm_own_target(anygemm-faulty)
  anygemm_optimise_only(anygemm-faulty)
  target_link_libraries(anygemm-faulty PRIVATE "$<TARGET_PROPERTY:anygemm-cli,LINK_LIBRARIES>")
  set_target_properties(anygemm-faulty PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
endif()
