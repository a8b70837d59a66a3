target_sources(anygemm-tests PRIVATE
  edges_test.cpp
  far_test.cpp
  harness.cpp
  limits_test.cpp
  numbers_test.cpp
  operation_test.cpp)
target_link_libraries(anygemm-tests PRIVATE anygemm_plan anygemm_runtime)
