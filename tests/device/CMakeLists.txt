target_sources(anygemm-tests PRIVATE choice_test.cpp facts_json_test.cpp quirks_test.cpp)
target_link_libraries(anygemm-tests PRIVATE anygemm_device anygemm_device_json)
