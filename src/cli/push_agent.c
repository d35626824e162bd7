/* `hotline push-agent`: copies the right build of the agent to a device, over ssh. */
#include "agent/builds.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/console.h"
#include "sys/program_run.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

struct push_settings {
    const char *port;
    const char *identity;
    struct string_list ssh_options;
    const char *agents;
    const char *folder;
};

#define FIELD(name) .field = offsetof(struct push_settings, name)

static const struct option_spec OPTIONS[] = {
    {"port", 'p', OPTION_TEXT, FIELD(port), .value_name = "PORT",
     .help = "Of the device's ssh server"},
    {"identity", 'i', OPTION_TEXT, FIELD(identity), .value_name = "FILE",
     .help = "The private key to log in with"},
    {"ssh-option", 'o', OPTION_LIST, FIELD(ssh_options), .value_name = "NAME=VALUE",
     .help = "Passed on to ssh; may repeat"},
    {"agents", 0, OPTION_TEXT, FIELD(agents), .value_name = "DIR",
     .help = "Where the builds are (agents/ beside hotline, or ../lib/hotline/agents)"},
    {"to", 0, OPTION_TEXT, FIELD(folder), .value_name = "DIR",
     .help = "The folder on the device (.hotline/bin, in the user's home)"},
    {0},
};

/* A login script may print anything before this. */
#define MARK "hotline-answer:"

/* uname does not always tell the byte order, nor the word size of programs; an ELF header does. */
static const char DESCRIBE[] = "printf " MARK "%s:%s: \"$(uname -s)\" \"$(uname -m)\"; "
                               "dd if=/bin/sh bs=6 count=1 2>/dev/null";

/* With $folder and $size set. The old file stays until the new one is whole, and runs. */
static const char INSTALL[] =
    "set -e; mkdir -p -- \"$folder\"; cd -- \"$folder\"; new=./.hotline-$$.tmp; "
    "trap \"rm -f $new\" EXIT; cat >$new; [ $(wc -c <$new) -eq $size ]; chmod 755 $new; "
    "version=$($new --version); mv -f $new " AGENT_PROGRAM "; "
    "printf " MARK "%s/" AGENT_PROGRAM " \"$PWD\"";

static char *shell_quote(const char *text)
{
    SCOPED_BUFFER(quoted);

    buffer_append_byte(&quoted, '\'');
    for (; *text; text++)
        if (*text == '\'')
            buffer_append_string(&quoted, "'\\''");
        else
            buffer_append_byte(&quoted, (uint8_t)*text);
    buffer_append_byte(&quoted, '\'');
    return buffer_take_string(&quoted);
}

static void add_option(struct string_list *words, const char *option, const char *value)
{
    if (!value)
        return;
    VECTOR_PUSH(&words->list, option);
    VECTOR_PUSH(&words->list, value);
}

/* The caller frees `*answer`, which is what the script printed after the mark. */
static struct error *run_on_device(const struct push_settings *settings, const char *host,
                                   const char *script, int input_fd, char **answer)
{
    SCOPED_FREE char *quoted = shell_quote(script);
    /* The user's own shell may be of any kind. */
    SCOPED_FREE char *command = xasprintf("sh -c %s", quoted);
    struct string_list words = {0};
    SCOPED_BUFFER(output);

    add_option(&words, "ssh", "-T");
    add_option(&words, "-p", settings->port);
    add_option(&words, "-i", settings->identity);
    VECTOR_EACH (option, &settings->ssh_options.list)
        add_option(&words, "-o", *option);
    add_option(&words, "--", host);
    VECTOR_PUSH(&words.list, command);
    VECTOR_PUSH(&words.list, NULL);

    struct error *error =
        program_run(&(struct program_run){words.list.items, input_fd, 0}, &output);
    const char *mark = memmem(buffer_string(&output), output.size, MARK, strlen(MARK));

    VECTOR_FREE(&words.list);
    *answer = xstrdup(mark ? mark + strlen(MARK) : "");
    return error || mark ? error : error_new("its shell gave no answer");
}

