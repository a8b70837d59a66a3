target_sources(anygemm-tests PRIVATE
  attention_test.cpp
  batch_test.cpp
  edges_test.cpp
  experts_test.cpp
  formats_test.cpp
  int8_test.cpp
  kernel_choices.cpp
  limits_test.cpp
  numbers_test.cpp
  operation_test.cpp
  pipelining_test.cpp
  portable_test.cpp
  quad_batch_test.cpp
  range_test.cpp
  short_table_test.cpp
  split_f16_test.cpp
  tail_split_test.cpp)
target_link_libraries(anygemm-tests PRIVATE anygemm_ops anygemm_portable anygemm_portable_cases anygemm_managed)
