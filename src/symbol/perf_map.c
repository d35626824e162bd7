/* Maps can be large and few of their entries are ever sampled, so only the ranges are held in
 * memory, each with the position of its line. The file stays open, in case it is deleted. */
#include "symbol/perf_map.h"

#include "base/arena.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/map.h"
#include "symbol/overlay.h"

#include <ctype.h>
#include <errno.h>
#include <sys/stat.h>

enum {
    LINE_LIMIT = 4096, /* the rest of a longer line is ignored */
    READ_STEP = 65536,
    SPAN_LIMIT = 2000000,
    FINGERPRINT_SIZE = 256,
};

static const size_t FILE_LIMIT = 1024 * MIB;
static const size_t NAMES_LIMIT = MIB;

struct line {
    uint64_t start;
    uint64_t end;
    const char *name;
    size_t name_size;
};

/* What was read from one file. All zeros is nothing. */
struct content {
    struct overlay spans; /* the value is a serial, above the position of the line */
    uint64_t size;        /* how much was read */
    uint64_t fingerprint; /* of its two ends */
    uint64_t line_start;  /* of the last line, while it has no newline */
    bool has_open_entry;  /* that line reads as an entry already */
    struct overlay_span open_entry;
    uint64_t open_hash;
    struct buffer open_text;
    struct map found; /* serial to entry */
    struct arena names;
};

struct perf_map {
    struct file_view *view;
    char *path;
    int fd;
    struct stat status; /* when it was last read */
    uint64_t process_start_ns;
    bool knows_process_start;
    bool has_refused;
    uint32_t last_serial;
    struct content content;
};

static void forget_content(struct content *content)
{
    overlay_deinit(&content->spans);
    buffer_deinit(&content->open_text);
    map_deinit(&content->found);
    arena_deinit(&content->names);
    *content = (struct content){0};
}

struct perf_map *perf_map_new(struct file_view *view, uint32_t inner_pid)
{
    struct perf_map *map = xcalloc(1, sizeof(*map));

    map->view = file_view_retain(view);
    map->path = xasprintf("/tmp/perf-%u.map", inner_pid);
    map->fd = -1;
    return map;
}

void perf_map_note_process_start(struct perf_map *map, uint64_t unix_ns)
{
    if (!map->knows_process_start || unix_ns < map->process_start_ns)
        map->process_start_ns = unix_ns;
    map->knows_process_start = true;
}

const char *perf_map_path(const struct perf_map *map)
{
    return map->path;
}

uint64_t perf_map_size(const struct perf_map *map)
{
    return map->content.size;
}

void perf_map_free(struct perf_map *map)
{
    if (!map)
        return;
    forget_content(&map->content);
    fd_close(&map->fd);
    file_view_release(map->view);
    free(map->path);
    free(map);
}

static bool parse_field(const char **text, uint64_t *value)
{
    char *end;

    *text += strspn(*text, " \t");
    if (!isxdigit((unsigned char)**text))
        return false;
    errno = 0;
    *value = strtoull(*text, &end, 16);
    *text = end;
    return errno == 0 && isblank((unsigned char)*end);
}

/* "START SIZE name", in hex. */
static bool parse_line(const char *text, struct line *line)
{
    uint64_t size;

    if (strncmp(text, "\xef\xbb\xbf", 3) == 0)
        text += 3;
    if (!parse_field(&text, &line->start) || !parse_field(&text, &size) ||
        __builtin_add_overflow(line->start, size, &line->end))
        return false;
    line->name = text + strspn(text, " \t");
    line->name_size = strcspn(line->name, "\n");
    while (line->name_size && isspace((unsigned char)line->name[line->name_size - 1]))
        line->name_size--;
    return size && line->name_size;
}

/* An entry keeps its serial when all that was missing was the newline. */
static void parse_open_line(struct perf_map *map)
{
    struct content *content = &map->content;
    bool had_entry = content->has_open_entry;
    struct line line;

    content->has_open_entry = parse_line(buffer_string(&content->open_text), &line);
    if (!content->has_open_entry)
        return;

    uint64_t hash = hash_bytes(line.name, line.name_size, 0);

    if (had_entry && hash == content->open_hash)
        return;
    content->open_hash = hash;
    content->open_entry = (struct overlay_span){
        line.start, line.end, (uint64_t)++map->last_serial << 32 | content->line_start};
}

static void consume(struct perf_map *map, const uint8_t *bytes, size_t size)
{
    struct content *content = &map->content;

    while (size) {
        const uint8_t *newline = memchr(bytes, '\n', size);
        size_t length = newline ? (size_t)(newline - bytes) + 1 : size;
        size_t room = LINE_LIMIT - content->open_text.size;

        buffer_append(&content->open_text, bytes, length < room ? length : room);
        bytes += length;
        size -= length;
        content->size += length;
        parse_open_line(map);
        if (!newline)
            return;
        if (content->has_open_entry)
            overlay_add(&content->spans, content->open_entry);
        content->has_open_entry = false;
        content->open_text.size = 0;
        content->line_start = content->size;
    }
}

