#include "service/annotate.h"

#include "base/clock.h"
#include "profile/shown_location.h"
#include "service/function_lookup.h"
#include "service/line_heat.h"
#include "service/plain_name.h"

#include <sys/stat.h>

struct weighed_line {
    uint32_t function;
    uint32_t file;
    uint32_t number;
    uint32_t last_entry; /* plus one; so that a stack counts once */
    uint64_t self;
    uint64_t total;
};

struct annotator {
    struct annotation *annotation;
    struct profile *profile;
    uint32_t function; /* stands for all of its parts */
    VECTOR(struct weighed_line) lines;
    struct row_index index;
};

static void weigh_line(struct annotator *annotator, struct weighed_line key, uint64_t self,
                       uint64_t total)
{
    uint32_t id = INTERN_ROW(&annotator->index, &annotator->lines,
                             offsetof(struct weighed_line, last_entry), &key);
    struct weighed_line *line = &annotator->lines.items[id];

    line->self += self;
    if (line->total == 0 || line->last_entry != key.last_entry)
        line->total += total;
    line->last_entry = key.last_entry;
}

/* Weighs the function's innermost call, and all that is inlined there. */
static void weigh_entry(struct annotator *annotator, const struct function_calls *calls,
                        uint32_t entry_id)
{
    const struct profile *profile = annotator->profile;
    struct annotation *annotation = annotator->annotation;
    const struct tally_entry *entry = &annotation->report.tally->entries.items[entry_id];
    uint32_t stack = calls->in_stacks[entry->stack];
    uint32_t innermost = profile->frames.items[profile->stacks.items[stack].frame].location;
    uint32_t own = calls->in_locations[innermost];
    uint64_t weight = tally_weight_of(annotation->report.tally, entry);
    uint64_t self = stack == entry->stack ? weight : 0;

    if (!stack || !weight)
        return;
    annotation->total += weight;
    *(innermost == own ? &annotation->self : &annotation->inlined) += self;
    for (uint32_t at = innermost; at != profile->locations.items[own].inlined_into;) {
        const struct location *location = &profile->locations.items[at];
        struct weighed_line key = {at == own ? annotator->function : location->function,
                                   location->file, location->line, .last_entry = entry_id + 1};

        weigh_line(annotator, key, at == innermost ? self : 0, weight);
        at = location->inlined_into;
    }
}

static void weigh_lines(struct annotator *annotator)
{
    struct profile *profile = annotator->profile;

    /* So that a function with no symbol can be asked for too. */
    for (uint32_t frame = 1; frame < profile->frames.count; frame++)
        if (profile->frames.items[frame].kind != FRAME_CUT)
            profile->frames.items[frame].location = shown_location(profile, frame);

    SCOPED_FREE bool *is_wanted = xcalloc(profile->functions.count, sizeof(bool));

    for (uint32_t id = 1; id < profile->functions.count; id++)
        is_wanted[id] = are_parts_of_one_function(profile, id, annotator->function);

    CLEANUP(function_calls_deinit)
    struct function_calls calls = function_calls_find(profile, is_wanted);

    for (uint32_t id = 0; id < annotator->annotation->report.tally->entries.count; id++)
        weigh_entry(annotator, &calls, id);
}

static int compare_lines(const void *left, const void *right)
{
    const struct weighed_line *a = left;
    const struct weighed_line *b = right;

    if (a->function != b->function)
        return COMPARE(a->function, b->function);
    return a->file != b->file ? COMPARE(a->file, b->file) : COMPARE(a->number, b->number);
}

static int compare_parts(const void *left, const void *right)
{
    const struct annotated_part *a = left;
    const struct annotated_part *b = right;

    if (a->is_inlined != b->is_inlined)
        return COMPARE(a->is_inlined, b->is_inlined);
    return a->total != b->total ? COMPARE(b->total, a->total) : strcmp(a->function, b->function);
}

static const char *plain_name_of(struct annotation *annotation, uint32_t function)
{
    const char *name = function_name(annotation->report.profile, function);

    return arena_strndup(&annotation->texts, name, plain_name_length(name));
}

static void divide_into_parts(struct annotator *annotator)
{
    struct annotation *annotation = annotator->annotation;

    VECTOR_SORT(&annotator->lines, compare_lines);
    VECTOR_EACH (line, &annotator->lines) {
        if (line == annotator->lines.items || line[-1].function != line->function ||
            line[-1].file != line->file)
            VECTOR_PUSH(
                &annotation->parts,
                (struct annotated_part){plain_name_of(annotation, line->function),
                                        line->function != annotator->function,
                                        .file = profile_text(annotator->profile, line->file)});

        struct annotated_part *part = &VECTOR_LAST(&annotation->parts);

        part->total += line->total;
        VECTOR_PUSH(&part->lines,
                    (struct annotated_line){line->number, line->self, line->total, NULL});
    }
    VECTOR_SORT(&annotation->parts, compare_parts);
}

