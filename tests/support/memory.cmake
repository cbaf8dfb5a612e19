# The test makes chosen allocations fail.
target_link_options(test_memory PRIVATE LINKER:--wrap=memory_alloc)
