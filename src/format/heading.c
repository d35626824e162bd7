#include "format/heading.h"

#include "format/wording.h"

struct heading heading_of_report(const struct report *report, const char *default_title)
{
    const char *target = property_value(report->profile, "target");
    struct heading heading = {.title = target ? target : default_title};
    SCOPED_BUFFER(summary);

    describe_summary(report, &summary);
    VECTOR_PUSH(&heading.lines, arena_strdup(&heading.texts, buffer_string(&summary)));
    return heading;
}

void heading_deinit(struct heading *heading)
{
    VECTOR_FREE(&heading->lines);
    VECTOR_FREE(&heading->notes);
    arena_deinit(&heading->texts);
}

void heading_add_note(void *context, const char *sentence)
{
    struct heading *heading = context;

    VECTOR_PUSH(&heading->notes, arena_strdup(&heading->texts, sentence));
}
