#include "hub/health.h"

#include "base/file.h"
#include "base/file_view.h"
#include "format/json_values.h"
#include "hub/archive.h"
#include "hub/parts.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

enum {
    ANSWER_FRAME_LIMIT = 1800,
    ANSWER_SIZE_LIMIT = 4 << 20,
    BLOCK_SIZE = 16 << 10,
    HISTORY_SIZE_LIMIT = 2 << 20,
    FILE_SIZE_LIMIT = 64 << 20,
    SYSTEM_TYPE = 0,
    TYPES_ALWAYS_LISTED = 3,
};

static const char *const type_names[HEALTH_TYPE_COUNT] = {"system", "process", "network", "disk",
                                                          "threads"};
static const char LINE_START[] = "{\"ts\":";

bool health_frame_init(struct health_frame *frame, json_t *value)
{
    json_t *time = json_object_get(value, "ts");

    *frame = (struct health_frame){.value = json_object()};
    while (frame->type < HEALTH_TYPE_COUNT && !member_is(value, "type", type_names[frame->type]))
        frame->type++;
    if (frame->type == HEALTH_TYPE_COUNT)
        return false;
    set_member(frame->value, "ts", json_is_number(time) ? json_incref(time) : json_integer(0));
    json_object_update_missing(frame->value, value);

    SCOPED_FREE char *text = json_dumps(frame->value, JSON_COMPACT | JSON_REAL_PRECISION(15));

    buffer_printf(&frame->line, "%s\n", text);
    return frame->line.size <= HEALTH_FRAME_SIZE_LIMIT;
}

void health_frame_deinit(struct health_frame *frame)
{
    json_decref(frame->value);
    buffer_deinit(&frame->line);
}

static bool is_within(struct health_query query, double time)
{
    return time >= query.start && time <= query.end;
}

