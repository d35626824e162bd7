#include "obj/elf_file.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/reader.h"

#include <errno.h>
#include <gelf.h>
#include <inttypes.h>
#include <sys/stat.h>

static const size_t HEADER_COUNT_LIMIT = 65535;
static const size_t SECTION_NAMES_LIMIT = 4 * MIB;
static const size_t NOTES_LIMIT = 64 * KIB;
static const size_t HASH_STEP = 64 * KIB;
/* A larger file is hashed in evenly spread pieces that add up to about this. */
static const size_t HASHED_LIMIT = 32 * MIB;

static void read_segments(struct elf_file *file, Elf *elf)
{
    size_t count = 0;
    GElf_Phdr header;

    if (elf_getphdrnum(elf, &count) != 0 || count > HEADER_COUNT_LIMIT)
        return;
    for (size_t i = 0; i < count && gelf_getphdr(elf, (int)i, &header); i++)
        VECTOR_PUSH(&file->segments, (struct elf_segment){
                                         .type = header.p_type,
                                         .flags = header.p_flags,
                                         .offset = header.p_offset,
                                         .address = header.p_vaddr,
                                         .file_size = header.p_filesz,
                                         .memory_size = header.p_memsz,
                                         .alignment = header.p_align,
                                     });
}

static void read_sections(struct elf_file *file, Elf *elf)
{
    SCOPED_BUFFER(table);
    size_t count = 0;
    size_t names_index;
    GElf_Shdr header;

    if (elf_getshdrnum(elf, &count) != 0 || elf_getshdrstrndx(elf, &names_index) != 0 ||
        !gelf_getshdr(elf_getscn(elf, names_index), &header) ||
        header.sh_size > SECTION_NAMES_LIMIT ||
        !elf_file_load(file, header.sh_offset, header.sh_size, &table))
        return;

    const char *names = arena_strndup(&file->names, buffer_string(&table), table.size);

    for (size_t i = 0; i < count && gelf_getshdr(elf_getscn(elf, i), &header); i++)
        VECTOR_PUSH(&file->sections,
                    (struct elf_section){
                        .name = header.sh_name < table.size ? names + header.sh_name : "",
                        .type = header.sh_type,
                        .link = header.sh_link,
                        .info = header.sh_info,
                        .flags = header.sh_flags,
                        .address = header.sh_addr,
                        .offset = header.sh_offset,
                        .size = header.sh_size,
                        .entry_size = header.sh_entsize,
                    });
}

static void find_build_id_in(struct elf_file *file, uint64_t offset, uint64_t size)
{
    SCOPED_BUFFER(notes);

    if (file->build_id_size || size > NOTES_LIMIT || !elf_file_load(file, offset, size, &notes))
        return;

    struct reader reader = reader_of(notes.data, notes.size, file->big_endian);

    while (reader_left(&reader)) {
        uint64_t name_size = reader_u32(&reader);
        uint64_t id_size = reader_u32(&reader);
        uint32_t type = reader_u32(&reader);
        const uint8_t *name = reader_bytes(&reader, (name_size + 3) / 4 * 4);
        const uint8_t *id = reader_bytes(&reader, id_size);

        if (name && id && type == NT_GNU_BUILD_ID && name_size == 4 &&
            memcmp(name, "GNU", 4) == 0 && id_size <= ELF_BUILD_ID_LIMIT) {
            memcpy(file->build_id, id, id_size);
            file->build_id_size = id_size;
            file->build_id_offset = offset + (uint64_t)(id - notes.data);
            return;
        }
        reader_bytes(&reader, -id_size % 4);
    }
}

static void find_build_id(struct elf_file *file)
{
    /* Sections first: in a debug file, the segments' offsets describe the original. */
    VECTOR_EACH (section, &file->sections)
        if (section->type == SHT_NOTE)
            find_build_id_in(file, section->offset, section->size);
    VECTOR_EACH (segment, &file->segments)
        if (segment->type == PT_NOTE)
            find_build_id_in(file, segment->offset, segment->file_size);
}

/* A zero count with a table present means that the count is stored elsewhere, and can be in the
 * millions. libelf would allocate for each. No linked program has so many. */
