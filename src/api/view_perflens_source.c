/* The parts of PerfLens's replies that are about source files. */
#include "api/view_perflens_shapes.h"
#include "api/view_writer.h"
#include "base/text.h"
#include "service/rankings.h"

#include <ctype.h>

enum {
    LINE_LIMIT = 15000 /* PerfLens's own: a longer file is cut around its hottest line */
};

struct running_line {
    uint32_t file;
    uint32_t line;
    const char *function;
    uint64_t samples;
};

struct running_lines {
    VECTOR(struct running_line) rows; /* by file, and then by function */
    struct ranking files;             /* of each file's first row */
};

static void running_lines_deinit(struct running_lines *lines)
{
    VECTOR_FREE(&lines->rows);
    ranking_deinit(&lines->files);
}

static int compare_running_lines(const void *left, const void *right)
{
    const struct running_line *a = left;
    const struct running_line *b = right;

    return a->file != b->file ? COMPARE(a->file, b->file) : strcmp(a->function, b->function);
}

static struct running_lines running_lines_of(const struct tally *tally)
{
    const struct profile *profile = tally->profile;
    SCOPED_FREE uint64_t *samples = xcalloc(profile->locations.count, sizeof(*samples));
    struct running_lines lines = {0};

    VECTOR_EACH (entry, &tally->entries)
        samples[profile->frames.items[profile->stacks.items[entry->stack].frame].location] +=
            entry->samples;
    for (size_t id = 1; id < profile->locations.count; id++) {
        const struct location *at = &profile->locations.items[id];

        if (samples[id] && at->file && at->line)
            VECTOR_PUSH(&lines.rows,
                        (struct running_line){at->file, at->line,
                                              function_name(profile, at->function), samples[id]});
    }
    VECTOR_SORT(&lines.rows, compare_running_lines);
    for (uint32_t id = 0; id < lines.rows.count; id++) {
        if (id == 0 || lines.rows.items[id].file != lines.rows.items[id - 1].file)
            VECTOR_PUSH(&lines.files.ranks, (struct rank){.id = id});
        VECTOR_LAST(&lines.files.ranks).weight += lines.rows.items[id].samples;
    }
    ranking_sort(&lines.files);
    return lines;
}

static bool is_of_file(const struct running_lines *lines, size_t row, struct rank file)
{
    return row < lines->rows.count &&
           lines->rows.items[row].file == lines->rows.items[file.id].file;
}

static const char *path_of(const struct viewing *viewing, const struct running_lines *lines,
                           struct rank file)
{
    return profile_text(viewing->profile, lines->rows.items[file.id].file);
}

static void put_source_line(struct buffer *out, size_t number, const char *text, uint64_t samples,
                            uint64_t whole)
{
    SCOPED_FREE char *trimmed = xstrdup(text);

    for (size_t end = strlen(trimmed); end && isspace((unsigned char)trimmed[end - 1]); end--)
        trimmed[end - 1] = '\0';
    put_open(out, NULL, '{');
    put_count(out, "line", number);
    put_lines(out, "source", (const char *[]){trimmed}, 1);
    put_count(out, "samples", samples);
    put_percent(out, "percent", samples, whole, 2);
    put_close(out, '}');
}

static void put_source_lines(struct buffer *out, const char *key, const struct running_lines *lines,
                             struct rank file, const struct source_text *source)
{
    size_t count = source->lines.count;
    SCOPED_FREE uint64_t *samples = xcalloc(count + 1, sizeof(*samples));
    size_t hottest = 0;

    for (size_t id = file.id; is_of_file(lines, id, file); id++) {
        uint32_t line = lines->rows.items[id].line;

        if (line > count)
            continue;
        samples[line] += lines->rows.items[id].samples;
        hottest = samples[line] > samples[hottest] ? line : hottest;
    }

    size_t end = hottest > LINE_LIMIT / 2 ? hottest + LINE_LIMIT / 2 : LINE_LIMIT;

    end = end < count ? end : count;
    put_open(out, key, '[');
    for (size_t i = end > LINE_LIMIT ? end - LINE_LIMIT : 0; i < end; i++)
        put_source_line(out, i + 1, source->lines.items[i], samples[i + 1], file.weight);
    put_close(out, ']');
}

/* Leaves the text empty if there is none. */
static void load_source(struct source_tree *sources, const char *path, struct source_text *source)
{
    SCOPED_FREE char *found_at = NULL;

    if (failed(source_tree_load(sources, path, source, &found_at)))
        source->lines.count = 0;
}

static void put_texts(struct buffer *out, const struct viewing *viewing,
                      const struct running_lines *lines, struct source_tree *sources)
{
    put_open(out, "source", '{');
    VECTOR_EACH (file, &lines->files.ranks) {
        CLEANUP(source_text_deinit) struct source_text source = {0};

        load_source(sources, path_of(viewing, lines, *file), &source);
        if (source.lines.count == 0)
            continue;
        put_key(out, path_of(viewing, lines, *file));
        put_source_lines(out, NULL, lines, *file, &source);
    }
    put_close(out, '}');
}

void put_perflens_files(struct buffer *out, const struct viewing *viewing,
                        struct source_tree *sources, bool has_text)
{
    CLEANUP(running_lines_deinit) struct running_lines lines = running_lines_of(viewing->tally);
    const struct running_line *rows = lines.rows.items;

    put_open(out, "source_files", '[');
    VECTOR_EACH (file, &lines.files.ranks) {
        put_open(out, NULL, '{');
        put_text(out, "path", path_of(viewing, &lines, *file));
        put_flag(out, "found", source_tree_has(sources, path_of(viewing, &lines, *file)));
        put_count(out, "total_samples", file->weight);
        put_open(out, "functions", '[');
        for (size_t id = file->id; is_of_file(&lines, id, *file); id++)
            if (id == file->id || rows[id].function != rows[id - 1].function)
                put_text(out, NULL, rows[id].function);
        put_close(out, ']');
        put_close(out, '}');
    }
    put_close(out, ']');
    if (has_text)
        put_texts(out, viewing, &lines, sources);
}

bool put_perflens_lines(struct buffer *out, const struct viewing *viewing,
                        struct source_tree *sources, const char *path)
{
    CLEANUP(running_lines_deinit) struct running_lines lines = running_lines_of(viewing->tally);
    CLEANUP(source_text_deinit) struct source_text source = {0};

    VECTOR_EACH (file, &lines.files.ranks) {
        if (!text_is_shown_as(path_of(viewing, &lines, *file), path))
            continue;
        load_source(sources, path_of(viewing, &lines, *file), &source);
        put_source_lines(out, "lines", &lines, *file, &source);
        return true;
    }
    return false;
}
