#include "runtime/python/build.h"

#include "obj/elf_dynamic.h"
#include "obj/elf_symbols.h"
#include "obj/frame_info.h"

#include <stdio.h>

enum {
    OLDEST_MINOR = 9,
    FINAL_RELEASE = 0xf,
    NAMES_SIZE_LIMIT = 512 * KIB,
    LOOP_SIZE_LIMIT = 1 * MIB,
    DEBUG_OFFSETS_SIZE = 568,
    TYPE_INSTANCE_SIZE = 32,
};

/* From each version's headers, for 64-bit machines. 3.13 gives most of its own. */
static const struct python_layout LAYOUTS[] = {
    {9, .runtime_interpreters = 32, .interpreter_threads = 8, .thread_next = 8, .thread_id = 176,
     .thread_frame = 24, .frame_size = 112, .frame_previous = 24, .frame_code = 32,
     .frame_place = 104, .code_size = 176, .code_first_line = 40, .code_parts = {120, 104, 112},
     .ascii_size = 48, .compact_size = 72},
    {10, .runtime_interpreters = 32, .interpreter_threads = 8, .thread_next = 8, .thread_id = 176,
     .thread_frame = 24, .frame_size = 104, .frame_previous = 24, .frame_code = 32,
     .frame_place = 96, .code_size = 176, .code_first_line = 40, .code_parts = {120, 104, 112},
     .ascii_size = 48, .compact_size = 72},
    {11, .runtime_interpreters = 40, .interpreter_threads = 16, .thread_next = 8, .thread_id = 152,
     .thread_frame = 56, .call_frame = 8, .frame_size = 72, .frame_previous = 48, .frame_code = 32,
     .frame_place = 56, .frame_role = 68, .code_size = 184, .code_first_line = 72,
     .code_parts = {136, 112, 128}, .ascii_size = 48, .compact_size = 72},
    {12, .runtime_interpreters = 40, .interpreter_threads = 72, .thread_next = 8, .thread_id = 136,
     .thread_frame = 56, .frame_size = 72, .frame_previous = 8, .frame_place = 56, .frame_role = 70,
     .code_size = 192, .code_first_line = 68, .code_parts = {136, 112, 128}, .ascii_size = 40,
     .compact_size = 56},
    {13, .frame_size = 72, .compact_size = 56},
};

/* Where 3.13's `_Py_DebugOffsets` has each offset. */
static const struct {
    size_t ours;
    size_t theirs;
} PUBLISHED[] = {
#define AT(member, position)                             \
    {                                                    \
        offsetof(struct python_layout, member), position \
    }
    AT(runtime_interpreters, 40),
    AT(interpreter_next, 64),
    AT(interpreter_threads, 72),
    AT(thread_next, 168),
    AT(thread_frame, 184),
    AT(thread_id, 192),
    AT(frame_previous, 232),
    AT(frame_code, 240),
    AT(frame_place, 248),
    AT(frame_role, 264),
    AT(code_parts[PYTHON_FILE], 280),
    AT(code_parts[PYTHON_NAME], 296),
    AT(code_parts[PYTHON_LINES], 304),
    AT(code_first_line, 312),
    AT(code_size, 344),
    AT(ascii_size, 560),
#undef AT
};

enum landmark {
    LOOP,
    CODE_TYPE,
    RUNTIME,
    VERSION,
    SINCE_3_9,
    SINCE_3_10,
    IF_DEBUG,
    IF_TRACING_REFERENCES,
    IF_FREE_THREADED,
    LANDMARK_COUNT
};

static const char *const LANDMARKS[LANDMARK_COUNT] = {
    [LOOP] = "_PyEval_EvalFrameDefault",
    [CODE_TYPE] = "PyCode_Type",
    [RUNTIME] = "_PyRuntime",
    [VERSION] = "Py_Version",
    [SINCE_3_9] = "PyCMethod_New",
    [SINCE_3_10] = "PyIter_Send",
    [IF_DEBUG] = "_Py_NegativeRefcount",
    [IF_TRACING_REFERENCES] = "_Py_ForgetReference",
    [IF_FREE_THREADED] = "_Py_DecRefShared",
};

