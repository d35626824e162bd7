/* A flame graph in one SVG file. */
#include "format/flame.h"
#include "format/wording.h"

static void write_svg(const struct report *report, FILE *out)
{
    CLEANUP(heading_deinit) struct heading heading = heading_of_report(report, "Flame graph");
    SCOPED_BUFFER(picture);

    describe_other_events(report, heading_add_note, &heading);
    describe_caveats(report, heading_add_note, &heading);
    flame_append(&picture, report, &heading);
    fwrite(picture.data, 1, picture.size, out);
}

const struct format format_svg = {.write = write_svg};
