add_executable(sweep-windows support/sweep_windows.c)
target_link_libraries(sweep-windows PRIVATE gpuward_core)

add_executable(make-recording support/make_recording.c)
target_link_libraries(make-recording PRIVATE gpuward_core)
