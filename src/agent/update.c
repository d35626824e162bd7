/* Replaces the agent's own file with a published build. */
#include "agent/builds.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/reader.h"
#include "base/text.h"
#include "net/http_client.h"
#include "profile/staged_file.h"
#include "sys/program_run.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <mbedtls/md.h>
#include <strings.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

enum {
    DIGEST_SIZE = 32,
    DIGEST_DIGITS = 2 * DIGEST_SIZE,
};

static const size_t SUMS_LIMIT = MIB;
static const size_t PROGRAM_LIMIT = 32 * MIB;
static const uint64_t TRIAL_NS = 30 * NS_PER_SECOND;

static struct error *fetch_published(const struct update_source *source, const char *name,
                                     size_t limit, int cancel_fd, struct buffer *content)
{
    SCOPED_FREE char *url =
        xasprintf("%s%s%s", source->url, text_ends_with(source->url, "/") ? "" : "/", name);

    return http_download(&(struct download){url, source->authorities, limit, cancel_fd}, content);
}

/* Lines are as sha256sum prints them. Returns where the digits start, or NULL. */
static const char *find_digest(char *sums, const char *name)
{
    sums += text_starts_with(sums, "\xef\xbb\xbf") ? 3 : 0;
    for (char *line; (line = strsep(&sums, "\r\n"));) {
        size_t digits = strspn(line, "0123456789abcdefABCDEF");
        const char *file = line + digits + strspn(line + digits, " *");

        /* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): an error is never NULL. */
        if (digits == DIGEST_DIGITS && strcmp(path_basename(file), name) == 0)
            return line;
    }
    return NULL;
}

static bool has_digest(const struct buffer *content, const char *digits)
{
    uint8_t digest[DIGEST_SIZE];
    SCOPED_BUFFER(text);

    if (mbedtls_md(mbedtls_md_info_from_type(MBEDTLS_MD_SHA256), content->data, content->size,
                   digest) != 0)
        return false;
    buffer_append_hex(&text, digest, sizeof(digest));
    return strncasecmp(buffer_string(&text), digits, DIGEST_DIGITS) == 0;
}

static bool file_has_digest(const char *path, const char *digits)
{
    SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC);
    SCOPED_BUFFER(content);

    return fd >= 0 && fd_read_all(fd, PROGRAM_LIMIT, &content) && has_digest(&content, digits);
}

static struct error *find_own_file(char path[PATH_MAX])
{
    const char *const replaced = " (deleted)";
    ssize_t length = readlink("/proc/self/exe", path, PATH_MAX - 1);

    if (length < 0)
        return error_system(errno, "cannot find this program's file");
    path[length] = '\0';
    if (text_ends_with(path, replaced))
        path[(size_t)length - strlen(replaced)] = '\0';
    return NULL;
}

static struct error *stage(struct staged_file *file, const char *path, const struct buffer *program)
{
    struct stat old = {.st_mode = 0755, .st_uid = (uid_t)-1, .st_gid = (gid_t)-1};

    stat(path, &old);
    TRY(staged_file_open(file, path, S_IRWXU));
    /* Only root may keep another's ownership. */
    if (!fd_write_all(file->fd, program->data, program->size) ||
        (fchown(file->fd, old.st_uid, old.st_gid) != 0 && errno != EPERM) ||
        fchmod(file->fd, old.st_mode & (S_IRWXU | S_IRWXG | S_IRWXO)) != 0 || fsync(file->fd) != 0)
        return staged_file_error(file, errno);
    /* A file cannot run while it is open for writing. */
    fd_close(&file->fd);
    return NULL;
}

static struct error *ask_version(const struct staged_file *file, struct buffer *version)
{
    SCOPED_FREE char *path = xasprintf("%.*s%s", (int)(path_basename(file->path) - file->path),
                                       file->path, file->temporary_name);
    struct error *error = program_run(
        &(struct program_run){(const char *[]){path, "--version", NULL}, -1, TRIAL_NS}, version);

    if (error)
        return error_context(error, "the download does not run here, so nothing was replaced");
    if (!text_starts_with(buffer_string(version), AGENT_PROGRAM " "))
        return error_new("the download is not " AGENT_PROGRAM ", so nothing was replaced");
    version->size = strcspn(buffer_string(version), "\n");
    return NULL;
}

static struct error *install(const char *path, const struct buffer *program, char **outcome)
{
    CLEANUP(staged_file_close) struct staged_file file = {.fd = -1, .folder_fd = -1};
    SCOPED_BUFFER(version);
    struct error *error = stage(&file, path, program);

    if (error)
        return error_hint(error, "as a user who may write to its folder, with room for a copy");
    TRY(ask_version(&file, &version));
    TRY(staged_file_publish(&file));
    *outcome = xasprintf("updated %s from " HOTLINE_VERSION " to %s; restart the agent to use it",
                         path, buffer_string(&version) + strlen(AGENT_PROGRAM " "));
    return NULL;
}

static struct error *name_own_build(char **name)
{
    struct utsname host = {0};

    uname(&host);

    const char *build = agent_build_for(host.machine, sizeof(void *) == 8, HOST_IS_BIG_ENDIAN);

    if (!build)
        return error_new("no build is published for %s", host.machine);
    *name = xasprintf(AGENT_BUILD_PREFIX "%s", build);
    return NULL;
}

static struct error *check_source(const struct update_source *source)
{
    if (!source->is_possible)
        return error_hint(
            error_new("this is the whole of hotline, and only " AGENT_PROGRAM " updates itself"),
            "update it the way it was installed");
    if (!source->url)
        return error_hint(error_new("no address is set to update from"),
                          "--update-url URL or HOTLINE_UPDATE_URL, naming a folder that has "
                          "SHA256SUMS and the builds of `make agents`");
    return NULL;
}

struct error *agent_update(const struct update_source *source, int cancel_fd, char **outcome)
{
    SCOPED_FREE char *name = NULL;
    SCOPED_BUFFER(sums);
    SCOPED_BUFFER(program);
    char path[PATH_MAX];

    TRY(check_source(source));
    TRY(name_own_build(&name));
    TRY(find_own_file(path));
    TRY(fetch_published(source, "SHA256SUMS", SUMS_LIMIT, cancel_fd, &sums));

    const char *digest = find_digest(buffer_string(&sums), name);

    if (!digest)
        return error_new("SHA256SUMS at %s has no line for %s", source->url, name);
    if (file_has_digest(path, digest)) {
        *outcome = xasprintf("%s is already up to date", path);
        return NULL;
    }
    TRY(fetch_published(source, name, PROGRAM_LIMIT, cancel_fd, &program));
    if (!has_digest(&program, digest))
        return error_hint(error_new("%s does not match SHA256SUMS, so nothing was replaced", name),
                          "again, in case a release was under way");
    return install(path, &program, outcome);
}
