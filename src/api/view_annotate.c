/* A function's source files, with the weight of each line. */
#include "api/view_functions.h"
#include "api/view_writer.h"
#include "service/annotate.h"

enum {
    FILE_LIMIT = 32
};

/* The parts of an annotation that lie in one file. */
struct heated_file {
    const char *path;
    uint64_t self;
    uint64_t total;
    VECTOR(struct annotated_line) lines;
};

static int compare_numbers(const void *a, const void *b)
{
    return COMPARE(((const struct annotated_line *)a)->number,
                   ((const struct annotated_line *)b)->number);
}

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* Functions that share a line, as a lambda and its caller may, lie on the same stacks. */
static void merge_equal_lines(struct heated_file *file)
{
    size_t kept = 0;

    VECTOR_SORT(&file->lines, compare_numbers);
    VECTOR_EACH (line, &file->lines) {
        struct annotated_line *last = kept ? &file->lines.items[kept - 1] : NULL;

        if (!last || last->number != line->number) {
            file->lines.items[kept++] = *line;
            continue;
        }
        last->self += line->self;
        last->total = line->total > last->total ? line->total : last->total;
        last->total = last->self > last->total ? last->self : last->total;
    }
    file->lines.count = kept;
}

static struct heated_file gather_file(const struct annotation *annotation, const char *path)
{
    struct heated_file file = {.path = path};

    VECTOR_EACH (part, &annotation->parts) {
        if (part->file != path)
            continue;
        file.total = smaller(file.total + part->total, annotation->total);
        VECTOR_EACH (line, &part->lines) {
            file.self += line->self;
            if (line->number)
                VECTOR_PUSH(&file.lines, *line);
        }
    }
    merge_equal_lines(&file);
    return file;
}

static void put_heat(struct buffer *out, const struct heated_file *file)
{
    struct annotated_line hottest = {0};

    put_open(out, "heat", '[');
    VECTOR_EACH (line, &file->lines) {
        if (line->self != hottest.self ? line->self > hottest.self : line->total > hottest.total)
            hottest = *line;
        put_open(out, NULL, '{');
        put_count(out, "line", line->number);
        put_count(out, "self", line->self);
        put_count(out, "total", line->total);
        put_close(out, '}');
    }
    put_close(out, ']');
    put_count(out, "hottest_line", hottest.number);
}

/* Returns what to do about its text, or NULL if that was found. */
static const char *put_file(struct buffer *out, const struct annotation *annotation,
                            const char *path, struct source_tree *sources,
                            struct debuginfod *debuginfod)
{
    struct heated_file file = gather_file(annotation, path);
    CLEANUP(source_text_deinit) struct source_text source = {0};
    SCOPED_FREE char *found_at = NULL;
    struct source_origin origin = {annotation->report.profile, annotation->object, path};
    enum source_download state =
        failed(source_tree_load(sources, path, &source, &found_at))
            ? source_text_download(&source, debuginfod, origin, WAIT_BRIEFLY)
            : SOURCE_IS_HERE;
    bool is_found = state == SOURCE_IS_HERE;

    put_open(out, NULL, '{');
    put_text(out, "path", path);
    put_flag(out, "found", is_found);
    put_count(out, "self", file.self);
    put_count(out, "total", file.total);
    put_heat(out, &file);
    if (is_found)
        put_lines(out, "text", source.lines.items, source.lines.count);
    else
        put_text(out, "text", NULL);
    put_close(out, '}');
    VECTOR_FREE(&file.lines);
    if (state == SOURCE_IS_COMING)
        return "the file is on its way from debuginfod: ask again in a moment";
    return is_found ? NULL
                    : "the file is not in the server's source folder: set that folder, or a "
                      "path map (--source-dir DIR, --path-map FROM=TO)";
}

static void put_files(struct buffer *out, const struct annotation *annotation,
                      struct source_tree *sources, struct debuginfod *debuginfod)
{
    const char *fix =
        "this function has no line information: build it with -g, and give the server "
        "that build with --binary FILE or --debug-dir DIR";
    SCOPED_MAP(seen); /* a profile's strings are equal only if their addresses are */

    put_open(out, "files", '[');
    VECTOR_EACH (part, &annotation->parts) {
        if (!*part->file || seen.count == FILE_LIMIT ||
            map_insert(&seen, (uintptr_t)part->file)->number++)
            continue;

        const char *fix_of_file = put_file(out, annotation, part->file, sources, debuginfod);

        if (seen.count == 1)
            fix = fix_of_file;
    }
    put_close(out, ']');
    put_text(out, "fix", fix);
}

static struct error *run_annotate(const struct request *request, struct reply *reply)
{
    SCOPED_VIEWING(viewing);
    CLEANUP(annotation_deinit) struct annotation annotation = {0};
    uint32_t function;

    TRY(begin_function_reply(&viewing, request, reply, &function));
    annotation_weigh(&annotation, &viewing.view.analysis, function);

    struct source_tree *sources = hub_get_sources(request->api->hub);

    put_files(&reply->body, &annotation, sources, hub_debuginfod(request->api->hub));
    put_close(&reply->body, '}');
    source_tree_release(sources);
    return NULL;
}

const struct operation annotate_operation = {
    .name = "annotate_function",
    .method = "GET",
    .path = "/api/annotate",
    .summary =
        "A function's source, and that of the code inlined into it, with the weight of each line",
    .parameters = {VIEW_PARAMETERS, function_parameters},
    .reply_schema = "Annotation",
    .run = run_annotate,
};
