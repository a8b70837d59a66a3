add_library(anygemm_runtime STATIC
  # The embedded layer.
  adapter.cpp
  calls.cpp
  context.cpp
  device_features.cpp
  fork.cpp
  pipeline_store.cpp
  prepared_product.cpp
  query_facts.cpp
  request.cpp
  requirements.cpp
  # The managed layer.
  buffer.cpp
  cache_file.cpp
  copy_crew.cpp
  device.cpp
  host_product.cpp
  instance.cpp
  listing.cpp
  loader.cpp
  logical_device.cpp
  memory.cpp
  miniature.cpp
  output_stream.cpp
  pace.cpp
  pacer.cpp
  pieces.cpp
  pipeline_cache.cpp
  pipeline_variants.cpp
  profile.cpp
  queue.cpp
  ramp.cpp
  recording.cpp
  screening.cpp
  self_test.cpp
  stopwatch.cpp
  trace.cpp
  transfers.cpp
  tuning_file.cpp
  typed_text.cpp
  user_files.cpp
  verdicts.cpp
  vma.cpp)
anygemm_own_target(anygemm_runtime)
target_compile_definitions(anygemm_runtime PRIVATE
  ANYGEMM_VERSION_TEXT="${anygemm_VERSION}"
  VK_NO_PROTOTYPES
  VMA_STATIC_VULKAN_FUNCTIONS=0
  VMA_DYNAMIC_VULKAN_FUNCTIONS=1
  VMA_STATS_STRING_ENABLED=0
  VMA_VULKAN_VERSION=1002000)
target_link_libraries(anygemm_runtime
  PUBLIC anygemm_plan anygemm_device Vulkan::Headers
  PRIVATE anygemm_reference anygemm_shaders anygemm_volk GPUOpen::VulkanMemoryAllocator Threads::Threads)
anygemm_precompile(anygemm_runtime)
