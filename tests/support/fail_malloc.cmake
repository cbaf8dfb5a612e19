add_library(fail-malloc MODULE support/fail_malloc.c)
set_target_properties(fail-malloc PROPERTIES PREFIX "")
target_link_libraries(fail-malloc PRIVATE ${CMAKE_DL_LIBS})
