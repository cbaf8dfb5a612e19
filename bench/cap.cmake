add_executable(bench-pair pair.c)
target_include_directories(bench-pair PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(bench-pair PRIVATE null_cuda)

add_executable(bench-start start.c)
target_link_libraries(bench-start PRIVATE gpuward_core)
