add_executable(anygemm-example-host host_pointers.c)
anygemm_own_target(anygemm-example-host)
set_target_properties(anygemm-example-host PROPERTIES C_STANDARD 99)
target_link_libraries(anygemm-example-host PRIVATE anygemm::anygemm)

add_executable(anygemm-example-attention attention.c)
anygemm_own_target(anygemm-example-attention)
set_target_properties(anygemm-example-attention PROPERTIES C_STANDARD 99)
target_link_libraries(anygemm-example-attention PRIVATE anygemm::anygemm)

add_executable(anygemm-example-feed-forward feed_forward.c)
anygemm_own_target(anygemm-example-feed-forward)
set_target_properties(anygemm-example-feed-forward PROPERTIES C_STANDARD 99)
target_link_libraries(anygemm-example-feed-forward PRIVATE anygemm::anygemm $<$<BOOL:${UNIX}>:m>)

add_executable(anygemm-example-engine engine.cpp)
anygemm_own_target(anygemm-example-engine)
target_link_libraries(anygemm-example-engine PRIVATE anygemm::anygemm anygemm_volk)
