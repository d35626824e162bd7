/* Does what each kind of event asks. */
#include "base/clock.h"
#include "base/file.h"
#include "trace/session_parts.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    COMMAND_OUTPUT_LIMIT = 256 * MIB,
    READ_SIZE = 16 * KIB,
    INTERRUPT_CHECK_MS = 100,
};

static const uint64_t BACKLOG_PATIENCE_NS = NS_PER_SECOND;

static unsigned count_interrupts(const struct trace_session *session)
{
    const struct trace_sink *sink = &session->options.sink;

    return sink->count_interrupts ? sink->count_interrupts(sink->context) : 0;
}

/* Returns an errno. The host may have blocked signals, which the shell must not inherit. */
static int spawn_shell(char *command, int output_fd, bool stands_apart, pid_t *pid)
{
    char *arguments[] = {"sh", "-c", command, NULL};
    posix_spawn_file_actions_t redirections;
    posix_spawnattr_t attributes;
    sigset_t none, all;

    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(
        &attributes, POSIX_SPAWN_SETSIGMASK |
                         (stands_apart ? POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP : 0));
    posix_spawn_file_actions_init(&redirections);
    if (stands_apart)
        posix_spawn_file_actions_addopen(&redirections, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&redirections, output_fd, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&redirections, output_fd, STDERR_FILENO);

    int number = posix_spawn(pid, "/bin/sh", &redirections, &attributes, arguments, environ);

    posix_spawn_file_actions_destroy(&redirections);
    posix_spawnattr_destroy(&attributes);
    return number;
}

/* Reads as `fd_read_all` does, and does to the shell what a terminal would. */
static bool read_from_afar(const struct trace_session *session, pid_t shell, int fd,
                           struct buffer *output)
{
    for (unsigned seen = count_interrupts(session); output->size < COMMAND_OUTPUT_LIMIT;) {
        bool is_ready = poll(&(struct pollfd){fd, POLLIN, 0}, 1, INTERRUPT_CHECK_MS) > 0;
        ssize_t size = is_ready ? read(fd, buffer_reserve(output, READ_SIZE), READ_SIZE) : 0;
        unsigned interrupts = count_interrupts(session);

        if (is_ready && size <= 0)
            return size == 0;
        output->size += (size_t)size;
        if (interrupts == TRACE_ABANDONED)
            return kill(-shell, SIGKILL) == 0;
        if (interrupts > seen)
            kill(-shell, SIGINT);
        seen = interrupts;
    }
    errno = EFBIG;
    return false;
}

static struct error *run_command(const struct trace_session *session, char *command,
                                 struct buffer *output)
{
    bool is_afar = session->options.sink.is_elsewhere;
    int ends[2];
    pid_t pid;

    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_system(errno, "cannot run '%s'", command);

    int number = spawn_shell(command, ends[1], is_afar, &pid);
    bool has_started = number == 0;

    close(ends[1]);
    if (has_started && !(is_afar ? read_from_afar(session, pid, ends[0], output)
                                 : fd_read_all(ends[0], COMMAND_OUTPUT_LIMIT, output)))
        number = errno;
    close(ends[0]);
    if (has_started)
        TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    return number ? error_system(number, "cannot run '%s'", command) : NULL;
}

static struct error *read_start_of_file(const char *path, uint64_t limit, struct buffer *content)
{
    /* A pipe or a device with nothing to give must not hold up the session. */
    SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

    if (fd < 0)
        return error_new("failed to open file '%s' (%s)", path, strerror(errno));
    while (content->size < limit) {
        size_t wanted = limit - content->size < READ_SIZE ? limit - content->size : READ_SIZE;
        ssize_t size = TEMP_FAILURE_RETRY(read(fd, buffer_reserve(content, wanted), wanted));

        if (size < 0 && errno != EAGAIN)
            return error_system(errno, "cannot read '%s'", path);
        if (size <= 0)
            break;
        content->size += (size_t)size;
    }
    return NULL;
}

static struct error *relay(struct trace_session *session, const struct action *action,
                           const uint8_t *payload)
{
    SCOPED_BUFFER(operand);
    SCOPED_BUFFER(content);

    printer_expand(session->printer, action, payload, &operand);
    TRY(action->kind == ACTION_SYSTEM
            ? run_command(session, buffer_string(&operand), &content)
            : read_start_of_file(buffer_string(&operand), session->plan->config.max_cat_bytes,
                                 &content));
    printer_relay(session->printer, action, buffer_string(&content), content.size);
    return NULL;
}

/* Asked for by name, a map with neither key nor buckets prints as zero even if it was never set. */
static void mark_as_set(const struct script_map *map, struct map_snapshot *snapshot)
{
    const uint64_t is_set = 1;

    if (!map->key && !map->bucket_count && snapshot->count)
        memcpy(snapshot->entries.data + map->key_size + map->value_size - sizeof(is_set), &is_set,
               sizeof(is_set));
}

static struct error *print_map(struct trace_session *session, const struct action *action)
{
    TRY((action->also_clears ? storage_take : storage_read)(&session->storage, action->map,
                                                            &session->snapshot));
    if (action->kind == ACTION_PRINT_MAP)
        mark_as_set(action->map, &session->snapshot);
    printer_map(session->printer, action->map, &session->snapshot, action->top, action->divisor);
    return NULL;
}

void session_print_map(struct trace_session *session, const struct script_map *map)
{
    session_complain(session, print_map(session, &(struct action){.map = map}));
}

static struct error *carry_out(struct trace_session *session, const struct action *action,
                               const uint8_t *payload)
{
    uint64_t address;

    switch (action->kind) {
    case ACTION_SYSTEM:
    case ACTION_CAT:
        return relay(session, action, payload);
    case ACTION_UNWATCH:
        memcpy(&address, payload, sizeof(address));
        machine_unwatch(session->machine, address);
        return NULL;
    case ACTION_PRINT_MAP:
        return print_map(session, action);
    case ACTION_CLEAR:
        return storage_take(&session->storage, action->map, &session->snapshot);
    case ACTION_ZERO:
        return storage_zero(&session->storage, action->map);
    case ACTION_EXIT:
        session->has_exited = true;
        return NULL;
    default:
        session->error_count += action->kind == ACTION_ERRORF;
        printer_event(session->printer, action, payload);
        return NULL;
    }
}

void session_forget_interrupts(struct trace_session *session)
{
    session->past_interrupts = count_interrupts(session);
    session->gives_up_at = 0;
}

/* These can come faster than they are carried out, for long enough that the backlog takes hours. */
static bool gives_up(struct trace_session *session, enum action_kind kind)
{
    if (kind != ACTION_SYSTEM && kind != ACTION_CAT && kind != ACTION_PRINT_MAP)
        return false;
    if (!session->gives_up_at && count_interrupts(session) > session->past_interrupts)
        session->gives_up_at = clock_now(CLOCK_MONOTONIC) + BACKLOG_PATIENCE_NS;
    return session->gives_up_at && clock_now(CLOCK_MONOTONIC) > session->gives_up_at;
}

void session_carry_out(struct trace_session *session, const struct action *action,
                       const uint8_t *payload)
{
    if (gives_up(session, action->kind))
        __atomic_add_fetch(&session->storage.state->lost_events, 1, __ATOMIC_RELAXED);
    else
        session_complain(session, carry_out(session, action, payload));
}
