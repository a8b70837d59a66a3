# Every folder adds its Catch2 tests to this one program; support/ brings its main().
add_executable(anygemm-tests)
anygemm_own_target(anygemm-tests)
target_link_libraries(anygemm-tests PRIVATE Catch2::Catch2)
target_compile_definitions(anygemm-tests PRIVATE ANYGEMM_FIXTURES_DIR="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")

anygemm_add_folders(support device plan kernels runtime reference cli backend bench fuzz)
