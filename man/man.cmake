# The man pages are made from the help of the gpuward that was just built, so they cannot drift.
find_program(SCDOC_PROGRAM scdoc)
if(NOT SCDOC_PROGRAM)
    message(STATUS "Without scdoc, there are no man pages")
    return()
elseif(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
    message(STATUS "Without CMAKE_CROSSCOMPILING_EMULATOR, a cross-build has no man pages")
    return()
endif()

set(man_made ${CMAKE_BINARY_DIR}/man)
file(GLOB man_sources CONFIGURE_DEPENDS man/*)
add_custom_command(OUTPUT ${man_made}/man5/gpuward.conf.5
    COMMAND ${CMAKE_COMMAND} -E env SCDOC=${SCDOC_PROGRAM} ${CMAKE_CURRENT_LIST_DIR}/generate ${man_made}
            ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:gpuward>
    DEPENDS gpuward ${man_sources} packaging/gpuward.conf
    COMMENT "Making the man pages" VERBATIM)
add_custom_target(man ALL DEPENDS ${man_made}/man5/gpuward.conf.5)
install(DIRECTORY ${man_made}/man1 ${man_made}/man5 DESTINATION share/man)
