add_executable(script_fuzzer EXCLUDE_FROM_ALL fuzz/script_fuzzer.c)
target_link_libraries(script_fuzzer PRIVATE engine -fsanitize=fuzzer)

# Each unit/NAME_test.c is a cmocka program. They are built by the target `unit-tests`.
pkg_check_modules(CMOCKA IMPORTED_TARGET cmocka)
if(NOT CMOCKA_FOUND)
  return()
endif()

add_custom_target(unit-tests)
file(GLOB unit_tests CONFIGURE_DEPENDS unit/*_test.c)
foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(${name} PRIVATE engine PkgConfig::CMOCKA)
  target_compile_definitions(${name} PRIVATE TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
  add_dependencies(unit-tests ${name})
endforeach()
