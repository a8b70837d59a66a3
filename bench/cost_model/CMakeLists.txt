add_executable(anygemm-estimate estimate.cpp)
anygemm_own_target(anygemm-estimate)
anygemm_optimise_only(anygemm-estimate)
target_link_libraries(anygemm-estimate PRIVATE anygemm_device_json anygemm_ops)
