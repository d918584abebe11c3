cmake_minimum_required(VERSION 3.16)
project(solve LANGUAGES C)

find_package(pykernels REQUIRED)
add_executable(solve solve.c)
target_link_libraries(solve PRIVATE pykernels::pykernels)