/* A long stretch is thinned evenly, from its last frame back. */
static json_t *select_lines(struct buffer *text, struct health_query query)
{
    SCOPED_VECTOR(const char *) lines = {0};
    json_t *frames = json_array();
    size_t size = 0;

    for (char *line = buffer_string(text), *end; (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        if (strncmp(line, LINE_START, strlen(LINE_START)) != 0 ||
            !is_within(query, strtod(line + strlen(LINE_START), NULL)))
            continue;
        VECTOR_PUSH(&lines, line);
        size += (size_t)(end - line);
    }
    if (lines.count == 0)
        return frames;

    size_t stride = 1 + (lines.count - 1) / (query.limit ? query.limit : ANSWER_FRAME_LIMIT);

    if (size / stride > ANSWER_SIZE_LIMIT)
        stride = 1 + size / ANSWER_SIZE_LIMIT;
    for (size_t i = (lines.count - 1) % stride; i < lines.count; i += stride)
        json_array_append_new(frames, json_loads(lines.items[i], 0, NULL));
    return frames;
}

typedef void line_source(void *context, size_t type, bool only_latest, struct buffer *text);

static json_t *select_types(line_source *source, void *context, struct health_query query)
{
    json_t *health = json_object();

    for (size_t type = 0; type < HEALTH_TYPE_COUNT; type++) {
        SCOPED_BUFFER(text);

        if (query.type && strcmp(query.type, type_names[type]) != 0)
            continue;
        if (context)
            source(context, type, query.limit == 1 && query.end >= ALL_HEALTH.end, &text);
        if (text.size > 0 || type < TYPES_ALWAYS_LISTED)
            set_member(health, type_names[type], select_lines(&text, query));
    }
    return health;
}

struct packed_lines {
    void *data;
    size_t size;
    size_t text_size;
    size_t count;
};

struct health_series {
    VECTOR(struct packed_lines) blocks;
    struct buffer newest; /* never empty after the first frame */
    size_t newest_count;
    size_t packed_count;
    size_t packed_text_size;
};

struct health_history {
    atomic_uint references;
    pthread_mutex_t lock;
    struct health_series series[HEALTH_TYPE_COUNT];
};

struct health_history *health_history_new(void)
{
    struct health_history *history = xcalloc(1, sizeof(*history));

    pthread_mutex_init(&history->lock, NULL);
    return health_history_retain(history);
}

struct health_history *health_history_retain(struct health_history *history)
{
    history->references++;
    return history;
}

void health_history_release(struct health_history *history)
{
    if (!history || --history->references > 0)
        return;
    for (size_t type = 0; type < HEALTH_TYPE_COUNT; type++) {
        VECTOR_EACH (block, &history->series[type].blocks)
            free(block->data);
        VECTOR_FREE(&history->series[type].blocks);
        buffer_deinit(&history->series[type].newest);
    }
    pthread_mutex_destroy(&history->lock);
    free(history);
}

static void pack_newest(struct health_series *series)
{
    struct buffer *text = &series->newest;
    size_t room = ZSTD_compressBound(text->size);
    void *data = xmalloc(room);
    size_t size = ZSTD_compress(data, room, text->data, text->size, 1);

    if (ZSTD_isError(size))
        size = 1;
    VECTOR_PUSH(&series->blocks, (struct packed_lines){xreallocarray(data, size, 1), size,
                                                       text->size, series->newest_count});
    series->packed_count += series->newest_count;
    series->packed_text_size += text->size;
    series->newest_count = text->size = 0;
}

static void drop_oldest(struct health_series *series)
{
    struct packed_lines *oldest = series->blocks.items;

    series->packed_count -= oldest->count;
    series->packed_text_size -= oldest->text_size;
    free(oldest->data);
    memmove(oldest, oldest + 1, --series->blocks.count * sizeof(*oldest));
}

void health_history_add(struct health_history *history, const struct health_frame *frame)
{
    struct health_series *series = &history->series[frame->type];
    HOLD_MUTEX(&history->lock);

    if (series->newest_count > 0 && series->newest.size + frame->line.size >= BLOCK_SIZE)
        pack_newest(series);
    buffer_append(&series->newest, frame->line.data, frame->line.size);
    series->newest_count++;
    while (series->blocks.count > 0 &&
           (series->packed_count + series->newest_count > ANSWER_FRAME_LIMIT ||
            series->packed_text_size > HISTORY_SIZE_LIMIT))
        drop_oldest(series);
}

static void read_history(void *context, size_t type, bool only_latest, struct buffer *text)
{
    struct health_history *history = context;
    const struct health_series *series = &history->series[type];
    HOLD_MUTEX(&history->lock);

    for (size_t i = 0; i < series->blocks.count && !only_latest; i++) {
        const struct packed_lines *block = &series->blocks.items[i];
        size_t size = ZSTD_decompress(buffer_reserve(text, block->text_size), block->text_size,
                                      block->data, block->size);

        text->size += ZSTD_isError(size) ? 0 : size;
    }
    if (series->newest_count > 0)
        buffer_append(text, series->newest.data, series->newest.size);
}

json_t *health_history_select(struct health_history *history, struct health_query query)
{
    return select_types(read_history, history, query);
}

static char *file_of_type(const char *path, size_t type)
{
    return xasprintf("%s/health-%s.jsonl", path, type_names[type]);
}

static struct error *append_lines(const char *path, size_t type, const struct buffer *lines)
{
    SCOPED_FREE char *name = file_of_type(path, type);
    SCOPED_FD fd = open(name, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) != 0)
        return error_system(errno, "cannot write %s", name);
    if ((uint64_t)status.st_size + lines->size > FILE_SIZE_LIMIT)
        return error_numbered(EFBIG, error_new("its %s health has reached the limit of %d MiB",
                                               type_names[type], FILE_SIZE_LIMIT >> 20));
    if (fd_write_all(fd, lines->data, lines->size))
        return NULL;

    struct error *error = error_system(errno, "cannot write %s", name);

    /* Half a line would spoil the next. */
    return ftruncate(fd, status.st_size) == 0 ? error : error_context(error, "a line is cut");
}

struct error *health_files_add(const char *path, const struct health_frame *frame)
{
    return append_lines(path, frame->type, &frame->line);
}

struct health_files {
    const char *path;
    json_t *perflens_metrics;
};

