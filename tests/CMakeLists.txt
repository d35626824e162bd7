# Each fuzz/NAME_fuzzer.c is a libFuzzer target, but import_fuzzer.c is one for each format.
# scripts/fuzz builds them, and reads their names from fuzzers.txt.
function(add_fuzzer name source)
  add_executable(${name}_fuzzer EXCLUDE_FROM_ALL ${source})
  target_link_libraries(${name}_fuzzer PRIVATE engine -fsanitize=fuzzer)
  file(APPEND ${CMAKE_CURRENT_BINARY_DIR}/fuzzers.txt "${name}\n")
endfunction()

file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/fuzzers.txt "")
file(GLOB fuzzers CONFIGURE_DEPENDS fuzz/*_fuzzer.c)
list(FILTER fuzzers EXCLUDE REGEX "/import_fuzzer\\.c$")
foreach(source ${fuzzers})
  string(REGEX REPLACE "^.*/(.*)_fuzzer\\.c$" "\\1" name ${source})
  add_fuzzer(${name} ${source})
endforeach()
foreach(format bpftrace folded perf_data perf_script pprof recording stream)
  add_fuzzer(${format} fuzz/import_fuzzer.c)
  target_compile_definitions(${format}_fuzzer PRIVATE IMPORTER=importer_${format})
endforeach()

target_sources(messages_fuzzer PRIVATE ${CMAKE_SOURCE_DIR}/src/cli/trace_bundle.c)

set(kernel_btf ${CMAKE_CURRENT_BINARY_DIR}/kernel.bpf.o)
add_custom_command(
  OUTPUT ${kernel_btf}
  COMMAND ${BPF_COMPILER} -target bpf -O2 -g -c ${CMAKE_CURRENT_SOURCE_DIR}/fuzz/programs/kernel.bpf.c
          -o ${kernel_btf}
  DEPENDS fuzz/programs/kernel.bpf.c unit/fixtures/types_sample.h)
add_custom_target(kernel_btf DEPENDS ${kernel_btf})
add_dependencies(compile_fuzzer kernel_btf)
target_compile_definitions(compile_fuzzer PRIVATE KERNEL_BTF="${kernel_btf}")

add_executable(simulated_agent tools/simulated_agent.c)
target_link_libraries(simulated_agent PRIVATE engine)
add_executable(simulated_fleet tools/simulated_fleet.c tools/made_up_programs.c)
target_link_libraries(simulated_fleet PRIVATE engine)
add_executable(ask_store tools/ask_store.c)
target_link_libraries(ask_store PRIVATE engine)
add_executable(planted_race EXCLUDE_FROM_ALL tools/planted_race.c)
target_link_libraries(planted_race PRIVATE Threads::Threads)
add_executable(name_check cross/name_check.c)
target_link_libraries(name_check PRIVATE engine)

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