static bool has_too_many_sections(const struct elf_file *file)
{
    uint8_t header[sizeof(Elf64_Ehdr)];

    if (!elf_file_read(file, 0, header, sizeof(header)) || memcmp(header, ELFMAG, SELFMAG) != 0)
        return false;

    bool is_64_bit = header[EI_CLASS] == ELFCLASS64;
    struct reader reader = reader_of(header, sizeof(header), header[EI_DATA] == ELFDATA2MSB);

    reader_seek(&reader, is_64_bit ? offsetof(Elf64_Ehdr, e_shoff) : offsetof(Elf32_Ehdr, e_shoff));

    uint64_t table_offset = reader_uint(&reader, is_64_bit ? 8 : 4);

    reader_seek(&reader, is_64_bit ? offsetof(Elf64_Ehdr, e_shnum) : offsetof(Elf32_Ehdr, e_shnum));
    return table_offset != 0 && reader_u16(&reader) == 0;
}

static struct error *read_headers(struct elf_file *file)
{
    struct stat status;
    GElf_Ehdr header;

    if (fstat(file->fd, &status) != 0)
        return error_system(errno, "cannot read it");
    file->size = (uint64_t)status.st_size;
    file->modified_ns = timespec_to_ns(status.st_mtim);
    if (has_too_many_sections(file))
        return error_new("it has more than %zu sections", HEADER_COUNT_LIMIT);

    elf_version(EV_CURRENT);

    Elf *elf = elf_begin(file->fd, ELF_C_READ, NULL);

    if (!elf || elf_kind(elf) != ELF_K_ELF || !gelf_getehdr(elf, &header)) {
        elf_end(elf);
        return error_new("it is not a valid ELF file");
    }
    file->is_64_bit = header.e_ident[EI_CLASS] == ELFCLASS64;
    file->big_endian = header.e_ident[EI_DATA] == ELFDATA2MSB;
    file->machine = header.e_machine;
    file->entry = header.e_entry;
    read_segments(file, elf);
    read_sections(file, elf);
    elf_end(elf);
    find_build_id(file);
    return NULL;
}

struct error *elf_file_open(int fd, struct elf_file **file)
{
    struct elf_file *opened = xcalloc(1, sizeof(*opened));

    opened->references = 1;
    opened->fd = fd;

    struct error *error = read_headers(opened);

    if (error)
        elf_file_release(TAKE(opened));
    *file = opened;
    return error;
}

struct error *elf_file_from_memory(const void *image, size_t size, struct elf_file **file)
{
    SCOPED_FD fd = open_memory_file("elf");

    if (fd < 0 || !fd_write_all(fd, image, size))
        return error_system(errno, "cannot hold an ELF image in memory");
    return elf_file_open(fd_take(&fd), file);
}

struct elf_file *elf_file_retain(struct elf_file *file)
{
    if (file)
        file->references++;
    return file;
}

void elf_file_release(struct elf_file *file)
{
    if (!file || --file->references > 0)
        return;
    fd_close(&file->fd);
    VECTOR_FREE(&file->sections);
    VECTOR_FREE(&file->segments);
    arena_deinit(&file->names);
    free(file);
}

static bool build_id_is_in_place(const struct elf_file *file)
{
    uint8_t id[ELF_BUILD_ID_LIMIT];

    return file->build_id_size &&
           fd_read_at(file->fd, id, file->build_id_size, file->build_id_offset) ==
               file->build_id_size &&
           memcmp(id, file->build_id, file->build_id_size) == 0;
}

bool elf_file_has_changed(const struct elf_file *file)
{
    struct stat status;

    if (fstat(file->fd, &status) != 0 || (uint64_t)status.st_size != file->size)
        return true;
    /* A mere `touch` must not cost a running program its names. */
    return timespec_to_ns(status.st_mtim) != file->modified_ns && !build_id_is_in_place(file);
}

bool elf_file_read(const struct elf_file *file, uint64_t offset, void *data, size_t size)
{
    return fd_read_at(file->fd, data, size, offset) == size && !elf_file_has_changed(file);
}

