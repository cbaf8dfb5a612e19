add_executable(print-ptx support/print_ptx.c)
target_link_libraries(print-ptx PRIVATE gpuward_core)
