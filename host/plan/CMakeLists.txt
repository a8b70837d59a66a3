add_library(anygemm_plan STATIC problem.cpp validate.cpp)
anygemm_own_target(anygemm_plan)
target_link_libraries(anygemm_plan PUBLIC anygemm_device)
