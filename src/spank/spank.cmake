# The SPANK plugin.  Slurm loads it only if it was built with the headers of the same release.
find_path(SLURM_INCLUDE_DIR slurm/spank.h DOC "The folder that holds slurm/spank.h")
if(NOT SLURM_INCLUDE_DIR)
    message(STATUS "Leaving out spank_gpuward.so: install libslurm-dev or slurm-devel, or set SLURM_INCLUDE_DIR")
    return()
endif()

file(GLOB spank_sources CONFIGURE_DEPENDS src/spank/*.c)
add_library(spank_gpuward MODULE ${spank_sources} src/base/buf.c src/base/clock.c src/base/err.c
                                 src/base/memory.c src/base/poll.c src/base/text.c src/base/trust.c src/base/units.c)
target_include_directories(spank_gpuward PRIVATE src)
target_include_directories(spank_gpuward SYSTEM PRIVATE ${SLURM_INCLUDE_DIR})
target_link_libraries(spank_gpuward PRIVATE m ${CMAKE_DL_LIBS})
target_link_options(spank_gpuward PRIVATE LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/exports.map)
set_target_properties(spank_gpuward PROPERTIES PREFIX "")
install(TARGETS spank_gpuward LIBRARY DESTINATION lib/gpuward)
