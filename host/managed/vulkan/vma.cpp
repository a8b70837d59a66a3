// Vulkan Memory Allocator's own code. CMakeLists.txt configures it.
#define VMA_IMPLEMENTATION
#include <vk_mem_alloc.h>