static void note_landmark(void *context, const char *name, const Elf64_Sym *entry)
{
    for (size_t i = 0; i < LANDMARK_COUNT && (name[0] == 'P' || name[0] == '_'); i++)
        if (strcmp(name, LANDMARKS[i]) == 0)
            ((Elf64_Sym *)context)[i] = *entry;
}

static bool find_landmarks(struct elf_file *file, uint32_t type, Elf64_Sym *found)
{
    struct elf_symbols *table = elf_symbols_open(file, type);

    if (!table)
        return false;
    elf_symbols_each(table, note_landmark, found);
    elf_symbols_close(table);
    return found[CODE_TYPE].st_value != 0;
}

/* Much quicker than reading symbols, and asked of every file that is sampled. */
static bool may_be_python(const struct elf_file *file)
{
    static const char name[] = "PyEval_EvalFrameEx";
    struct elf_dynamic dynamic;
    SCOPED_BUFFER(names);

    if (elf_file_section(file, ".PyRuntime"))
        return true;
    elf_dynamic_read(file, &dynamic);
    return dynamic.strings.size && dynamic.strings.size <= NAMES_SIZE_LIMIT &&
           elf_file_load(file, dynamic.strings.offset, dynamic.strings.size, &names) &&
           memmem(names.data, names.size, name, sizeof(name));
}

/* A reader that has failed, if the file has no such bytes. */
static struct reader read_at(const struct elf_file *file, uint64_t address, uint64_t size,
                             struct buffer *bytes)
{
    uint64_t offset;
    bool is_read =
        elf_file_offset_of(file, address, &offset) && elf_file_load(file, offset, size, bytes);
    struct reader reader = reader_of(bytes->data, is_read ? bytes->size : 0, file->big_endian);

    reader.failed = !is_read;
    return reader;
}

static uint64_t word_at(const struct elf_file *file, uint64_t address)
{
    SCOPED_BUFFER(bytes);
    size_t size = file->is_64_bit ? sizeof(uint64_t) : sizeof(uint32_t);
    struct reader reader = read_at(file, address, size, &bytes);

    return reader_uint(&reader, size);
}

static bool take_published_offsets(const struct elf_file *file, struct python_build *build)
{
    SCOPED_BUFFER(bytes);
    struct reader table = read_at(file, build->runtime_address, DEBUG_OFFSETS_SIZE, &bytes);

    if (table.failed || memcmp(bytes.data, "xdebugpy", strlen("xdebugpy")) != 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(PUBLISHED); i++) {
        reader_seek(&table, PUBLISHED[i].theirs);

        uint64_t offset = reader_u64(&table);

        if (offset > UINT16_MAX)
            return false;
        memcpy((char *)&build->layout + PUBLISHED[i].ours, &(uint16_t){offset}, sizeof(uint16_t));
    }
    return true;
}

/* Returns NULL, or what keeps us from reading it, to go after its version. */
static const char *choose_layout(const struct elf_file *file, const Elf64_Sym *found,
                                 uint64_t version, struct python_build *build)
{
    size_t index = (version >> 16) - (3 << 8 | OLDEST_MINOR);

    if (index >= COUNT_OF(LAYOUTS))
        return "";
    if (found[IF_FREE_THREADED].st_value)
        return " (free-threaded)";
    if (found[IF_DEBUG].st_value || found[IF_TRACING_REFERENCES].st_value)
        return " (a debug build)";
    if ((version >> 4 & 0xf) != FINAL_RELEASE)
        return " (a pre-release)";
    if (!file->is_64_bit || file->big_endian || file->machine != ARCH_ELF_MACHINE)
        return " on this kind of machine";
    build->layout = LAYOUTS[index];
    if (!found[RUNTIME].st_value || !found[LOOP].st_size ||
        (!build->layout.code_size && !take_published_offsets(file, build)) ||
        word_at(file, build->code_type_address + TYPE_INSTANCE_SIZE) != build->layout.code_size)
        return " (a modified build)";
    return NULL;
}

/* Where the next thing that looks like a long jump leads, or 0 at the end. Data may look like one,
 * too. */
