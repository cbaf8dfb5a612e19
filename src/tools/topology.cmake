find_path(HWLOC_INCLUDE_DIR hwloc/distances.h) # which hwloc 1 lacks
find_library(HWLOC_LIBRARY hwloc)
if(HWLOC_INCLUDE_DIR AND HWLOC_LIBRARY)
    add_executable(gpuward-topology src/tools/topology.c)
    target_include_directories(gpuward-topology SYSTEM PRIVATE ${HWLOC_INCLUDE_DIR})
    target_link_libraries(gpuward-topology PRIVATE gpuward_core ${HWLOC_LIBRARY})
    install(TARGETS gpuward-topology RUNTIME DESTINATION libexec/gpuward)
else()
    message(STATUS "Without hwloc 2 (libhwloc-dev or hwloc-devel), plan cannot look at this machine "
                   "and --hardware reads no XML")
endif()
