add_executable(script_fuzzer EXCLUDE_FROM_ALL fuzz/script_fuzzer.c)
target_link_libraries(script_fuzzer PRIVATE engine -fsanitize=fuzzer)
add_custom_target(fuzzers DEPENDS script_fuzzer)
foreach(format bpftrace folded perf_data perf_script pprof recording)
  add_executable(${format}_fuzzer EXCLUDE_FROM_ALL fuzz/import_fuzzer.c)
  target_compile_definitions(${format}_fuzzer PRIVATE IMPORTER=importer_${format})
  target_link_libraries(${format}_fuzzer PRIVATE engine -fsanitize=fuzzer)
  add_dependencies(fuzzers ${format}_fuzzer)
endforeach()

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

# The object that ebpf_load_test links with its programs.
set(symbol test_library)
set(path ${CMAKE_CURRENT_BINARY_DIR}/ebpf_library.bpf.o)
add_custom_command(
  OUTPUT ${path}
  COMMAND ${BPF_COMPILER} -target bpf -mcpu=v3 -O2 -g -Wall -Wextra -Werror
          -idirafter /usr/include/${CMAKE_LIBRARY_ARCHITECTURE}
          -c ${CMAKE_CURRENT_SOURCE_DIR}/unit/fixtures/ebpf_library.bpf.c -o ${path}
  DEPENDS unit/fixtures/ebpf_library.bpf.c)
configure_file(${CMAKE_SOURCE_DIR}/cmake/embed.S.in ${symbol}.S @ONLY)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/${symbol}.S PROPERTIES OBJECT_DEPENDS ${path})
target_sources(ebpf_load_test PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.S)
