#include "import/importer.h"

#include "base/text.h"
#include "import/session_folder.h"

#include <inttypes.h>
#include <unistd.h>

static const size_t RECOGNISED_SIZE = 256 * KIB;
static const size_t BATCH_SIZE = 1024;

#define IMPORTER_ENTRY(name) &importer_##name,
static const struct importer *const importers[] = {IMPORTERS(IMPORTER_ENTRY)};

static struct error *flush_samples(struct import *import)
{
    struct profile *profile = import->profile;
    size_t count = profile->new_samples.count;

    profile->new_samples.count = 0;
    return count ? import->sink(import->context, profile->new_samples.items, count) : NULL;
}

struct error *import_add(struct import *import, struct sample sample)
{
    VECTOR_PUSH(&import->profile->new_samples, sample);
    if (!import->sink || import->profile->new_samples.count < BATCH_SIZE)
        return NULL;
    return flush_samples(import);
}

uint64_t import_time(struct import *import, uint64_t clock_ns)
{
    if (!import->has_origin)
        import->origin_ns = clock_ns;
    import->has_origin = import->outcome.has_times = true;

    uint64_t time_ns = clock_ns > import->origin_ns ? clock_ns - import->origin_ns : 0;

    if (time_ns > INT64_MAX)
        time_ns = INT64_MAX;
    if (time_ns > import->profile->duration_ns)
        import->profile->duration_ns = time_ns;
    return time_ns;
}

/* They follow a colon, or the last slash of "cpu_core/cycles/P". */
static size_t length_without_modifiers(const char *name)
{
    const char *slash = strrchr(name, '/');
    const char *mark = slash ? slash : strrchr(name, ':');

    if (!mark || mark[1 + strspn(mark + 1, ":ukhIGHpPSDWe")] != '\0')
        return strlen(name);
    return (size_t)(mark - name) + (slash != NULL);
}

struct error *import_event(struct import *import, const char *name, uint32_t *id)
{
    size_t length = import->drops_modifiers ? length_without_modifiers(name) : strlen(name);
    SCOPED_FREE char *kept = xasprintf("%.*s", (int)length, name);
    bool is_time = text_starts_with(name, "cpu-clock") || text_starts_with(name, "task-clock") ||
                   text_starts_with(name, "offcpu-time");

    *id = profile_event(import->profile, kept, is_time ? "nanoseconds" : "events");
    if (*id >= IMPORT_EVENT_LIMIT)
        return error_new("%s has more than %d events", import->name, IMPORT_EVENT_LIMIT);
    return NULL;
}

void import_ends_early(struct import *import, const char *format, ...)
{
    SCOPED_BUFFER(text);
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    profile_add_noticef(import->profile, "%s is incomplete: %s", import->name,
                        buffer_string(&text));
    import->outcome.is_complete = false;
}

static const struct importer *choose_importer(struct slice start, const char *wanted)
{
    const struct importer *best = NULL;
    enum fit best_fit = FIT_NONE;

    for (size_t i = 0; i < COUNT_OF(importers) && best_fit != FIT_CERTAIN; i++) {
        enum fit fit = !wanted                                   ? importers[i]->recognise(start)
                       : strcmp(wanted, importers[i]->name) == 0 ? FIT_CERTAIN
                                                                 : FIT_NONE;

        if (fit > best_fit) {
            best = importers[i];
            best_fit = fit;
        }
    }
    return best;
}

static struct error *unrecognised(const struct import *import)
{
    if (import->input->fault)
        return error_new("cannot read %s: %s", import->name, import->input->fault);
    return error_hint(error_new("%s is not a hotline recording, nor a profile in another format "
                                "that hotline reads",
                                import->name),
                      "give a perf.data, perf script text, folded stacks, bpftrace's stack maps "
                      "or pprof, or make a recording with: hotline record -- COMMAND");
}

static struct error *read_input(struct import *import)
{
    struct input *input = import->input;
    size_t size = input_fill(input, RECOGNISED_SIZE);
    struct slice start = {(const char *)input->at, size < RECOGNISED_SIZE ? size : RECOGNISED_SIZE};

    if (size == 0 && !input->fault) {
        profile_add_noticef(import->profile, "%s is empty", import->name);
        return NULL;
    }

    const struct importer *importer = choose_importer(start, import->options->format);

    if (!importer)
        return unrecognised(import);
    TRY(importer->read(import));
    if (importer != &importer_recording && importer != &importer_stream)
        profile_set_property(import->profile, IMPORTED_PROPERTY, importer->name);
    if (input->fault)
        import_ends_early(import, "%s", input->fault);
    return flush_samples(import);
}

static struct error *read_path(struct import *import, const char *path)
{
    SCOPED_FREE char *inner = xasprintf("%s/" SESSION_PROFILE_NAME, path);

    if (session_folder_has_chunks(path)) {
        TRY(session_folder_read(import, path));
        return flush_samples(import);
    }
    TRY(input_open(*path && access(inner, F_OK) == 0 ? inner : path, import->name,
                   import->options->progress, &import->input));

    struct error *error = read_input(import);

    input_close(import->input);
    return error;
}

struct error *import_profile(const char *path, const struct import_options *options,
                             struct profile *profile, sample_sink *sink, void *context,
                             struct import_outcome *outcome)
{
    struct import import = {
        .name = strcmp(path, "-") == 0 ? "standard input" : path,
        .options = options,
        .profile = profile,
        .outcome.is_complete = true,
        .sink = sink,
        .context = context,
    };

    struct error *error = read_path(&import, path);

    VECTOR_FREE(&profile->new_samples);
    VECTOR_FREE(&profile->newly_named);
    *outcome = import.outcome;
    return error;
}
