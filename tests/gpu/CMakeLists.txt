add_executable(gpuward-trace trace.c)
target_link_libraries(gpuward-trace PRIVATE gpuward_core)
set_target_properties(gpuward-trace PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