bool elf_file_load(const struct elf_file *file, uint64_t offset, uint64_t size,
                   struct buffer *content)
{
    content->size = 0;
    if (offset > file->size || size > file->size - offset || size > SIZE_MAX / 2 ||
        !elf_file_read(file, offset, buffer_reserve(content, size), size))
        return false;
    content->size = size;
    return true;
}

const struct elf_section *elf_file_section(const struct elf_file *file, const char *name)
{
    VECTOR_EACH (section, &file->sections)
        if (section->type != SHT_NOBITS && section->size && strcmp(section->name, name) == 0)
            return section;
    return NULL;
}

const struct elf_segment *elf_file_segment(const struct elf_file *file, uint32_t type)
{
    VECTOR_EACH (segment, &file->segments)
        if (segment->type == type)
            return segment;
    return NULL;
}

bool elf_file_has_code(const struct elf_file *file)
{
    VECTOR_EACH (segment, &file->segments)
        if (segment->type == PT_LOAD && (segment->flags & PF_X) &&
            segment->file_size < segment->memory_size)
            return false;
    return true;
}

bool elf_file_address_of(const struct elf_file *file, uint64_t offset, uint64_t *address)
{
    VECTOR_EACH (segment, &file->segments) {
        if (segment->type == PT_LOAD && offset - segment->offset < segment->file_size) {
            *address = offset - segment->offset + segment->address;
            return true;
        }
    }
    return false;
}

bool elf_file_offset_of(const struct elf_file *file, uint64_t address, uint64_t *offset)
{
    VECTOR_EACH (segment, &file->segments) {
        if (segment->type == PT_LOAD && address - segment->address < segment->file_size) {
            *offset = address - segment->address + segment->offset;
            return true;
        }
    }
    return false;
}

uint32_t elf_file_names_hash(const struct elf_file *file)
{
    const struct elf_section *names = elf_file_section(file, ".strtab");
    SCOPED_BUFFER(bytes);

    if (!names)
        return 0;
    elf_file_load(file, names->offset, names->size < HASH_STEP ? names->size : HASH_STEP, &bytes);
    return (uint32_t)hash_bytes(bytes.data, bytes.size, names->size);
}

static uint64_t hash_part(const struct elf_file *file, uint64_t start, uint64_t size, uint64_t hash)
{
    SCOPED_FREE uint8_t *piece = xmalloc(HASH_STEP);
    uint64_t stride = (file->size / HASHED_LIMIT + 1) * HASH_STEP;

    for (uint64_t done = 0; done < size; done += stride) {
        size_t wanted = size - done < HASH_STEP ? (size_t)(size - done) : HASH_STEP;

        hash = hash_bytes(piece, fd_read_at(file->fd, piece, wanted, start + done), hash);
    }
    return hash;
}

char *elf_file_content_identity(const struct elf_file *file)
{
    return xasprintf("content-%016" PRIx64, hash_part(file, 0, file->size, file->size));
}

/* Sections rather than segments, as `strip` rewrites the headers and the padding. */
static char *loaded_identity(const struct elf_file *file)
{
    uint64_t hash = 0, total = 0;

    VECTOR_EACH (section, &file->sections) {
        if (!(section->flags & SHF_ALLOC) || section->type == SHT_NOBITS || !section->size)
            continue;
        if (section->size > file->size - total)
            return NULL;
        total += section->size;
        hash = hash_combine(hash_combine(hash, section->address), section->offset);
        /* Symbols hold the numbers of sections, which `strip` may change. */
        if (section->type != SHT_DYNSYM)
            hash = hash_part(file, section->offset, section->size, hash);
    }
    return total ? xasprintf("loaded-%016" PRIx64, hash) : NULL;
}

char *elf_file_identity(const struct elf_file *file)
{
    SCOPED_BUFFER(text);

    if (file->build_id_size) {
        buffer_append_hex(&text, file->build_id, file->build_id_size);
        return buffer_take_string(&text);
    }

    char *identity = loaded_identity(file);

    return identity ? identity : elf_file_content_identity(file);
}
