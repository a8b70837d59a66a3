# It links no loader, allocator, thread library or file code, which holds it to its contract: see context.h.
add_library(anygemm_embedded STATIC
  adapter.cpp calls.cpp compiled_plan.cpp context.cpp device_features.cpp
  pipeline_store.cpp query_facts.cpp)
anygemm_own_target(anygemm_embedded)
target_link_libraries(anygemm_embedded PUBLIC anygemm_ops Vulkan::Headers PRIVATE anygemm_shaders anygemm_spirv)
anygemm_precompile(anygemm_embedded)
