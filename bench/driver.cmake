add_executable(bench-driver driver.c)
target_link_libraries(bench-driver PRIVATE gpuward_core)
