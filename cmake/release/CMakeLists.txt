# The programs of a release: the objects of an ordinary build, linked with mbedTLS 3.6 in place of
# the system's. scripts/package configures this with BUILT, that build's folder; MBEDTLS, the
# source; and TLS_SOURCES, our files that include its headers, which are compiled again.
cmake_minimum_required(VERSION 3.20)
include(../version.cmake)
project(hotline_release VERSION ${HOTLINE_VERSION} LANGUAGES C)

get_filename_component(TOP ${CMAKE_SOURCE_DIR}/../.. ABSOLUTE)
add_compile_options(-O2 -ffunction-sections -fdata-sections -fstack-protector-strong
                    -D_FORTIFY_SOURCE=2 -ffile-prefix-map=${MBEDTLS}/=)
add_link_options(-s -Wl,--as-needed,--gc-sections,-z,relro,-z,now)

file(GLOB mbedtls_sources ${MBEDTLS}/library/*.c)
add_library(mbedtls STATIC ${mbedtls_sources})
target_include_directories(mbedtls SYSTEM PUBLIC ${MBEDTLS}/include PRIVATE ${MBEDTLS}/library)

include(../engine.cmake)
# These come before the archives, so the linker never takes the objects that they replace.
add_library(front OBJECT ${TOP}/src/cli/main.c ${TLS_SOURCES})
target_include_directories(front PRIVATE ${TOP}/src)
target_link_libraries(front PUBLIC ${BUILT}/libcommands.a ${BUILT}/libengine.a mbedtls
                      -l:libiberty.a -l:libevent_extra.a -l:libevent_core.a
                      bpf elf sqlite3 zstd z lzma jansson m)

add_executable(hotline)
target_link_libraries(hotline PRIVATE front)

# With glibc, not the agents' musl: it is then the code that was tested and measured, with the same
# allocator. lld, as GNU ld warns of the name look-ups that static_glibc.c makes safe.
add_executable(hotline-static ${TOP}/src/cli/static_glibc.c)
target_link_libraries(hotline-static PRIVATE front)
target_link_options(hotline-static PRIVATE -static -fuse-ld=lld)
