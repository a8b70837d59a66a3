target_sources(anygemm-tests PRIVATE
  attention_test.cpp case_test.cpp check_test.cpp convert_test.cpp integers_test.cpp gemm_test.cpp random_test.cpp
  routing_test.cpp weights_test.cpp)
target_link_libraries(anygemm-tests PRIVATE anygemm_reference)
