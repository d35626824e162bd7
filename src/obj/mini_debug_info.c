#include "obj/mini_debug_info.h"

#include "base/file.h"

#include <lzma.h>

static const size_t PACKED_LIMIT = 8 * MIB;
static const size_t UNPACKED_LIMIT = 32 * MIB;
/* What `xz -9` asks for. Only as much of it is touched as is unpacked. */
static const size_t DECODER_LIMIT = 66 * MIB;

static bool unpack(const struct buffer *packed, int fd)
{
    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret status = lzma_stream_decoder(&stream, DECODER_LIMIT, 0);
    uint8_t piece[16 * KIB];

    stream.next_in = packed->data;
    stream.avail_in = packed->size;
    while (status == LZMA_OK && stream.total_out <= UNPACKED_LIMIT) {
        stream.next_out = piece;
        stream.avail_out = sizeof(piece);
        status = lzma_code(&stream, LZMA_FINISH);
        if (!fd_write_all(fd, piece, sizeof(piece) - stream.avail_out))
            status = LZMA_MEM_ERROR;
    }
    lzma_end(&stream);
    return status == LZMA_STREAM_END;
}

struct elf_file *mini_debug_info_open(const struct elf_file *file)
{
    SCOPED_BUFFER(packed);
    const struct elf_section *section = elf_file_section(file, ".gnu_debugdata");
    struct elf_file *symbols;

    if (!section || section->size > PACKED_LIMIT ||
        !elf_file_load(file, section->offset, section->size, &packed))
        return NULL;

    SCOPED_FD fd = open_memory_file("symbols");

    if (fd < 0 || !unpack(&packed, fd) || failed(elf_file_open(fd_take(&fd), &symbols)))
        return NULL;
    return symbols;
}
