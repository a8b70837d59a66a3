target_sources(anygemm-tests PRIVATE
  attention_test.cpp
  buffer_test.cpp
  cache_test.cpp
  context_test.cpp
  every_call_test.cpp
  faults_test.cpp
  heaps_test.cpp
  helpers.cpp
  host_gemm_test.cpp
  opening_test.cpp
  pacing_test.cpp
  pieces_test.cpp
  profile_test.cpp
  queue_test.cpp
  replanning_test.cpp
  requirements_test.cpp
  self_test_test.cpp
  shim.cpp
  simulated_gpu.cpp
  streaming_test.cpp
  threads_test.cpp
  trace_test.cpp)

# These open some hundreds of devices, so they run only on the driver that caches what it compiles.
anygemm_add_device_test(NAME every-call DRIVERS lavapipe TARGET anygemm-tests ARGS "[every-call]")

# These need glibc.
include(CheckSymbolExists)
check_symbol_exists(mallinfo2 malloc.h ANYGEMM_HAVE_MALLINFO2)
if(ANYGEMM_HAVE_MALLINFO2)
  target_sources(anygemm-tests PRIVATE fork_test.cpp growth_test.cpp)
endif()
target_link_libraries(anygemm-tests PRIVATE anygemm_managed anygemm_reference nlohmann_json::nlohmann_json)