/* Tells a file that was emptied and written again from one that only grew. */
static uint64_t fingerprint(int fd, uint64_t size)
{
    uint8_t bytes[FINGERPRINT_SIZE];
    size_t count = size < sizeof(bytes) ? (size_t)size : sizeof(bytes);
    uint64_t hash = hash_bytes(bytes, fd_read_at(fd, bytes, count, 0), 0);

    return hash_bytes(bytes, fd_read_at(fd, bytes, count, size - count), hash);
}

static struct error *read_additions(struct perf_map *map)
{
    struct content *content = &map->content;
    SCOPED_FREE uint8_t *bytes = xmalloc(READ_STEP);
    uint64_t file_size = (uint64_t)map->status.st_size;
    size_t count = 1;

    if (fingerprint(map->fd, content->size) != content->fingerprint)
        forget_content(content);
    while (count && content->size < file_size && content->spans.spans.count <= SPAN_LIMIT) {
        count = fd_read_at(map->fd, bytes, READ_STEP, content->size);
        consume(map, bytes, count);
    }
    content->fingerprint = fingerprint(map->fd, content->size);
    if (content->spans.spans.count <= SPAN_LIMIT)
        return NULL;
    return error_new("it has more than %d entries", SPAN_LIMIT);
}

static struct error *check_file(const struct perf_map *map, const struct stat *status)
{
    uid_t user = file_view_uid(map->view);

    if (status->st_uid != user && status->st_uid != 0)
        return error_hint(
            error_new("it belongs to uid %u, and the process runs as uid %u", status->st_uid, user),
            "remove the file, and start the process again");
    if (timespec_to_ns(status->st_mtim) < map->process_start_ns)
        return error_numbered(ESTALE, error_new("an earlier process with that pid left it"));
    if ((uint64_t)status->st_size > FILE_LIMIT)
        return error_new("it is larger than %zu MiB", FILE_LIMIT / MIB);
    return NULL;
}

static struct error *refresh(struct perf_map *map)
{
    SCOPED_FD fd = file_view_open(map->view, map->path, REFUSE_FINAL_LINK);
    struct stat status;

    if (fd < 0 && (errno == EINVAL || errno == ELOOP))
        return error_hint(error_new("it is a link or a special file"),
                          "remove it, and let the process write a regular file");
    if (fd < 0 && errno != ENOENT && errno != ENOTDIR)
        return error_system(errno, "cannot open it");
    /* A process may go on writing to a map that was deleted. */
    if ((fd < 0 && map->fd < 0) || fstat(fd < 0 ? map->fd : fd, &status) != 0)
        return NULL;
    TRY(check_file(map, &status));
    if (map->fd < 0 || status.st_ino != map->status.st_ino || status.st_dev != map->status.st_dev) {
        forget_content(&map->content);
        fd_close(&map->fd);
        map->fd = fd_take(&fd);
    } else if (status.st_size == map->status.st_size &&
               timespec_to_ns(status.st_mtim) == timespec_to_ns(map->status.st_mtim)) {
        return NULL;
    }
    map->status = status;
    return read_additions(map);
}

struct error *perf_map_refresh(struct perf_map *map)
{
    if (map->content.names.size > NAMES_LIMIT) {
        map_deinit(&map->content.found);
        arena_deinit(&map->content.names);
    }

    struct error *error = map->view ? refresh(map) : NULL;

    if (!error || map->has_refused) {
        error_free(error);
        return NULL;
    }
    map->has_refused = true;
    return error_context(error, "ignoring %s", map->path);
}

/* NULL if the line is no longer there. */
static struct perf_map_entry *read_entry(struct perf_map *map, const struct overlay_span *span)
{
    struct content *content = &map->content;
    char text[LINE_LIMIT + 1];
    uint32_t position = (uint32_t)span->value;
    uint64_t known = content->size - position;
    struct line line;

    text[fd_read_at(map->fd, text, known < LINE_LIMIT ? (size_t)known : LINE_LIMIT, position)] = 0;
    if (!parse_line(text, &line) || line.start > span->start || line.end < span->end)
        return NULL;

    struct perf_map_entry *entry = arena_alloc(&content->names, sizeof(*entry));

    entry->name = arena_strndup(&content->names, line.name, line.name_size);
    entry->start = line.start;
    entry->serial = (uint32_t)(span->value >> 32);
    map_insert(&content->found, entry->serial)->pointer = entry;
    return entry;
}

bool perf_map_find(struct perf_map *map, uint64_t address, struct perf_map_entry *entry)
{
    const struct content *content = &map->content;
    const struct overlay_span *span = &content->open_entry;

    if (!content->has_open_entry || address < span->start || address >= span->end)
        span = overlay_find(&content->spans, address);
    if (!span)
        return false;

    const struct perf_map_entry *found = map_get_pointer(&content->found, span->value >> 32);

    if (!found)
        found = read_entry(map, span);
    if (found)
        *entry = *found;
    return found != NULL;
}
