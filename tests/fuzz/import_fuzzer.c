/* A libFuzzer target, built once for each IMPORTER. Any bytes give an error, or a profile whose ids
 * are sound and whose reports can be written. docs/hardening.md says how to run it. */
#include "base/file.h"
#include "format/format.h"
#include "import/importer.h"
#include "profile/profile_check.h"

#include <sys/mman.h>

#ifndef IMPORTER
#define IMPORTER importer_folded
#endif

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct error *add_samples(void *context, const struct sample *samples, size_t count)
{
    const struct profile *profile = ((const struct tally *)context)->profile;

    for (size_t i = 0; i < count; i++)
        if (samples[i].stack >= profile->stacks.count ||
            samples[i].thread >= profile->threads.count ||
            samples[i].event >= profile->events.count)
            abort();
    return tally_add(context, samples, count);
}

static void write_reports(struct profile *profile, const struct tally *tally)
{
    struct report report = {.profile = profile, .tally = tally, .presentation.top = 5};
    FILE *out = fopen("/dev/null", "we");

    if (!out || failed(profile_check(profile)))
        abort();
    format_text.write(&report, out);
    format_folded.write(&report, out);
    fclose(out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED_FD fd = memfd_create("input", MFD_CLOEXEC);
    SCOPED_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
    /* Made-up paths then lead to none of this machine's files. */
    struct import_options options = {.places.sysroot = getenv("FUZZ_ROOT"),
                                     .format = IMPORTER.name};
    CLEANUP(profile_deinit) struct profile profile;
    CLEANUP(tally_deinit) struct tally tally;
    struct import_outcome outcome;

    profile_init(&profile);
    tally_init(&tally, &profile, (struct selection){.time = ALL_TIME});
    if (!fd_write_all(fd, data, size))
        abort();
    IMPORTER.recognise((struct slice){(const char *)data, size});
    if (!failed(import_profile(path, &options, &profile, add_samples, &tally, &outcome)))
        write_reports(&profile, &tally);
    return 0;
}
