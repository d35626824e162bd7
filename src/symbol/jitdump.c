/* The format is that of tools/perf/Documentation/jitdump-specification.txt in Linux. Only ranges
 * and the positions of their records are held in memory. */
#include "symbol/jitdump.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/map.h"
#include "base/reader.h"
#include "base/vector.h"

#include <inttypes.h>
#include <sys/stat.h>

enum {
    MAGIC = 0x4a695444,
    HEADER_SIZE = 40,
    FLAG_PROCESSOR_CLOCK = 1,
    V8_LINE_BIAS = 0x40, /* V8 adds the size of an ELF header to its lines' addresses */
    V8_DAMAGED_BYTES = 16,

    RECORD_LOAD = 0,
    RECORD_MOVE = 1,
    RECORD_LINES = 2,
    RECORD_PREFIX = 16,
    RECORD_LOAD_NAME = 56, /* where it starts */
    RECORD_FIELDS = 64,    /* the most that come before any text */

    PAGE_BITS = 12,
    NAME_LIMIT = 4096,
    LINK_LIMIT = 4000000,
    CODE_SIZE_LIMIT = 64 << 20,
    LINES_SIZE_LIMIT = 4 << 20,
};

static const uint32_t V8_PADDING = 0xdeadbeef; /* in its header */

struct code {
    uint64_t start;
    uint64_t time_ns;
    uint64_t record; /* 0 for the gap that a move leaves */
    uint64_t lines;  /* 0 for none */
    uint32_t size;
};

/* The code that was ever in a page is a list, newest first. */
struct page_link {
    uint32_t serial;
    uint32_t next; /* 1 + an index, or 0 */
};

struct jitdump {
    int fd;
    bool big_endian;
    bool has_other_clock;
    bool has_failed;
    bool is_from_v8;
    uint64_t position; /* of the next record; 0 before the header is read */
    uint64_t latest_ns;
    uint64_t lines_record; /* the last one, which comes before the load of its code */
    uint64_t lines_address;
    VECTOR(struct code) codes; /* by serial - 1 */
    VECTOR(struct page_link) links;
    struct map pages;
    struct map by_index; /* the runtime's own number for some code, to its serial */
    char name[NAME_LIMIT + 1];
    struct buffer lines;
};

struct jitdump *jitdump_new(int fd)
{
    struct jitdump *dump = xcalloc(1, sizeof(*dump));

    dump->fd = fd;
    return dump;
}

void jitdump_free(struct jitdump *dump)
{
    if (!dump)
        return;
    fd_close(&dump->fd);
    VECTOR_FREE(&dump->codes);
    VECTOR_FREE(&dump->links);
    map_deinit(&dump->pages);
    map_deinit(&dump->by_index);
    buffer_deinit(&dump->lines);
    free(dump);
}

static struct reader read_at(const struct jitdump *dump, uint64_t position, void *bytes,
                             size_t size)
{
    return reader_of(bytes, fd_read_at(dump->fd, bytes, size, position), dump->big_endian);
}

static struct error *read_header(struct jitdump *dump)
{
    uint8_t bytes[HEADER_SIZE];
    struct reader reader = read_at(dump, 0, bytes, sizeof(bytes));

    if (reader_left(&reader) < HEADER_SIZE)
        return NULL;
    dump->big_endian = reader.big_endian = bytes[0] == MAGIC >> 24;
    if (reader_u32(&reader) != MAGIC)
        return error_new("it is not a jitdump file");
    reader_u32(&reader);

    uint32_t size = reader_u32(&reader);

    reader_u32(&reader);
    dump->is_from_v8 = reader_u32(&reader) == V8_PADDING;
    reader_seek(&reader, HEADER_SIZE - sizeof(uint64_t));
    dump->has_other_clock = reader_u64(&reader) & FLAG_PROCESSOR_CLOCK;
    dump->position = size;
    return size < HEADER_SIZE ? error_new("its header is damaged") : NULL;
}

