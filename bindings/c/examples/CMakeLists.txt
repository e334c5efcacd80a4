cmake_minimum_required(VERSION 3.16)
project(darcybench_examples C CXX Fortran)
find_package(darcybench 0.1 REQUIRED)

add_executable(solve_c solve.c)
target_link_libraries(solve_c darcybench::static)

add_executable(solve_cpp solve.cpp)
target_link_libraries(solve_cpp darcybench::darcybench)

add_executable(solve_fortran solve.f90)
target_link_libraries(solve_fortran darcybench::fortran)
