add_library(anygemm_managed STATIC
  buffer.cpp device.cpp listing.cpp
  self_test/attention_sample.cpp self_test/self_test.cpp self_test/self_test_gate.cpp self_test/verdicts.cpp
  streaming/copy_pool.cpp streaming/host_gemm.cpp streaming/pieces.cpp
  submission/gpu_timer.cpp submission/pace.cpp submission/pacer.cpp submission/queue.cpp submission/ramp.cpp
  submission/recording.cpp submission/trace.cpp
  user_files/cache_file.cpp user_files/pipeline_cache.cpp user_files/profile.cpp user_files/tuning_file.cpp
  vulkan/fork.cpp vulkan/heaps.cpp vulkan/instance.cpp vulkan/loader.cpp vulkan/logical_device.cpp vulkan/memory.cpp
  vulkan/transfers.cpp vulkan/vma.cpp)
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