static uint32_t add_code(struct jitdump *dump, struct code code)
{
    uint64_t last = code.start + code.size - 1;

    VECTOR_PUSH(&dump->codes, code);
    for (uint64_t page = code.start >> PAGE_BITS; code.size && page <= last >> PAGE_BITS; page++) {
        struct map_entry *head = map_insert(&dump->pages, page);

        VECTOR_PUSH(&dump->links,
                    (struct page_link){(uint32_t)dump->codes.count, (uint32_t)head->number});
        head->number = dump->links.count;
    }
    return (uint32_t)dump->codes.count;
}

/* Steps over the pid, the thread's id and an address that repeats the code's. */
static void skip_owner(struct reader *fields)
{
    reader_bytes(fields, 2 * sizeof(uint32_t) + sizeof(uint64_t));
}

static void read_load(struct jitdump *dump, struct reader *fields, uint64_t time_ns)
{
    skip_owner(fields);

    uint64_t start = reader_u64(fields);
    uint64_t size = reader_u64(fields);
    uint64_t index = reader_u64(fields);
    uint64_t lines = dump->lines_address == start ? dump->lines_record : 0;

    dump->lines_record = 0;
    if (fields->failed || size > CODE_SIZE_LIMIT || index == MAP_NO_KEY)
        return;

    uint32_t serial =
        add_code(dump, (struct code){start, time_ns, dump->position, lines, (uint32_t)size});

    map_insert(&dump->by_index, index)->number = serial;
}

static void read_move(struct jitdump *dump, struct reader *fields, uint64_t time_ns)
{
    skip_owner(fields);

    uint64_t from = reader_u64(fields);
    uint64_t to = reader_u64(fields);

    reader_u64(fields);

    uint64_t index = reader_u64(fields);
    struct map_entry *known = index == MAP_NO_KEY ? NULL : map_find(&dump->by_index, index);

    if (fields->failed || !known)
        return;

    struct code code = dump->codes.items[known->number - 1];

    add_code(dump, (struct code){.start = from, .time_ns = time_ns, .size = code.size});
    code.start = to;
    code.time_ns = time_ns;
    known->number = add_code(dump, code);
}

static struct error *read_records(struct jitdump *dump, uint64_t file_size)
{
    while (dump->position && dump->position + RECORD_PREFIX <= file_size) {
        uint8_t bytes[RECORD_FIELDS];
        struct reader reader = read_at(dump, dump->position, bytes, sizeof(bytes));
        uint32_t kind = reader_u32(&reader);
        uint32_t size = reader_u32(&reader);
        uint64_t time_ns = reader_u64(&reader);

        /* A runtime that writes through a mapping has zeros after its last record. */
        if (!size || size > file_size - dump->position)
            break;
        if (size < RECORD_PREFIX || reader.failed)
            return error_new("the record at byte %" PRIu64 " is damaged", dump->position);
        if (dump->links.count > LINK_LIMIT || dump->codes.count > LINK_LIMIT)
            return error_new("it describes more than %d pieces of code", LINK_LIMIT);

        size_t left = reader_left(&reader);
        struct reader fields =
            reader_slice(&reader, size - RECORD_PREFIX < left ? size - RECORD_PREFIX : left);

        if (dump->has_other_clock)
            time_ns = clock_now(CLOCK_MONOTONIC);
        if (kind == RECORD_LOAD) {
            read_load(dump, &fields, time_ns);
        } else if (kind == RECORD_MOVE) {
            read_move(dump, &fields, time_ns);
        } else if (kind == RECORD_LINES) {
            dump->lines_record = dump->position;
            dump->lines_address = reader_u64(&fields);
        }
        dump->latest_ns = time_ns > dump->latest_ns ? time_ns : dump->latest_ns;
        dump->position += size;
    }
    return NULL;
}

struct error *jitdump_refresh(struct jitdump *dump)
{
    struct stat status;

