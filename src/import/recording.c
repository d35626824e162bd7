/* hotline's own recordings. */
#include "import/importer.h"
#include "profile/recording_reader.h"

static enum fit recognise(struct slice start)
{
    return slice_starts_with(start, "SQLite format 3") ? FIT_CERTAIN : FIT_NONE;
}

static struct error *read_recording(struct import *import)
{
    struct time_range wanted = import->options->wanted;
    SCOPED_RECORDING_READER(reader);
    int fd;

    TRY(input_as_file(import->input, import->name, &fd));
    TRY(recording_reader_open(fd, import->name, import->profile, &reader));
    import->outcome.is_complete = recording_reader_is_complete(reader);
    import->outcome.has_times = true;
    return recording_reader_samples(reader, wanted.to_ns ? wanted : ALL_TIME, import->sink,
                                    import->context);
}

const struct importer importer_recording = {"recording", recognise, read_recording};
