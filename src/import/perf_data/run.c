#include "import/perf_data/run.h"

#include "base/hash.h"
#include "sys/event_kind.h"

#include <inttypes.h>

enum {
    FLAG_INHERIT = 1,
    FLAG_EXCLUDE_USER = 4,
    FLAG_EXCLUDE_KERNEL = 5,
    FLAG_FREQUENCY = 10,
    FLAG_SAMPLE_ID_ALL = 18,
    UPDATE_NAME = 2,
    MISC_BUILD_ID_SIZE = 1 << 15,
};

struct perf_record perf_record_take(struct reader *from)
{
    struct perf_record record = {.type = reader_u32(from)};

    record.misc = reader_u16(from);
    record.body = reader_slice(from, (uint64_t)reader_u16(from) - sizeof(struct perf_event_header));
    return record;
}

void perf_run_deinit(struct perf_run *run)
{
    VECTOR_FREE(&run->events);
    map_deinit(&run->events_by_id);
    map_deinit(&run->build_ids);
    arena_deinit(&run->texts);
}

/* Older attributes are shorter, and the fields that they lack are zero. */
static uint64_t attribute_at(struct reader attributes, size_t offset, size_t size)
{
    reader_seek(&attributes, offset);
    return reader_uint(&attributes, size);
}
#define ATTRIBUTE(attributes, field)                                  \
    attribute_at(attributes, offsetof(struct perf_event_attr, field), \
                 sizeof(((struct perf_event_attr *)NULL)->field))

/* Bit fields start from the other end on a big-endian machine. */
static bool has_flag(struct reader attributes, unsigned bit)
{
    uint64_t flags =
        attribute_at(attributes, offsetof(struct perf_event_attr, read_format) + sizeof(uint64_t),
                     sizeof(flags));

    return flags >> (attributes.big_endian ? 63 - bit : bit) & 1;
}

struct error *perf_run_add_event(struct perf_run *run, struct reader attributes, struct reader ids)
{
    if (run->events.count == IMPORT_EVENT_LIMIT)
        return error_new("%s has more than %d events", run->import->name, IMPORT_EVENT_LIMIT);
    while (reader_left(&ids) >= sizeof(uint64_t)) {
        uint64_t id = reader_u64(&ids);

        if (id != MAP_NO_KEY)
            map_insert(&run->events_by_id, id)->number = run->events.count;
    }
    VECTOR_PUSH(&run->events, (struct recorded_event){
                                  .type = (uint32_t)ATTRIBUTE(attributes, type),
                                  .config = ATTRIBUTE(attributes, config),
                                  .period = ATTRIBUTE(attributes, sample_period),
                                  .sample_type = ATTRIBUTE(attributes, sample_type),
                                  .read_format = ATTRIBUTE(attributes, read_format),
                                  .branch_sample_type = ATTRIBUTE(attributes, branch_sample_type),
                                  .user_registers = ATTRIBUTE(attributes, sample_regs_user),
                                  .max_stack = (uint16_t)ATTRIBUTE(attributes, sample_max_stack),
                                  .has_frequency = has_flag(attributes, FLAG_FREQUENCY),
                                  .has_trailers = has_flag(attributes, FLAG_SAMPLE_ID_ALL),
                                  .is_inherited = has_flag(attributes, FLAG_INHERIT),
                                  .excludes_user = has_flag(attributes, FLAG_EXCLUDE_USER),
                                  .excludes_kernel = has_flag(attributes, FLAG_EXCLUDE_KERNEL),
                              });
    return NULL;
}

static uint64_t key_of(const char *path)
{
    return hash_bytes(path, strlen(path), 0) >> 1;
}

void perf_run_set_build_id(struct perf_run *run, const char *path, const char *build_id)
{
    if (build_id[strspn(build_id, "0")] != '\0')
        map_insert(&run->build_ids, key_of(path))->pointer = arena_strdup(&run->texts, build_id);
}

const char *perf_run_build_id(const struct perf_run *run, const char *path)
{
    return map_get_pointer(&run->build_ids, key_of(path));
}

bool build_id_matches(const char *recorded, const char *actual)
{
    size_t length = strnlen(actual, 2 * (size_t)BUILD_ID_BYTES);

    return strncmp(recorded, actual, length) == 0 &&
           recorded[length + strspn(recorded + length, "0")] == '\0';
}

