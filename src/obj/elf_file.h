/* An open ELF file of any class and byte order: its headers, and checked reads of the rest.
 *
 * The file belongs to someone else and may be corrupt, or be cut or rewritten while we hold it. So
 * it is read, never mapped, and a read fails once the content has changed. An `elf_file` is
 * immutable, and may be shared between threads. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/vector.h"

#include <elf.h>
#include <stdatomic.h>

struct elf_section {
    const char *name;
    uint32_t type;
    uint32_t link;
    uint32_t info;
    uint64_t flags;
    uint64_t address;
    uint64_t offset;
    uint64_t size; /* as stored, so before any decompression */
    uint64_t entry_size;
};

struct elf_segment {
    uint32_t type;
    uint32_t flags;
    uint64_t offset;
    uint64_t address;
    uint64_t file_size;
    uint64_t memory_size;
    uint64_t alignment;
};

enum {
    ELF_BUILD_ID_LIMIT = 64
};

struct elf_file {
    atomic_uint references;
    int fd;
    uint64_t size;
    uint64_t modified_ns;
    bool is_64_bit;
    bool big_endian;
    uint16_t machine;
    uint64_t entry;
    VECTOR(struct elf_section) sections; /* by index; empty when the file has no section table */
    VECTOR(struct elf_segment) segments;
    uint8_t build_id[ELF_BUILD_ID_LIMIT];
    size_t build_id_size;     /* 0 when there is none */
    uint64_t build_id_offset; /* in the file */
    struct arena names;
};

/* Takes `fd`, also on failure. */
struct error *elf_file_open(int fd, struct elf_file **file) MUST_CHECK;
/* For an image with no file of its own, such as the vDSO. */
struct error *elf_file_from_memory(const void *image, size_t size,
                                   struct elf_file **file) MUST_CHECK;
struct elf_file *elf_file_retain(struct elf_file *file);
void elf_file_release(struct elf_file *file);

/* Whether the file was written to since it was opened. */
bool elf_file_has_changed(const struct elf_file *file);
/* Reads exactly `size` bytes. */
bool elf_file_read(const struct elf_file *file, uint64_t offset, void *data, size_t size);
/* Replaces `content` with `size` bytes, which are checked to exist before memory is taken. */
bool elf_file_load(const struct elf_file *file, uint64_t offset, uint64_t size,
                   struct buffer *content);

/* NULL when it is missing or has no bytes in this file. */
const struct elf_section *elf_file_section(const struct elf_file *file, const char *name);
/* The first segment of that type, or NULL. */
const struct elf_segment *elf_file_segment(const struct elf_file *file, uint32_t type);

/* False for a debug file, which has the build id but has lost the code and its offsets. */
bool elf_file_has_code(const struct elf_file *file);

/* Where the function starts that a symbol or a pointer stands for: without Arm's Thumb bit. */
static inline uint64_t elf_file_code_address(const struct elf_file *file, uint64_t pointer)
{
    return file->machine == EM_ARM ? pointer & ~UINT64_C(1) : pointer;
}

/* Convert between file offsets and the addresses that symbols and DWARF use. */
bool elf_file_address_of(const struct elf_file *file, uint64_t offset, uint64_t *address);
bool elf_file_offset_of(const struct elf_file *file, uint64_t address, uint64_t *offset);

/* GNU ld leaves symbol names out of the build id, so builds that differ only in those share one.
 * This tells them apart. */
uint32_t elf_file_names_hash(const struct elf_file *file);

/* The build id in hex. Without one, "loaded-" and a hash of the sections that are loaded, which
 * stripping leaves alone. The caller frees it. */
char *elf_file_identity(const struct elf_file *file);
/* "content-" and a hash of it all: the identity of a file with no sections, and in older recordings
 * that of any without a build id. */
char *elf_file_content_identity(const struct elf_file *file);
