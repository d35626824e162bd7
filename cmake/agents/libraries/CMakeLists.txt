# The agent's libraries, built small from the sources that scripts/build-agents unpacks. Their own
# build systems cannot cross-compile with zig, or take minutes to find out what is stated here.
cmake_minimum_required(VERSION 3.20)
project(agent_libraries LANGUAGES C)

add_compile_definitions(_GNU_SOURCE)
add_library(agent_libraries INTERFACE)
set(generated ${CMAKE_BINARY_DIR}/libraries)

# SOURCES are patterns, and they and the folders of headers are relative to the package.
function(add_source_library name package)
  cmake_parse_arguments(arg "" "" "SOURCES;PUBLIC;PRIVATE;DEFINES" ${ARGN})
  foreach(list arg_SOURCES arg_PUBLIC arg_PRIVATE)
    list(TRANSFORM ${list} PREPEND ${LIBRARY_SOURCES}/${package}/)
  endforeach()
  file(GLOB sources ${arg_SOURCES})
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} SYSTEM PUBLIC ${arg_PUBLIC})
  target_include_directories(${name} PRIVATE ${arg_PRIVATE})
  target_compile_definitions(${name} PRIVATE ${arg_DEFINES})
  target_compile_options(${name} PRIVATE -w)
  target_link_libraries(agent_libraries INTERFACE ${name})
endfunction()

# Headers that programs include by a folder's name, which the package has only once installed.
function(publish_headers folder)
  list(TRANSFORM ARGN PREPEND ${LIBRARY_SOURCES}/)
  file(GLOB headers ${ARGN})
  file(COPY ${headers} DESTINATION ${generated}/include/${folder})
endfunction()
include_directories(SYSTEM ${generated}/include ${generated}/include/libiberty)

# Only the fast strategies: the agent never uses a level above 5.
add_source_library(zstd libzstd
  SOURCES lib/common/*.c lib/compress/*.c lib/decompress/*.c PUBLIC lib
  DEFINES ZSTD_DISABLE_ASM DYNAMIC_BMI2=0 ZSTD_TRACE=0 ZSTD_EXCLUDE_BTLAZY2_BLOCK_COMPRESSOR
          ZSTD_EXCLUDE_BTOPT_BLOCK_COMPRESSOR ZSTD_EXCLUDE_BTULTRA_BLOCK_COMPRESSOR
          ZSTD_EXCLUDE_LAZY2_BLOCK_COMPRESSOR ZSTD_EXCLUDE_LAZY_BLOCK_COMPRESSOR)

add_source_library(zlib zlib SOURCES *.c PUBLIC . DEFINES HAVE_UNISTD_H)

set(lzma_folders common check lz lzma rangecoder simple delta)
list(TRANSFORM lzma_folders PREPEND src/liblzma/)
add_source_library(lzma xz-utils
  SOURCES src/liblzma/common/block_decoder.c src/liblzma/common/block_header_decoder.c
          src/liblzma/common/block_util.c src/liblzma/common/common.c
          src/liblzma/common/filter_common.c src/liblzma/common/filter_*decoder.c
          src/liblzma/common/index_hash.c src/liblzma/common/stream_decoder.c
          src/liblzma/common/stream_flags_common.c src/liblzma/common/stream_flags_decoder.c
          src/liblzma/common/vli_*.c src/liblzma/check/check.c src/liblzma/check/crc*_small.c
          src/liblzma/check/sha256.c src/liblzma/lz/lz_decoder.c src/liblzma/lzma/*_decoder.c
  PUBLIC src/liblzma/api PRIVATE src/common ${lzma_folders}
  DEFINES HAVE_STDBOOL_H HAVE_STDINT_H HAVE_INTTYPES_H HAVE_SMALL HAVE_FUNC_ATTRIBUTE_CONSTRUCTOR
          HAVE_DECODERS HAVE_DECODER_LZMA1 HAVE_DECODER_LZMA2 HAVE_CHECK_CRC32 HAVE_CHECK_CRC64
          HAVE_CHECK_SHA256 $<$<STREQUAL:${CMAKE_C_BYTE_ORDER},BIG_ENDIAN>:WORDS_BIGENDIAN>)

file(CONFIGURE OUTPUT ${generated}/elfutils/config.h CONTENT [[
#define HAVE_DECL_MEMPCPY 1
#define HAVE_DECL_MEMRCHR 1
#define HAVE_DECL_REALLOCARRAY 1
#define HAVE_ERR_H 1
#define HAVE_VISIBILITY 1
#include <eu-config.h>
]])
add_source_library(elf elfutils SOURCES libelf/*.c lib/eu-search.c PRIVATE libelf lib
                   DEFINES HAVE_CONFIG_H)
target_include_directories(elf PRIVATE ${generated}/elfutils)
target_link_libraries(elf PRIVATE zlib)
publish_headers(. elfutils/libelf/libelf.h elfutils/libelf/gelf.h elfutils/libdw/dwarf.h)

add_source_library(bpf libbpf SOURCES src/*.c PRIVATE include include/uapi)
target_link_libraries(bpf PRIVATE elf zlib)
publish_headers(bpf libbpf/src/*.h)

add_source_library(iberty libiberty
  SOURCES libiberty/cp-demangle.c libiberty/cp-demint.c libiberty/rust-demangle.c
          libiberty/safe-ctype.c
  PRIVATE include
  DEFINES HAVE_STDLIB_H HAVE_STRING_H HAVE_ALLOCA_H HAVE_LIMITS_H)
publish_headers(libiberty libiberty/include/demangle.h libiberty/include/libiberty.h
                libiberty/include/ansidecl.h)
add_compile_definitions(HAVE_DECL_BASENAME=1)

set(json_inline inline)
foreach(feature long_long localeconv atomic_builtins sync_builtins)
  set(json_have_${feature} 1)
endforeach()
configure_file(${LIBRARY_SOURCES}/jansson/src/jansson_config.h.in
               ${generated}/include/jansson_config.h @ONLY)
file(CONFIGURE OUTPUT ${generated}/include/jansson_private_config.h CONTENT "")
publish_headers(. jansson/src/jansson.h)
add_source_library(jansson jansson SOURCES src/*.c
  DEFINES HAVE_STDINT_H HAVE_UNISTD_H HAVE_FCNTL_H HAVE_SYS_STAT_H HAVE_SYS_TYPES_H HAVE_SCHED_H
          HAVE_OPEN HAVE_READ HAVE_CLOSE HAVE_SCHED_YIELD HAVE_ATOMIC_BUILTINS USE_URANDOM)

add_source_library(mbedtls mbedtls SOURCES library/*.c PUBLIC include PRIVATE library)
file(COPY mbedtls_config.h DESTINATION ${generated})
target_compile_definitions(mbedtls PUBLIC MBEDTLS_USER_CONFIG_FILE="${generated}/mbedtls_config.h")

target_include_directories(agent_libraries
                           INTERFACE ${generated}/include ${generated}/include/libiberty)
target_compile_definitions(agent_libraries INTERFACE HAVE_DECL_BASENAME=1)
get_target_property(libraries agent_libraries INTERFACE_LINK_LIBRARIES)
export(TARGETS agent_libraries ${libraries} FILE libraries.cmake)
