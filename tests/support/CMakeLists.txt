target_sources(anygemm-tests PRIVATE attention.cpp device.cpp device_ledger.cpp main.cpp)
target_link_libraries(anygemm-tests PRIVATE anygemm_harness anygemm_managed anygemm_reference)
