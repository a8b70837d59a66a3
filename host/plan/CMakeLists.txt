add_library(anygemm_plan STATIC
  arguments.cpp
  catalogue.cpp
  cost_model.cpp
  footprint.cpp
  kernel.cpp
  legality.cpp
  pipeline_keys.cpp
  planner.cpp
  problem.cpp
  product.cpp
  schedule.cpp
  tiling.cpp
  validate.cpp)
anygemm_own_target(anygemm_plan)
target_link_libraries(anygemm_plan PUBLIC anygemm_device)
