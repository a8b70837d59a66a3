# What .ci/cross and .ci/emulated run on other systems, for which there is no Catch2. A native build only lints it.
add_executable(anygemm-cpu-hashes EXCLUDE_FROM_ALL cpu_hashes.cpp)
anygemm_own_target(anygemm-cpu-hashes)
target_link_libraries(anygemm-cpu-hashes PRIVATE anygemm_portable anygemm_portable_cases)