static struct error *detect_build(const struct push_settings *settings, const char *host,
                                  const char **build)
{
    SCOPED_FREE char *answer = NULL;
    struct error *error = run_on_device(settings, host, DESCRIBE, -1, &answer);

    if (error)
        return error_hint(error_context(error, "cannot ask %s what it is", host),
                          "check that `ssh %s` works", host);

    char *header = answer;
    const char *system = strsep(&header, ":");
    const char *machine = strsep(&header, ":");

    if (strcmp(system, "Linux") != 0)
        return error_new("%s runs %s, and the agent needs Linux", host, system);
    if (!header || strlen(header) <= EI_DATA || !text_starts_with(header, ELFMAG))
        return error_new("cannot read /bin/sh on %s, to learn its byte order", host);
    *build =
        agent_build_for(machine, header[EI_CLASS] == ELFCLASS64, header[EI_DATA] == ELFDATA2MSB);
    return *build ? NULL
                  : error_hint(error_new("there is no agent for %s, which %s is", machine, host),
                               "a device with x86_64, aarch64, aarch64_be, armv7 or armeb");
}

static int open_in(const char *folder, const char *below, const char *build)
{
    SCOPED_FREE char *path = xasprintf("%s/%s" AGENT_BUILD_PREFIX "%s", folder, below, build);

    return open(path, O_RDONLY | O_CLOEXEC);
}

static struct error *open_build(const char *given_folder, const char *build, int *fd)
{
    SCOPED_FREE char *own = realpath("/proc/self/exe", NULL);

    if (given_folder) {
        *fd = open_in(given_folder, "", build);
    } else if (own) {
        *strrchr(own, '/') = '\0';
        *fd = open_in(own, "agents/", build);
        if (*fd < 0)
            *fd = open_in(own, "../lib/hotline/agents/", build);
    }
    if (*fd >= 0)
        return NULL;
    return error_hint(error_system(errno, "cannot open " AGENT_BUILD_PREFIX "%s in %s", build,
                                   given_folder ? given_folder : "agents/ beside hotline"),
                      "`make agents`, or name the folder that has it with --agents");
}

static struct error *copy_build(const struct push_settings *settings, const char *host, int fd,
                                char **path)
{
    const char *folder = settings->folder + (text_starts_with(settings->folder, "~/") ? 2 : 0);
    SCOPED_FREE char *quoted = shell_quote(*folder ? folder : ".");
    struct stat file = {0};

    fstat(fd, &file);

    SCOPED_FREE char *script =
        xasprintf("folder=%s; size=%jd; %s", quoted, (intmax_t)file.st_size, INSTALL);
    struct error *error = run_on_device(settings, host, script, fd, path);

    return error ? error_hint(error_context(error, "cannot install the agent on %s", host),
                              "--to DIR, for a folder that has room and lets programs run")
                 : NULL;
}

static struct error *check_host(char **operands)
{
    const char *host = operands[0];

    if (!host || (operands[1] && operands[2]))
        return error_usage("name one device, as USER@HOST");
    for (const char *at = host; *at; at++)
        if ((unsigned char)*at <= ' ' || strchr("'\"`$\\;&|<>(){}", *at))
            return error_usage("'%s' is not the name of a host", host);
    if (!*host || *host == '-' || strstr(host, "@-"))
        return error_usage("'%s' is not the name of a host", host);
    return NULL;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the signature is that of every command. */
static struct error *run_push_agent(const void *options, char **operands, int *status)
{
    struct push_settings settings = *(const struct push_settings *)options;
    const char *host = operands[0];
    SCOPED_FREE char *path = NULL;
    SCOPED_FD fd = -1;
    const char *build = NULL;

    (void)status;
    TRY(check_host(operands));
    if (operands[1])
        settings.port = operands[1];
    if (settings.port && settings.port[strspn(settings.port, "0123456789")])
        return error_usage("'%s' is not a port", settings.port);
    TRY(detect_build(&settings, host, &build));
    TRY(open_build(settings.agents, build, &fd));
    TRY(copy_build(&settings, host, fd, &path));
    console_notice("installed the %s agent on %s; start it there with: %s --listen", build, host,
                   path);
    return NULL;
}

const struct command command_push_agent = {
    .name = "push-agent",
    .synopsis = "[options] [USER@]HOST [PORT]",
    .summary = "Copy the right build of the agent to a device, over ssh",
    .options = OPTIONS,
    .defaults = &(const struct push_settings){.folder = ".hotline/bin"},
    .settings_size = sizeof(struct push_settings),
    .run = run_push_agent,
};
