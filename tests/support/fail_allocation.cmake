# It comes before the sanitizers' library, so it is built without them.
add_library(fail-allocation MODULE support/fail_allocation.c)
target_compile_options(fail-allocation PRIVATE -fno-builtin) # or strdup() could become a call of itself
target_link_libraries(fail-allocation PRIVATE ${CMAKE_DL_LIBS})
