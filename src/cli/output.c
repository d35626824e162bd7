#include "cli/output.h"

#include "cli/console.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_standard(const char *path)
{
    return strcmp(path, "-") == 0;
}

struct error *output_check_spares(const char *path, const char *input)
{
    struct stat read;
    struct stat written;

    if ((is_standard(input) ? fstat(STDIN_FILENO, &read) : stat(input, &read)) != 0 ||
        (is_standard(path) ? fstat(STDOUT_FILENO, &written) : stat(path, &written)) != 0)
        return NULL;
    if (S_ISREG(read.st_mode) && read.st_dev == written.st_dev && read.st_ino == written.st_ino)
        return error_hint(
            error_new("the report would overwrite the recording that it is made from"),
            "name another file with -o");
    return NULL;
}

struct error *output_open(struct output *output, const char *path)
{
    /* A limit on file size is then an error like any other, and leaves no temporary file. */
    signal(SIGXFSZ, SIG_IGN);
    output->stream = NULL;
    TRY(staged_file_open(&output->file, path, 0666));
    output->stream = fdopen(output->file.fd, "w");
    if (!output->stream)
        return staged_file_error(&output->file, errno);
    output->file.fd = -1;
    return NULL;
}

struct error *output_finish(struct output *output)
{
    int number = !ferror(output->stream) ? 0 : errno ? errno : EIO;

    if (fclose(TAKE(output->stream)) != 0)
        number = errno;
    return number ? staged_file_error(&output->file, number) : staged_file_publish(&output->file);
}

void output_close(struct output *output)
{
    if (output->stream)
        fclose(output->stream);
    staged_file_close(&output->file);
}

struct presentation output_presentation(const struct output *output, size_t top)
{
    return (struct presentation){top, console_width(output->stream),
                                 console_wants_colour(output->stream)};
}

void print_caveat(void *unused, const char *sentence)
{
    (void)unused;
    console_notice("%s", sentence);
}
