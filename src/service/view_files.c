#include "service/view_files.h"

#include "base/file.h"
#include "base/text.h"
#include "format/wording.h"
#include "profile/excerpt.h"
#include "service/call_paths.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum {
    TEXT_ROWS = 50
};

static ssize_t write_to_buffer(void *buffer, const char *data, size_t size)
{
    buffer_append(buffer, data, size);
    return (ssize_t)size;
}

static struct error *keep_in_analysis(void *context, const struct sample *samples, size_t count)
{
    struct analysis *analysis = context;

    for (size_t i = 0; i < count; i++)
        VECTOR_PUSH(&analysis->samples, samples[i]);
    return NULL;
}

static struct error *load_samples(struct view *view)
{
    uint64_t count = view->analysis.tally.samples;

    if (count <= TIMED_EXPORT_LIMIT)
        return view_read(view, keep_in_analysis, &view->analysis);

    struct error *error =
        error_new("that format lists every sample, and %s are more than the %s allowed",
                  figure_count(count).text, figure_count(TIMED_EXPORT_LIMIT).text);

    error->number = EFBIG;
    return error_hint(error, "narrow the time or the threads, or export a recording and give it to "
                             "'hotline report'");
}

struct error *view_write_report(struct view *view, const struct format *format, struct buffer *out)
{
    if (format->wants_samples && view->analysis.has_times)
        TRY(load_samples(view));

    struct report report = analysis_report(&view->analysis);
    FILE *stream = fopencookie(out, "w", (cookie_io_functions_t){.write = write_to_buffer});

    if (!stream)
        return error_system(errno, "cannot write the report");
    report.presentation.top = TEXT_ROWS;
    format->write(&report, stream);
    fclose(stream);
    return NULL;
}

static void append_collapsed_line(struct buffer *out, const struct outline *outline,
                                  const struct name_path *path, uint64_t weight)
{
    VECTOR_EACH (name, &path->names) {
        if (name != path->names.items)
            buffer_append_byte(out, ';');

        size_t start = out->size;

        text_append_printable(out, outline_text(outline, *name));
        for (char *at = strchr(buffer_string(out) + start, ';'); at; at = strchr(at, ';'))
            *at = ':';
    }
    append_spaced_number(out, weight);
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void view_write_collapsed(struct view *view, struct buffer *out)
{
    SCOPED_OUTLINE(outline);
    SCOPED_RANKING(stacks);
    SCOPED_BUFFER(line);
    SCOPED_VECTOR(const char *) lines = {0};
    CLEANUP(arena_deinit) struct arena texts = {0};
    CLEANUP(name_path_deinit) struct name_path path = {0};

    outline_init(&outline, &view->analysis.profile, &view->analysis.tally, NULL);
    rank_stacks(&outline, &view->analysis.tally, NULL, &stacks);
    VECTOR_EACH (stack, &stacks.ranks) {
        line.size = 0;
        outline_path(&outline, stack->id, &path);
        if (path.names.count == 0)
            buffer_append_string(&line, "[unknown]");
        append_collapsed_line(&line, &outline, &path, stack->weight);
        VECTOR_PUSH(&lines, arena_strdup(&texts, buffer_string(&line)));
    }
    VECTOR_SORT(&lines, compare_texts);
    VECTOR_EACH (text, &lines) {
        buffer_append_string(out, *text);
        buffer_append_byte(out, '\n');
    }
}

static struct error *save_excerpt(const struct view *view, const char *path)
{
    const struct recording_options options = {path, (uid_t)-1, .group = (gid_t)-1};
    struct excerpt *excerpt;
    uint64_t size;

    TRY(excerpt_open(&view->analysis.profile, view->analysis.tally.selection.time, &options,
                     &excerpt));

    struct error *error = view_read(view, excerpt_add, excerpt);

    if (!error)
        error = excerpt_finish(excerpt, &size);
    excerpt_close(excerpt);
    return error;
}

static struct error *save_and_read_back(const struct view *view, const char *path,
                                        struct buffer *out)
{
    TRY(save_excerpt(view, path));

    SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0 || !fd_read_all(fd, SIZE_MAX / 2, out))
        return error_system(errno, "cannot read %s", path);
    return NULL;
}

struct error *view_write_recording(const struct view *view, struct buffer *out)
{
    const char *parent = getenv("TMPDIR");
    SCOPED_FREE char *folder = xasprintf("%s/hotline-XXXXXX", parent && *parent ? parent : "/tmp");

    if (!view->analysis.has_times)
        return error_hint(error_usage("these samples have no times, which a recording needs"),
                          "export them as folded or pprof");
    if (!mkdtemp(folder))
        return error_system(errno, "cannot make a temporary folder");

    SCOPED_FREE char *path = xasprintf("%s/export.rec", folder);
    struct error *error = save_and_read_back(view, path, out);

    unlink(path);
    rmdir(folder);
    return error;
}