static void add_build_id(struct perf_run *run, struct perf_record record)
{
    unsigned mode = record.misc & PERF_RECORD_MISC_CPUMODE_MASK;
    SCOPED_BUFFER(hex);

    reader_u32(&record.body); /* the machine */

    const uint8_t *id = reader_bytes(&record.body, BUILD_ID_BYTES + 4);
    const char *path = reader_string(&record.body);

    if (record.body.failed || mode >= PERF_RECORD_MISC_GUEST_KERNEL)
        return;

    bool is_shorter = record.misc & MISC_BUILD_ID_SIZE && id[BUILD_ID_BYTES] < BUILD_ID_BYTES;

    buffer_append_hex(&hex, id, is_shorter ? id[BUILD_ID_BYTES] : BUILD_ID_BYTES);
    /* The kernel goes by the path of its image when perf found that. */
    if (mode == PERF_RECORD_MISC_KERNEL && strstr(path, "vmlinux"))
        path = KERNEL_PATH;
    perf_run_set_build_id(run, path, buffer_string(&hex));
}

static const char *read_text(struct reader *content)
{
    struct reader padded = reader_slice(content, reader_u32(content));

    return reader_string(&padded);
}

static void name_event(struct perf_run *run, size_t index, const char *name)
{
    if (index < run->events.count && *name)
        run->events.items[index].name = arena_strdup(&run->texts, name);
}

static void read_event_names(struct perf_run *run, struct reader content)
{
    uint32_t count = reader_u32(&content);
    uint32_t attributes_size = reader_u32(&content);

    for (uint32_t i = 0; i < count && !content.failed; i++) {
        reader_bytes(&content, attributes_size);

        uint64_t id_count = reader_u32(&content);

        name_event(run, i, read_text(&content));
        reader_bytes(&content, id_count * sizeof(uint64_t));
    }
}

static void read_command_line(struct perf_run *run, struct reader content)
{
    SCOPED_BUFFER(line);

    for (uint32_t left = reader_u32(&content); left > 0 && !content.failed; left--) {
        const char *word = read_text(&content);

        buffer_printf(&line, "%s%s", line.size ? " " : "", line.size ? word : "perf");
    }
    if (strchr(buffer_string(&line), ' '))
        profile_set_property(run->import->profile, "target", buffer_string(&line));
}

void perf_run_add_feature(struct perf_run *run, uint64_t feature, struct reader content)
{
    switch (feature) {
    case FEATURE_BUILD_ID:
        while (reader_left(&content) > 0)
            add_build_id(run, perf_record_take(&content));
        break;
    case FEATURE_HOSTNAME:
        profile_set_property(run->import->profile, "host", read_text(&content));
        break;
    case FEATURE_OS_RELEASE:
        run->release = arena_strdup(&run->texts, read_text(&content));
        profile_set_property(run->import->profile, "kernel", run->release);
        break;
    case FEATURE_ARCH:
        run->architecture = arena_strdup(&run->texts, read_text(&content));
        break;
    case FEATURE_COMMAND_LINE:
        read_command_line(run, content);
        break;
    case FEATURE_EVENT_NAMES:
        read_event_names(run, content);
        break;
    case FEATURE_DIRECTORY:
        run->is_directory = true;
        break;
    default:
        break;
    }
}

struct error *perf_run_add_record(struct perf_run *run, struct perf_record record)
{
    struct reader body = record.body;

    if (record.type == PERF_DATA_ATTR) {
        struct reader attributes = reader_slice(&body, ATTRIBUTE(body, size));

        return perf_run_add_event(run, attributes, body);
    }
    if (record.type == PERF_DATA_BUILD_ID) {
        add_build_id(run, record);
    } else if (record.type == PERF_DATA_FEATURE) {
        uint64_t feature = reader_u64(&body);

        perf_run_add_feature(run, feature, body);
    } else if (record.type == PERF_DATA_EVENT_UPDATE && reader_u64(&body) == UPDATE_NAME) {
        const struct map_entry *event = map_find(&run->events_by_id, reader_u64(&body));

        if (event)
            name_event(run, event->number, reader_string(&body));
    }
    return NULL;
}

char *recorded_event_name(const struct recorded_event *event)
{
    /* The upper half picks the PMU of a hybrid processor. */
    const char *generic = event_kind_name(event->type, (uint32_t)event->config);
    const char *modifier = event->excludes_kernel ? ":u" : event->excludes_user ? ":k" : "";

    if (event->name)
        return xstrdup(event->name);
    if (generic)
        return xasprintf("%s%s", generic, modifier);
    if (event->type == PERF_TYPE_TRACEPOINT)
        return xasprintf("tracepoint-%" PRIu64, event->config);
    return xasprintf("event-%" PRIu32 "-0x%" PRIx64 "%s", event->type, event->config, modifier);
}
