# What the builds of hotline and of the static agents share. TOP is the project's folder.
set(CMAKE_C_STANDARD 17)
add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64 HOTLINE_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Werror -Wshadow -Wmissing-prototypes -Wvla
                    -ffile-prefix-map=${TOP}/=)

string(REGEX REPLACE "^armv.*" arm ARCHITECTURE ${CMAKE_SYSTEM_PROCESSOR})

# The C files below some folders of src/, without BPF programs and other architectures' files.
function(list_sources variable)
  set(others x86_64 aarch64 arm)
  list(REMOVE_ITEM others ${ARCHITECTURE})
  list(JOIN others | others)
  list(TRANSFORM ARGN REPLACE "^.+$" "${TOP}/src/\\0/*.c")
  list(TRANSFORM ARGN REPLACE "/\\./" "/")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARGN})
  list(FILTER sources EXCLUDE REGEX "_(${others})\\.c$|\\.bpf\\.c$")
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

# Links a file into the engine as the bytes `symbol` to `symbol`_end, with a terminator after them.
function(embed_file symbol path)
  set(source ${CMAKE_BINARY_DIR}/embedded/${symbol}.S)
  configure_file(${TOP}/cmake/embed.S.in ${source} @ONLY)
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS ${path})
  target_sources(engine PRIVATE ${source})
endfunction()

# Links text files into the engine as `symbol`: each one's name without its extension and then its
# content, both terminated, up to an empty name.
function(embed_texts symbol pattern)
  file(GLOB paths CONFIGURE_DEPENDS ${pattern})
  foreach(path ${paths})
    get_filename_component(name ${path} NAME_WLE)
    string(APPEND entries "    .asciz \"${name}\"\n    .incbin \"${path}\"\n    .byte 0\n")
  endforeach()
  set(source ${CMAKE_BINARY_DIR}/embedded/${symbol}.S)
  configure_file(${TOP}/cmake/texts.S.in ${source} @ONLY)
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS "${paths}")
  target_sources(engine PRIVATE ${source})
endfunction()

find_program(BPF_COMPILER NAMES clang REQUIRED)
execute_process(COMMAND ${BPF_COMPILER} -print-multiarch OUTPUT_VARIABLE HOST_MULTIARCH
                OUTPUT_STRIP_TRAILING_WHITESPACE)
if(CMAKE_C_BYTE_ORDER STREQUAL BIG_ENDIAN)
  set(BPF_TARGET bpfeb)
else()
  set(BPF_TARGET bpfel)
endif()
# Builds src/`folder`/kernel/`name`.bpf.c, and embeds it as `name`_bpf.
function(embed_bpf folder name)
  set(bpf_source ${TOP}/src/${folder}/kernel/${name}.bpf.c)
  set(bpf_object ${CMAKE_BINARY_DIR}/${name}.bpf.o)
  # BTF comes only with DWARF. Loaders read neither that nor the relocations of BTF.
  if(BPF_STRIPPER)
    set(strip COMMAND ${BPF_STRIPPER} --strip-debug -R .rel.BTF -R .rel.BTF.ext ${bpf_object})
  endif()
  # Only for agents, whose size counts for more than a quarter of a millisecond.
  if(BPF_PACKER)
    set(pack COMMAND ${BPF_PACKER} -19 -q -f ${bpf_object} -o ${bpf_object}.zst
             COMMAND ${CMAKE_COMMAND} -E rename ${bpf_object}.zst ${bpf_object})
  endif()
  add_custom_command(
    OUTPUT ${bpf_object}
    COMMAND ${BPF_COMPILER} -target ${BPF_TARGET} -mcpu=v3 -O2 -g -Wall -Wextra -Werror
            -D__TARGET_ARCH_${ARCHITECTURE} -ffile-prefix-map=${TOP}/=
            -I${TOP}/src -idirafter /usr/include/${HOST_MULTIARCH}
            -MD -MF ${bpf_object}.d -c ${bpf_source} -o ${bpf_object}
    ${strip}
    ${pack}
    DEPENDS ${bpf_source}
    DEPFILE ${bpf_object}.d)
  embed_file(${name}_bpf ${bpf_object})
endfunction()
