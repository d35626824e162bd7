# Adds the tracer to an agent's engine.
list_sources(compiler_sources lang ebpf compile probe)
list_sources(runner_sources trace)
set_property(SOURCE ${compiler_sources} ${runner_sources}
             PROPERTY COMPILE_OPTIONS -include ${CMAKE_SOURCE_DIR}/glibc_names.h)
# These run once for a script, so size counts for more than speed. zig itself takes -Oz for -Os.
set_property(SOURCE ${compiler_sources} APPEND PROPERTY COMPILE_OPTIONS -Xclang -Oz)
target_sources(engine PRIVATE ${compiler_sources} ${runner_sources} ${TOP}/src/agent/tracing.c
                              glibc_names.c)
include(../syscall_names.cmake)
embed_bpf(trace stacks)
embed_texts(trace_tools ${TOP}/tools/*.bt)

set(names ${CMAKE_BINARY_DIR}/generated/glibc_tables.c)
add_custom_command(
  OUTPUT ${names}
  COMMAND ${BPF_COMPILER} -D_GNU_SOURCE ${CMAKE_SOURCE_DIR}/list_glibc_names.c -o list_glibc_names
  COMMAND ./list_glibc_names > ${names}
  DEPENDS list_glibc_names.c)
set_property(SOURCE ${names} PROPERTY INCLUDE_DIRECTORIES ${CMAKE_SOURCE_DIR})
target_sources(engine PRIVATE ${names})
