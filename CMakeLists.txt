cmake_minimum_required(VERSION 3.20)
project(hotline VERSION 0.1.0 LANGUAGES C ASM)

option(HOTLINE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64 HOTLINE_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Werror -Wshadow -Wmissing-prototypes -Wvla
                    -ffile-prefix-map=${CMAKE_SOURCE_DIR}/=)
add_link_options(-Wl,--as-needed)
if(HOTLINE_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET
                  libbpf libelf sqlite3 libzstd zlib liblzma jansson)
find_library(IBERTY_LIBRARY iberty REQUIRED)

file(GLOB_RECURSE engine_sources CONFIGURE_DEPENDS src/*.c)
list(FILTER engine_sources EXCLUDE REGEX "/src/cli/|\\.bpf\\.c$")
add_library(engine STATIC ${engine_sources})
target_include_directories(engine PUBLIC src)
target_link_libraries(engine PUBLIC PkgConfig::LIBRARIES ${IBERTY_LIBRARY} Threads::Threads m)
include(cmake/syscall_names.cmake)

# Links a file into the engine as the bytes `symbol` to `symbol`_end, with a terminator after them.
function(embed_file symbol path)
  set(source ${CMAKE_BINARY_DIR}/embedded/${symbol}.S)
  configure_file(cmake/embed.S.in ${source} @ONLY)
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS ${path})
  target_sources(engine PRIVATE ${source})
endfunction()

find_program(BPF_COMPILER NAMES clang REQUIRED)
# Builds src/`folder`/kernel/`name`.bpf.c, and embeds it as `name`_bpf.
function(embed_bpf folder name)
  set(bpf_source ${CMAKE_SOURCE_DIR}/src/${folder}/kernel/${name}.bpf.c)
  set(bpf_object ${CMAKE_BINARY_DIR}/${name}.bpf.o)
  add_custom_command(
    OUTPUT ${bpf_object}
    COMMAND ${BPF_COMPILER} -target bpf -mcpu=v3 -O2 -g -Wall -Wextra -Werror
            -D__TARGET_ARCH_${CMAKE_SYSTEM_PROCESSOR} -ffile-prefix-map=${CMAKE_SOURCE_DIR}/=
            -I${CMAKE_SOURCE_DIR}/src -idirafter /usr/include/${CMAKE_LIBRARY_ARCHITECTURE}
            -MD -MF ${bpf_object}.d -c ${bpf_source} -o ${bpf_object}
    DEPENDS ${bpf_source}
    DEPFILE ${bpf_object}.d)
  embed_file(${name}_bpf ${bpf_object})
endfunction()

embed_bpf(sample sampler)
embed_bpf(trace stacks)

# Embeds a file of src/format, and gives its digest for the HTML page's Content-Security-Policy.
function(embed_page_part symbol name)
  set(path ${CMAKE_SOURCE_DIR}/src/format/${name})
  embed_file(${symbol} ${path})
  file(SHA256 ${path} digest)
  string(TOUPPER ${symbol}_SHA256 macro)
  set_property(SOURCE src/format/html_page.c APPEND PROPERTY
               COMPILE_DEFINITIONS ${macro}="${digest}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
endfunction()

embed_page_part(flame_script flame.js)
embed_page_part(flame_style flame.css)
embed_page_part(page_script html_page.js)
embed_page_part(page_style html_page.css)

# The scripts of tools/, as src/trace/tools.c reads them.
file(GLOB tool_scripts CONFIGURE_DEPENDS tools/*.bt)
foreach(path ${tool_scripts})
  get_filename_component(name ${path} NAME_WLE)
  string(APPEND tool_entries "    .asciz \"${name}\"\n    .incbin \"${path}\"\n    .byte 0\n")
endforeach()
set(tools_source ${CMAKE_BINARY_DIR}/embedded/trace_tools.S)
configure_file(cmake/tools.S.in ${tools_source} @ONLY)
set_source_files_properties(${tools_source} PROPERTIES OBJECT_DEPENDS "${tool_scripts}")
target_sources(engine PRIVATE ${tools_source})

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.c)
list(FILTER cli_sources EXCLUDE REGEX "/main\\.c$")
add_library(commands STATIC ${cli_sources})
target_link_libraries(commands PUBLIC engine)
add_executable(hotline src/cli/main.c)
target_link_libraries(hotline PRIVATE commands)

add_subdirectory(tests)

# Workloads for `hotline top`, built as distributions build, except that every call stays a call.
foreach(name observatory cave)
  add_executable(${name} demo/${name}.c)
  target_compile_options(${name} PRIVATE -O2 -g -fomit-frame-pointer -fno-optimize-sibling-calls)
  target_link_libraries(${name} PRIVATE Threads::Threads)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/demo)
endforeach()
