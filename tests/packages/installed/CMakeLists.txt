# A user's project in plain C, on an installed anygemm. .ci/check-install copies it out, with its source.
cmake_minimum_required(VERSION 3.16)
project(user C)

find_package(anygemm 0.1 REQUIRED)

add_executable(with-shared host_pointers.c)
target_link_libraries(with-shared PRIVATE anygemm::anygemm)

add_executable(with-static host_pointers.c)
target_link_libraries(with-static PRIVATE anygemm::anygemm_static)
