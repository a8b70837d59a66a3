add_library(anygemm_managed STATIC
  buffer.cpp cache_file.cpp copy_pool.cpp device.cpp fork.cpp gpu_timer.cpp host_gemm.cpp instance.cpp listing.cpp
  loader.cpp logical_device.cpp memory.cpp pace.cpp pacer.cpp pieces.cpp pipeline_cache.cpp profile.cpp queue.cpp
  ramp.cpp recording.cpp self_test.cpp self_test_gate.cpp trace.cpp transfers.cpp tuning_file.cpp verdicts.cpp
  vma.cpp)
anygemm_own_target(anygemm_managed)
target_compile_definitions(anygemm_managed PRIVATE
  ANYGEMM_VERSION_TEXT="${anygemm_VERSION}"
  VK_NO_PROTOTYPES
  VMA_STATIC_VULKAN_FUNCTIONS=0
  VMA_DYNAMIC_VULKAN_FUNCTIONS=1
  VMA_STATS_STRING_ENABLED=0
  VMA_VULKAN_VERSION=1002000)
target_link_libraries(anygemm_managed
  PUBLIC anygemm_core anygemm_embedded
  PRIVATE anygemm_reference anygemm_shaders anygemm_volk GPUOpen::VulkanMemoryAllocator Threads::Threads)
anygemm_precompile(anygemm_managed)
