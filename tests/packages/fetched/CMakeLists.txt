# A user's project in plain C that fetches anygemm from REPOSITORY. .ci/check-install copies it out, with its source.
cmake_minimum_required(VERSION 3.25)
project(user C)

include(FetchContent)
FetchContent_Declare(anygemm GIT_REPOSITORY "${REPOSITORY}" GIT_TAG main)
FetchContent_MakeAvailable(anygemm)

add_executable(with-fetched host_pointers.c)
target_link_libraries(with-fetched PRIVATE anygemm::anygemm)