static void add_notice(struct annotation *annotation, const char *notice)
{
    VECTOR_EACH (known, &annotation->notices)
        if (strcmp(*known, notice) == 0)
            return;
    VECTOR_PUSH(&annotation->notices, notice);
}

static void add_text(struct annotation *annotation, struct annotated_part *part,
                     const struct source_text *source, uint32_t context)
{
    SCOPED_FREE struct annotated_line *weighed = part->lines.items;
    size_t count = part->lines.count;
    uint64_t next = 1;

    memset(&part->lines, 0, sizeof(part->lines));
    for (size_t i = 0; i < count; i++) {
        uint64_t number = weighed[i].number;
        uint64_t end = number ? number + context + 1 : 0;

        if (i + 1 < count && end > weighed[i + 1].number)
            end = weighed[i + 1].number;
        /* One line takes no more room than the mark that it is left out. */
        if (number > next + context + (next > 1))
            next = number - context;
        for (; next < number && next <= source->lines.count; next++)
            VECTOR_PUSH(&part->lines, (struct annotated_line){.number = (uint32_t)next});
        VECTOR_PUSH(&part->lines, weighed[i]);
        for (next = number + 1; next < end && next <= source->lines.count; next++)
            VECTOR_PUSH(&part->lines, (struct annotated_line){.number = (uint32_t)next});
    }
    VECTOR_EACH (line, &part->lines)
        if (line->number && line->number <= source->lines.count)
            line->text = arena_strdup(&annotation->texts, source->lines.items[line->number - 1]);
}

/* Why the file may not be what was compiled, or NULL. */
static const char *doubt_about(const struct annotated_part *part, const struct source_text *source,
                               const struct profile *profile)
{
    struct stat status;

    if (VECTOR_LAST(&part->lines).number > source->lines.count)
        return "is shorter than the source that was compiled";
    if (profile->started_unix_ns && stat(part->found_at, &status) == 0 &&
        status.st_mtime > (time_t)(profile->started_unix_ns / NS_PER_SECOND))
        return "is newer than the profile";
    return NULL;
}

static struct error *add_source(struct annotation *annotation, struct annotated_part *part,
                                const struct annotation_request *request)
{
    CLEANUP(source_text_deinit) struct source_text source = {0};
    SCOPED_FREE char *found_at = NULL;
    struct arena *texts = &annotation->texts;
    struct source_origin origin = {annotation->report.profile, annotation->object, part->file};
    struct error *error = source_text_find(&source, part->file, &request->places, &found_at);
    bool is_downloaded = error && source_text_download(&source, request->debuginfod, origin,
                                                       WAIT_FULLY) == SOURCE_IS_HERE;

    if (error && !is_downloaded)
        return error;
    if (failed(error)) {
        free(found_at);
        found_at = debuginfod_path_of(request->debuginfod, source_artifact(origin));
    }
    part->found_at = arena_strdup(texts, found_at);

    const char *doubt = is_downloaded ? NULL : doubt_about(part, &source, origin.profile);

    if (doubt)
        add_notice(annotation,
                   arena_printf(texts, "%s %s, so its lines may have moved", found_at, doubt));
    add_text(annotation, part, &source, request->context);
    return NULL;
}

static void add_sources(struct annotation *annotation, const struct annotation_request *request)
{
    bool has_files = false;
    bool has_failed = false;

    VECTOR_EACH (part, &annotation->parts) {
        struct error *error = *part->file ? add_source(annotation, part, request) : NULL;

        if (error && !has_failed)
            add_notice(annotation,
                       arena_printf(
                           &annotation->texts,
                           "%s; --source-dir DIR or --path-map FROM=TO finds source that has moved",
                           error->message));
        has_files |= *part->file != '\0';
        has_failed |= failed(error);
    }
    if (!has_files)
        add_notice(annotation, "the profile has no lines for this function; record a build with "
                               "-g, or give its debug files with --debug-dir DIR");
}

void annotation_weigh(struct annotation *annotation, struct analysis *analysis, uint32_t function)
{
    struct annotator annotator = {annotation, &analysis->profile, .function = function};

    *annotation = (struct annotation){.report = analysis_report(analysis)};
    annotation->function = plain_name_of(annotation, annotator.function);
    annotation->object = analysis->profile.functions.items[annotator.function].object;
    weigh_lines(&annotator);
    divide_into_parts(&annotator);
    VECTOR_FREE(&annotator.lines);
    row_index_deinit(&annotator.index);
}

struct error *annotation_init(struct annotation *annotation, struct analysis *analysis,
                              const struct annotation_request *request)
{
    uint32_t function;

    *annotation = (struct annotation){0};
    TRY(find_function(analysis, request->function, request->object, &function));
    annotation_weigh(annotation, analysis, function);
    add_sources(annotation, request);
    return NULL;
}

void annotation_deinit(struct annotation *annotation)
{
    VECTOR_EACH (part, &annotation->parts)
        VECTOR_FREE(&part->lines);
    VECTOR_FREE(&annotation->parts);
    VECTOR_FREE(&annotation->notices);
    arena_deinit(&annotation->texts);
}
