add_library(anygemm_plan STATIC operands.cpp overlap.cpp pipeline_variants.cpp plan_builder.cpp region.cpp splice.cpp)
anygemm_own_target(anygemm_plan)
target_link_libraries(anygemm_plan PUBLIC anygemm_device)
