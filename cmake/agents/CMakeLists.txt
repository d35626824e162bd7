# One static agent, against musl. scripts/build-agents configures this for each architecture.
cmake_minimum_required(VERSION 3.20)
include(../version.cmake)
project(hotline_agent VERSION ${HOTLINE_VERSION} LANGUAGES C ASM)

get_filename_component(TOP ${CMAKE_SOURCE_DIR}/../.. ABSOLUTE)
add_compile_definitions(_GNU_SOURCE)
# musl gives a thread the stack that the program's header asks for.
add_link_options(-static -Wl,--gc-sections -Wl,-z,stack-size=8388608)
# zig takes a minute to build musl for each level of optimisation. The tests' programs use this one.
add_link_options(-O2 -g)
find_program(BPF_STRIPPER llvm-strip REQUIRED)
find_program(BPF_PACKER zstd REQUIRED)
include(${LIBRARIES}/libraries.cmake)
include(../engine.cmake)

list_sources(sources base arch net obj profile sys unwind symbol process runtime sample wire capture agent)
list(FILTER sources EXCLUDE REGEX
     "/profile/(database|page_store|recording_[a-z]+)\\.c$")
list(FILTER sources EXCLUDE REGEX "/agent/tracing\\.c$")
add_library(engine STATIC ${sources})
target_include_directories(engine PUBLIC ${TOP}/src)
target_link_libraries(engine PUBLIC agent_libraries)
embed_bpf(sample sampler)
embed_bpf(sample python)
# The programs that the tracer compiles are 64-bit and little-endian.
if(CMAKE_SIZEOF_VOID_P EQUAL 8 AND CMAKE_C_BYTE_ORDER STREQUAL LITTLE_ENDIAN)
  include(tracer.cmake)
else()
  target_sources(engine PRIVATE without_tracer.c)
endif()

file(GLOB commands CONFIGURE_DEPENDS ${TOP}/src/cli/agent*.c)
add_executable(hotline-agent ${commands} ${TOP}/src/cli/command.c ${TOP}/src/cli/console.c
                             ${TOP}/src/format/json_values.c)
target_link_libraries(hotline-agent PRIVATE engine)

# Programs that tests run on each architecture.
file(GLOB checks CONFIGURE_DEPENDS ${TOP}/tests/cross/*.c)
foreach(source ${checks})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE engine)
endforeach()
