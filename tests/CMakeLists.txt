find_path(CMOCKA_INCLUDE_DIR cmocka.h)
find_library(CMOCKA_LIBRARY cmocka)
if(NOT CMOCKA_INCLUDE_DIR OR NOT CMOCKA_LIBRARY)
    message(FATAL_ERROR "cmocka is missing: install libcmocka-dev or libcmocka-devel")
endif()

add_library(unit_support STATIC unit/support.c)
target_include_directories(unit_support SYSTEM PUBLIC ${CMOCKA_INCLUDE_DIR})
target_compile_options(unit_support INTERFACE -Wno-deprecated-declarations) # cmocka 2 renames assertions
target_link_libraries(unit_support PUBLIC gpuward_core ${CMOCKA_LIBRARY})

file(GLOB unit_sources CONFIGURE_DEPENDS unit/test_*.c)
foreach(source IN LISTS unit_sources)
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE unit_support)
    target_compile_options(${name} PRIVATE -Wno-unused-parameter -Wno-missing-field-initializers)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY unit)
endforeach()
target_compile_definitions(test_impact_keys PRIVATE TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")

find_package(Threads REQUIRED)
add_executable(workload support/workload.c)
target_link_libraries(workload PRIVATE Threads::Threads)

add_executable(dump-recording support/dump_recording.c)
target_link_libraries(dump-recording PRIVATE gpuward_core)

add_executable(syslog-sink support/syslog_sink.c)

add_executable(probe-settings install/probe_settings.c)
target_link_libraries(probe-settings PRIVATE gpuward_core)

file(GLOB parts CONFIGURE_DEPENDS support/*.cmake)
foreach(part IN LISTS parts)
    include(${part})
endforeach()
