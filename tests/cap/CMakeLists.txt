# libgpuward-cap.so and its tests' programs alone, for a cross-compiler that has no other library.
cmake_minimum_required(VERSION 3.16)
project(cap LANGUAGES C)
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-O2 -Wall -Wextra -Wconversion -Werror -fstack-protector-strong)
add_link_options(LINKER:--as-needed)
include(../../src/preload/preload.cmake)
include(programs.cmake)
