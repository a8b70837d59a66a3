target_sources(anygemm-tests PRIVATE parts_test.cpp)
target_link_libraries(anygemm-tests PRIVATE anygemm_tune)