static struct health_files open_files(const char *path)
{
    return (struct health_files){path, archive_read_json(path, "metrics.json", FILE_SIZE_LIMIT)};
}

static void close_files(struct health_files *files)
{
    json_decref(files->perflens_metrics);
}

static void read_files(void *context, size_t type, bool only_latest, struct buffer *text)
{
    const struct health_files *files = context;
    SCOPED_FREE char *name = file_of_type(files->path, type);
    SCOPED_FD fd = open_regular_file(name);
    json_t *frames = json_object_get(files->perflens_metrics, type_names[type]);
    off_t size = only_latest && fd >= 0 ? lseek(fd, 0, SEEK_END) : 0;
    off_t tail = (off_t)2 * HEALTH_FRAME_SIZE_LIMIT;

    if (fd >= 0 && lseek(fd, size > tail ? size - tail : 0, SEEK_SET) >= 0)
        fd_read_all(fd, FILE_SIZE_LIMIT, text);
    for (size_t i = 0; i < json_array_size(frames); i++) {
        CLEANUP(health_frame_deinit) struct health_frame frame;

        if (health_frame_init(&frame, json_array_get(frames, i)))
            buffer_append(text, frame.line.data, frame.line.size);
    }
}

json_t *health_files_select(const char *path, struct health_query query)
{
    CLEANUP(close_files) struct health_files files = open_files(path);

    return select_types(read_files, &files, query);
}

struct error *health_files_copy(const char *from, const char *to)
{
    CLEANUP(close_files) struct health_files files = open_files(from);

    for (size_t type = 0; type < HEALTH_TYPE_COUNT; type++) {
        SCOPED_BUFFER(lines);

        read_files(&files, type, false, &lines);
        if (lines.size > 0)
            TRY(append_lines(to, type, &lines));
    }
    return NULL;
}

static void add_reading(struct health_gauge *gauge, const json_t *reading)
{
    double value = json_number_value(reading);

    if (!json_is_number(reading) || fabs(value) > 1e9)
        return;
    gauge->sum += value;
    if (gauge->count++ == 0 || value > gauge->highest)
        gauge->highest = value;
}

void health_summary_add(struct health_summary *summary, const json_t *frame)
{
    if (!member_is(frame, "type", "system"))
        return;
    summary->last_time = json_number_value(json_object_get(frame, "ts"));
    if (summary->count++ == 0)
        summary->first_time = summary->last_time;
    add_reading(&summary->cpu, json_object_get(json_object_get(frame, "cpu"), "overall_pct"));
    add_reading(&summary->memory, json_object_get(json_object_get(frame, "mem"), "used_pct"));
    add_reading(&summary->temperature, json_object_get(frame, "temp_c"));
}

void health_summary_add_files(struct health_summary *summary, const char *path)
{
    CLEANUP(close_files) struct health_files files = open_files(path);
    SCOPED_BUFFER(text);

    read_files(&files, SYSTEM_TYPE, false, &text);
    for (const char *line = buffer_string(&text), *end; (end = strchr(line, '\n'));
         line = end + 1) {
        json_auto_t *frame = json_loadb(line, (size_t)(end - line), 0, NULL);

        health_summary_add(summary, frame);
    }
}

static json_t *tenths(double value)
{
    return json_real(round(value * 10) / 10);
}

static void set_gauge(json_t *value, const struct health_gauge *gauge, const char *average,
                      const char *highest)
{
    if (gauge->count == 0)
        return;
    set_member(value, average, tenths(gauge->sum / (double)gauge->count));
    set_member(value, highest, tenths(gauge->highest));
}

json_t *health_summary_value(const struct health_summary *summary)
{
    if (summary->count == 0)
        return NULL;

    json_t *value = json_pack("{so}", "snapshots", count_value(summary->count));

    if (summary->count > 1)
        set_member(value, "duration_sec", tenths(summary->last_time - summary->first_time));
    set_gauge(value, &summary->cpu, "avg_cpu_pct", "max_cpu_pct");
    set_gauge(value, &summary->memory, "avg_mem_pct", "max_mem_pct");
    set_gauge(value, &summary->temperature, "avg_temp_c", "max_temp_c");
    return value;
}