    if (dump->has_failed || fstat(dump->fd, &status) != 0)
        return NULL;

    struct error *error = dump->position ? NULL : read_header(dump);

    if (!error)
        error = read_records(dump, (uint64_t)status.st_size);
    dump->has_failed = error != NULL;
    return error;
}

uint64_t jitdump_latest_ns(const struct jitdump *dump)
{
    return dump->latest_ns;
}

/* Code may run before its record is written, as the JVM's does. So with nothing earlier, it is the
 * first that came later. */
uint32_t jitdump_find(const struct jitdump *dump, uint64_t address, uint64_t time_ns)
{
    const struct map_entry *head = map_find(&dump->pages, address >> PAGE_BITS);
    uint32_t later = 0;

    for (uint64_t at = head ? head->number : 0; at; at = dump->links.items[at - 1].next) {
        uint32_t serial = dump->links.items[at - 1].serial;
        const struct code *code = &dump->codes.items[serial - 1];

        if (address - code->start >= code->size)
            continue;
        if (code->time_ns <= time_ns)
            return code->record ? serial : later;
        later = code->record ? serial : later;
    }
    return later;
}

bool jitdump_read(struct jitdump *dump, uint32_t serial, struct jitdump_entry *entry)
{
    const struct code *code = &dump->codes.items[serial - 1];

    dump->name[fd_read_at(dump->fd, dump->name, NAME_LIMIT, code->record + RECORD_LOAD_NAME)] = 0;
    *entry = (struct jitdump_entry){dump->name, code->start};
    return dump->name[0];
}

static struct reader load_lines(struct jitdump *dump, uint64_t record)
{
    uint8_t prefix[RECORD_PREFIX];
    struct reader reader = read_at(dump, record, prefix, sizeof(prefix));

    reader_u32(&reader);

    uint32_t size = reader_u32(&reader);

    size = size < LINES_SIZE_LIMIT ? size : LINES_SIZE_LIMIT;
    reader = read_at(dump, record, buffer_reserve(&dump->lines, size), size);
    reader_bytes(&reader, RECORD_PREFIX);
    return reader;
}

/* Node 20 writes each file's name from freed memory, so its first bytes are anything, zeros too.
 * Steps over a name, and returns whether it is `own`. */
static bool skip_v8_file(struct reader *reader, const char *own, uint64_t start, uint64_t size)
{
    size_t length = strlen(own);
    size_t damaged = length < V8_DAMAGED_BYTES ? length : V8_DAMAGED_BYTES;

    if (reader_left(reader) > length &&
        memcmp(reader->at + damaged, own + damaged, length - damaged + 1) == 0)
        return reader_bytes(reader, length + 1);
    while (!reader->failed) {
        reader_string(reader);

        struct reader next = *reader;

        if (reader_u64(&next) - start <= size)
            break;
    }
    return false;
}

void jitdump_read_line(struct jitdump *dump, uint32_t serial, uint64_t address, const char **file,
                       uint32_t *line)
{
    const struct code *code = &dump->codes.items[serial - 1];

    if (!code->lines)
        return;

    struct reader reader = load_lines(dump, code->lines);
    /* Where the code was before any move. */
    uint64_t start = reader_u64(&reader) + (dump->is_from_v8 ? V8_LINE_BIAS : 0);
    const char *own = dump->is_from_v8 ? *file : NULL;
    const char *latest = "";

    for (uint64_t count = reader_u64(&reader); count; count--) {
        uint64_t offset = reader_u64(&reader) - start;
        uint32_t number = reader_u32(&reader);

        reader_u32(&reader);

        const char *text = !own                                            ? reader_string(&reader)
                           : skip_v8_file(&reader, own, start, code->size) ? own
                                                                           : "";

        if (reader.failed || offset > address - code->start)
            break;
        if (strcmp(text, "\xff") != 0) /* which stands for the one before */
            latest = text;
        if (latest[0] && number) {
            *file = latest;
            *line = number;
        }
    }
}
