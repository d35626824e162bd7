cmake_minimum_required(VERSION 3.20)
include(cmake/version.cmake)
project(hotline VERSION ${HOTLINE_VERSION} LANGUAGES C ASM)

option(HOTLINE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(HOTLINE_SANITIZE_THREADS "Build with ThreadSanitizer" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

set(TOP ${CMAKE_SOURCE_DIR})
include(cmake/engine.cmake)
add_compile_options(-ffunction-sections -fdata-sections)
add_link_options(-Wl,--as-needed -Wl,--gc-sections)
if(HOTLINE_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
elseif(HOTLINE_SANITIZE_THREADS)
  add_compile_options(-fsanitize=thread -O1 -g1)
  add_link_options(-fsanitize=thread)
  # GCC warns that the sanitizer ignores fences. This one is against BPF programs, not threads.
  set_source_files_properties(src/trace/storage_access.c PROPERTIES
                              COMPILE_OPTIONS $<$<C_COMPILER_ID:GNU>:-Wno-tsan>)
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET
                  libbpf libelf sqlite3 libzstd zlib liblzma jansson)
# Linked statically, as each shared library adds to the start of every command.
foreach(name iberty event_extra event_core mbedtls mbedx509 mbedcrypto)
  find_library(${name}_ARCHIVE lib${name}.a REQUIRED)
  list(APPEND archives ${${name}_ARCHIVE})
endforeach()

list_sources(engine_sources .)
list(FILTER engine_sources EXCLUDE REGEX "/cli/[^/]+$")
add_library(engine STATIC ${engine_sources})
target_include_directories(engine PUBLIC src)
target_link_libraries(engine PUBLIC PkgConfig::LIBRARIES ${archives} Threads::Threads m)
include(cmake/syscall_names.cmake)

embed_bpf(sample sampler)
embed_bpf(sample python)
embed_bpf(trace stacks)

embed_file(page_script ${CMAKE_SOURCE_DIR}/src/format/html_page.js)
embed_file(page_style ${CMAKE_SOURCE_DIR}/src/format/html_page.css)

include(cmake/web.cmake)

embed_texts(trace_tools tools/*.bt)
embed_texts(api_schemas src/api/schemas/*.json)
foreach(shell bash zsh fish)
  embed_file(completion_${shell} ${CMAKE_SOURCE_DIR}/src/cli/shells/completion.${shell})
endforeach()

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.c)
list(FILTER cli_sources EXCLUDE REGEX "/(main|agent_main|static_glibc)\\.c$")
add_library(commands STATIC ${cli_sources})
target_link_libraries(commands PUBLIC engine)
set_property(SOURCE src/cli/manual.c
             PROPERTY COMPILE_DEFINITIONS HOTLINE_VERSION_DATE="${HOTLINE_VERSION_DATE}")
add_executable(hotline src/cli/main.c)
target_link_libraries(hotline PRIVATE commands)
add_executable(hotline-agent src/cli/agent_main.c)
if(HOTLINE_SANITIZE OR HOTLINE_SANITIZE_THREADS)
  target_link_libraries(hotline-agent PRIVATE commands)
else()
  # Static, so that it can be copied to any machine of this kind. `make agents` builds smaller ones.
  # lld, as GNU ld warns of the name look-ups that static_glibc.c makes safe.
  target_sources(hotline-agent PRIVATE src/cli/static_glibc.c)
  target_include_directories(hotline-agent PRIVATE src)
  target_link_options(hotline-agent PRIVATE -static -s -fuse-ld=lld)
  target_link_libraries(hotline-agent PRIVATE $<TARGET_FILE:commands> $<TARGET_FILE:engine>
                        ${archives} bpf elf zstd z lzma jansson m)
  add_dependencies(hotline-agent commands)
endif()

add_subdirectory(tests)

# Workloads for `hotline top`, built as distributions build, except that every call stays a call.
foreach(name observatory cave)
  add_executable(${name} demo/${name}.c)
  target_compile_options(${name} PRIVATE -O2 -g -fomit-frame-pointer -fno-optimize-sibling-calls)
  target_link_libraries(${name} PRIVATE Threads::Threads)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/demo)
endforeach()
