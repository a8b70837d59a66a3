add_library(anygemm_plan STATIC
  arguments.cpp
  catalogue.cpp
  cost_model.cpp
  footprint.cpp
  kernel.cpp
  legality.cpp
  order.cpp
  pack_pass.cpp
  packed_form.cpp
  packing.cpp
  pipeline_keys.cpp
  plan_builder.cpp
  planner.cpp
  problem.cpp
  product.cpp
  registers.cpp
  schedule.cpp
  storage.cpp
  tiling.cpp
  units.cpp
  update.cpp
  validate.cpp)
anygemm_own_target(anygemm_plan)
target_link_libraries(anygemm_plan PUBLIC anygemm_device)
anygemm_precompile(anygemm_plan)