static uint64_t next_jump(const struct elf_file *file, struct reader *code, uint64_t address)
{
    while (file->machine == EM_AARCH64 && reader_left(code) >= 4) {
        uint64_t here = address + reader_position(code);
        uint32_t instruction = reader_u32(code);

        if (instruction >> 26 == 5)
            return here + (uint64_t)((int32_t)(instruction << 6) >> 4);
    }
    for (uint8_t previous = 0, byte; file->machine == EM_X86_64 && reader_left(code) > 4;
         previous = byte) {
        byte = reader_u8(code);
        if (byte == 0xe9 || (previous == 0x0f && byte >> 4 == 8)) {
            struct reader operand = *code;
            int32_t distance = (int32_t)reader_u32(&operand);

            return address + reader_position(&operand) + (uint64_t)distance;
        }
    }
    return 0;
}

static bool jumps_into(const struct elf_file *file, const struct frame_entry *part,
                       const Elf64_Sym *loop)
{
    SCOPED_BUFFER(bytes);

    if (part->end - part->start > LOOP_SIZE_LIMIT)
        return false;

    struct reader code = read_at(file, part->start, part->end - part->start, &bytes);

    for (uint64_t target; (target = next_jump(file, &code, part->start));)
        if (target > loop->st_value && target < loop->st_value + loop->st_size)
            return true;
    return false;
}

static void add_loop_part(const struct elf_file *file, uint64_t address, uint64_t size,
                          struct python_build *build)
{
    uint64_t offset;

    if (build->loop_part_count < LOOP_PART_LIMIT && elf_file_offset_of(file, address, &offset))
        build->loop_parts[build->loop_part_count++] = (struct offset_range){offset, offset + size};
}

/* A stripped file does not name the cold parts of the loop. They are the functions that it jumps
 * to, and that jump back into the middle of it. */
static void find_loop_parts(struct elf_file *file, const Elf64_Sym *loop,
                            struct python_build *build)
{
    SCOPED_BUFFER(bytes);
    SCOPED_MAP(tried);
    struct frame_info *frames = frame_info_open(file);
    struct reader code = read_at(file, loop->st_value, loop->st_size % LOOP_SIZE_LIMIT, &bytes);
    struct frame_entry part = {0};

    add_loop_part(file, loop->st_value, loop->st_size, build);
    for (uint64_t target; (target = next_jump(file, &code, loop->st_value));)
        if (target - loop->st_value >= loop->st_size &&
            target - part.start >= part.end - part.start &&
            frame_info_find(frames, target, &part) && !map_insert(&tried, part.start)->number++ &&
            jumps_into(file, &part, loop))
            add_loop_part(file, part.start, part.end - part.start, build);
    frame_info_close(frames);
}

/* As `sys.hexversion`, or 0 for one before 3.9. It is published from 3.11 on. */
static uint64_t version_of(const struct elf_file *file, const Elf64_Sym *found)
{
    if (found[VERSION].st_value)
        return word_at(file, found[VERSION].st_value);
    if (found[SINCE_3_10].st_value)
        return 0x030a00f0;
    return found[SINCE_3_9].st_value ? 0x030900f0 : 0;
}

struct python_build *python_build_read(struct code_object *object)
{
    struct elf_file *file = object->file;
    Elf64_Sym found[LANDMARK_COUNT] = {0};

    if (!may_be_python(file) ||
        (!find_landmarks(file, SHT_DYNSYM, found) && !find_landmarks(file, SHT_SYMTAB, found)))
        return NULL;
    /* A program that only links to the library may have a copy of the type. */
    if (!found[LOOP].st_value && !strstr(object->path, "python2"))
        return NULL;

    struct python_build *build = xcalloc(1, sizeof(*build));
    uint64_t version = version_of(file, found);

    build->runtime_address = found[RUNTIME].st_value;
    build->code_type_address = found[CODE_TYPE].st_value;
    build->loop_address = found[LOOP].st_value;

    const char *flaw = choose_layout(file, found, version, build);

    if (!flaw)
        find_loop_parts(file, &found[LOOP], build);
    else if (!version)
        snprintf(build->refusal, sizeof(build->refusal), "a Python older than 3.9");
    else
        snprintf(build->refusal, sizeof(build->refusal), "Python %u.%u%s",
                 (unsigned)(version >> 24 & 0xff), (unsigned)(version >> 16 & 0xff), flaw);
    return build;
}

bool python_build_is_loop(const struct python_build *build, uint64_t offset)
{
    for (size_t i = 0; i < build->loop_part_count; i++)
        if (offset >= build->loop_parts[i].start && offset < build->loop_parts[i].end)
            return true;
    return false;
}
