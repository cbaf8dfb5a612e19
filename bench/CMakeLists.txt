add_executable(bench-floor floor.c)

add_executable(bench-cost cost.c)
target_link_libraries(bench-cost PRIVATE gpuward_core)

file(GLOB parts CONFIGURE_DEPENDS *.cmake)
foreach(part IN LISTS parts)
    include(${part})
endforeach()
