cmake_minimum_required(VERSION 3.16)
project(gpuward VERSION 0.1.0 LANGUAGES C)

option(GPUWARD_WERROR "Treat warnings as errors" OFF)
option(GPUWARD_SANITIZE "Build with ASan and UBSan" OFF)
option(GPUWARD_TESTS "Build the tests and benchmarks (needs cmocka)" OFF)
option(GPUWARD_FUZZ "Build the fuzzers (needs clang)" OFF)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON) # for libraries from a conda environment or a module

add_compile_definitions(_GNU_SOURCE GPUWARD_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wstrict-prototypes
                    -Wmissing-prototypes -Wvla -fstack-protector-strong)
add_link_options(LINKER:-z,relro LINKER:-z,now LINKER:--as-needed)
if(GPUWARD_WERROR)
    add_compile_options(-Werror)
endif()

# Not for the programs that tests measure: a sanitizer would change their memory.
add_library(instrumentation INTERFACE)
if(GPUWARD_SANITIZE OR GPUWARD_FUZZ)
    set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
    target_compile_options(instrumentation INTERFACE ${sanitizers} -fno-omit-frame-pointer)
    target_link_options(instrumentation INTERFACE ${sanitizers})
endif()
if(GPUWARD_FUZZ)
    target_compile_options(instrumentation INTERFACE -fsanitize=fuzzer-no-link)
endif()

find_package(ZLIB REQUIRED)
find_path(JANSSON_INCLUDE_DIR jansson.h)
find_library(JANSSON_LIBRARY jansson)
if(NOT JANSSON_INCLUDE_DIR OR NOT JANSSON_LIBRARY)
    message(FATAL_ERROR "jansson is missing: install libjansson-dev or jansson-devel")
endif()

# Every floor below the programs.  tests/lint/include-rule keeps them apart.
file(GLOB core_sources CONFIGURE_DEPENDS src/*/*.c)
list(FILTER core_sources EXCLUDE REGEX "/src/(cli|preload|spank|tools)/[^/]*$")
add_library(gpuward_core STATIC ${core_sources})
target_include_directories(gpuward_core PUBLIC src)
target_include_directories(gpuward_core SYSTEM PUBLIC ${JANSSON_INCLUDE_DIR})
target_link_libraries(gpuward_core PUBLIC instrumentation ${JANSSON_LIBRARY} ZLIB::ZLIB m ${CMAKE_DL_LIBS})

include(src/report/assets/embed.cmake)

if(GPUWARD_FUZZ)
    add_subdirectory(tests/fuzz)
    return()
endif()

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.c)
add_executable(gpuward ${cli_sources})
target_link_libraries(gpuward PRIVATE gpuward_core)
install(TARGETS gpuward RUNTIME DESTINATION bin)
install(DIRECTORY docs/ DESTINATION share/doc/gpuward)
install(FILES LICENSE DESTINATION share/doc/gpuward)

# Parts that need more than gpuward does, each left out with a message if that is absent.
file(GLOB parts CONFIGURE_DEPENDS src/*/*.cmake)
foreach(part IN LISTS parts)
    include(${part})
endforeach()

add_subdirectory(sim)
if(GPUWARD_TESTS)
    add_subdirectory(tests)
    add_subdirectory(bench)
endif()
