add_library(anygemm_plan STATIC
  arguments.cpp
  catalogue.cpp
  cost_model.cpp
  footprint.cpp
  kernel.cpp
  legality.cpp
  order.cpp
  overlap.cpp
  pack_pass.cpp
  packed_form.cpp
  packing.cpp
  pairs.cpp
  pipeline_keys.cpp
  plan_builder.cpp
  planner.cpp
  problem.cpp
  product.cpp
  region.cpp
  registers.cpp
  row_scales.cpp
  schedule.cpp
  shape.cpp
  short_table.cpp
  storage.cpp
  tiling.cpp
  tuning.cpp
  units.cpp
  update.cpp
  validate.cpp)
anygemm_own_target(anygemm_plan)
target_link_libraries(anygemm_plan PUBLIC anygemm_device)
anygemm_precompile(anygemm_plan)

# The tuning tables that the library carries, as string literals.
file(GLOB tables CONFIGURE_DEPENDS tables/*.txt)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${tables})
set(literals "")
foreach(table IN LISTS tables)
  file(READ "${table}" text)
  string(APPEND literals "R\"table(${text})table\",\n")
endforeach()
file(CONFIGURE OUTPUT shipped_tables.inc CONTENT "@literals@" @ONLY)
target_include_directories(anygemm_plan PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
if(CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  target_compile_options(anygemm_plan PRIVATE -Wno-overlength-strings)
endif()
