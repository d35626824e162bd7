/* A JVM starts to listen on /tmp/.java_pidPID when it gets SIGQUIT and finds /tmp/.attach_pidPID.
 * The signal ends any other program, and makes a JVM that may not listen print its threads. */
#include "runtime/jvm_attach.h"

#include "base/file.h"
#include "base/reader.h"
#include "base/text.h"

#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>

enum {
    FIRST_RELEASE_WITH_MAP = 16,
    REPLY_LIMIT = 512,
    NAME_SIZE = 40,
};

/* The protocol's version, and a command with three arguments. */
static const char REQUEST[] = "1\0jcmd\0Compiler.perfmap\0\0";

/* What `jstat` reads, unless -XX:-UsePerfData or -XX:+PerfDisableSharedMem withholds it. */
static void read_counters(const struct generated_code *code, struct buffer *counters)
{
    SCOPED_FREE char *maps = file_read_text("/proc/%u/maps", code->folder);
    char *path = maps ? strstr(maps, " /tmp/hsperfdata_") : NULL;

    if (!path)
        return;
    path[strcspn(path, "\n")] = 0;

    SCOPED_FD fd = file_view_open(code->home.view, path + 1, REFUSE_FINAL_LINK);

    if (fd >= 0 && !fd_read_all(fd, 4 * MIB, counters))
        counters->size = 0;
}

/* A counter's name follows its header, which ends with the offset of its value. */
static const char *counter_text(const struct buffer *counters, const char *name)
{
    const size_t header_size = 20;
    const uint8_t *found =
        counters->size ? memmem(counters->data, counters->size, name, strlen(name) + 1) : NULL;
    size_t position = found ? (size_t)(found - counters->data) : 0;
    struct reader reader = reader_of(counters->data, counters->size, HOST_IS_BIG_ENDIAN);

    if (position < header_size)
        return "";
    reader_seek(&reader, position - sizeof(uint32_t));
    reader_seek(&reader, position - header_size + reader_u32(&reader));
    return reader_string(&reader);
}

char *jvm_read_options(const struct generated_code *code)
{
    SCOPED_BUFFER(counters);

    read_counters(code, &counters);
    /* Each counter is cut at 1,024 bytes. */
    return xasprintf("%s %s %s", counter_text(&counters, "java.rt.vmFlags"),
                     counter_text(&counters, "java.rt.vmArgs"), code->options);
}

static struct error *check_settings(const struct generated_code *code)
{
    SCOPED_BUFFER(counters);

    read_counters(code, &counters);

    const char *abilities = counter_text(&counters, "sun.rt.jvmCapabilities");
    const char *release = counter_text(&counters, "java.property.java.vm.specification.version");
    const char *options = code->options;

    if (release[0] && strtol(release, NULL, 10) < FIRST_RELEASE_WITH_MAP)
        return error_hint(error_new("it is older than Java %d", FIRST_RELEASE_WITH_MAP),
                          "load perf's libperf-jvmti.so with -agentpath");
    if (abilities[0] ? abilities[0] != '1' : strstr(options, "+DisableAttachMechanism") != NULL)
        return error_new("it runs with -XX:+DisableAttachMechanism");
    if (!abilities[0] && (!options[0] || strstr(options, " @") || options[0] == '@' ||
                          strstr(options, "-XX:Flags=") || strstr(options, "-XX:VMOptionsFile=")))
        return error_hint(error_new("its options are in a file, and may forbid that"),
                          "run `jcmd %u VM.version` once", code->home.pid);
    return NULL;
}

static bool catches_quit(uint32_t folder)
{
    SCOPED_FREE char *status = file_read_text("/proc/%u/status", folder);
    const char *field = status ? strstr(status, "\nSigCgt:") : NULL;

    return field && strtoull(field + strlen("\nSigCgt:"), NULL, 16) >> (SIGQUIT - 1) & 1;
}

/* HotSpot starts these in this order, and -Xrs leaves out the second. Its name is too long for
 * Linux, and releases shorten it in different ways. */
static bool awaits_signals(const struct generated_code *code)
{
    static const char *const wanted[] = {"VM Thread", "Signal ", "Service Thread"};
    SCOPED_TASKS(threads);
    unsigned seen = 0;

    proc_list_threads(&code->procfs, code->home.pid, &threads);
    VECTOR_EACH (thread, &threads.list) {
        struct proc_stat stat;

        if (!proc_read_stat(code->folder, thread->folder, &stat) || stat.state == 'T' ||
            stat.state == 't')
            continue;
        for (size_t i = 0; i < COUNT_OF(wanted); i++)
            seen |= (unsigned)text_starts_with(stat.name, wanted[i]) << i;
        if (seen == (1U << COUNT_OF(wanted)) - 1)
            return catches_quit(code->folder);
    }
    return false;
}

static void name_knock_file(const struct generated_code *code, char name[NAME_SIZE])
{
    snprintf(name, NAME_SIZE, ".attach_pid%u", code->home.inner_pid);
}

static void end_knock(struct jvm_request *request, const struct generated_code *code)
{
    char name[NAME_SIZE];

    name_knock_file(code, name);
    if (request->made_knock_file)
        file_view_remove(code->home.view, "/tmp", name);
    request->has_knocked = request->made_knock_file = false;
}

static struct error *knock(struct jvm_request *request, const struct generated_code *code)
{
    char name[NAME_SIZE];

    if (request->has_knocked || !awaits_signals(code))
        return NULL;
    TRY(check_settings(code));
    name_knock_file(code, name);
    /* The JVM would ignore another user's, which we cannot remove either. */
    file_view_remove(code->home.view, "/tmp", name);
    request->made_knock_file = file_view_create(code->home.view, "/tmp", name);
    if (!request->made_knock_file)
        return error_system(errno, "cannot create /tmp/%s", name);
    /* That took time, in which the pid may have passed to another process. */
    if (!generated_code_is_running(code))
        return error_new("it has ended");
    request->has_knocked = kill((pid_t)code->home.pid, SIGQUIT) == 0;
    return request->has_knocked ? NULL : error_system(errno, "cannot signal it");
}

static struct error *send_request(struct jvm_request *request, const struct generated_code *code)
{
    char path[NAME_SIZE];
    struct ucred peer;
    socklen_t size = sizeof(peer);

    snprintf(path, sizeof(path), "/tmp/.java_pid%u", code->home.inner_pid);

    SCOPED_FD fd = file_view_connect(code->home.view, path);

    /* A socket that refuses was left by an earlier process. */
    if (fd < 0 && (errno == ENOENT || errno == ECONNREFUSED))
        return knock(request, code);
    if (fd < 0)
        return errno == EAGAIN ? NULL : error_system(errno, "cannot connect to %s", path);
    end_knock(request, code);
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
        (uint32_t)peer.pid != code->home.pid)
        return error_new("another process listens on %s", path);
    if (send(fd, REQUEST, sizeof(REQUEST), MSG_NOSIGNAL) == sizeof(REQUEST))
        request->socket = fd_take(&fd);
    request->reply.size = 0;
    return NULL;
}

/* A line with a status, and then whatever the command printed. */
static struct error *take_reply(struct jvm_request *request, enum jvm_progress *progress)
{
    struct buffer *reply = &request->reply;
    ssize_t count = 0;

    while (reply->size < REPLY_LIMIT &&
           (count = read(request->socket, buffer_reserve(reply, REPLY_LIMIT), REPLY_LIMIT)) > 0)
        reply->size += (size_t)count;
    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        return NULL;
    fd_close(&request->socket);

    const char *text = buffer_string(reply);
    const char *words = strchr(text, '\n');

    *progress = words ? JVM_DONE : JVM_NOT_READY;
    if (!words || (text_starts_with(text, "0\n") && !strstr(words, "Failed")))
        return NULL;
    return error_new("it answered \"%.*s\"", (int)strcspn(words + 1, "\n"), words + 1);
}

struct error *jvm_request_map(struct jvm_request *request, const struct generated_code *code,
                              enum jvm_progress *progress)
{
    if (request->socket < 0)
        TRY(send_request(request, code));
    *progress = request->socket >= 0 || request->has_knocked ? JVM_UNDER_WAY : JVM_NOT_READY;
    return request->socket >= 0 ? take_reply(request, progress) : NULL;
}

void jvm_request_deinit(struct jvm_request *request, const struct generated_code *code)
{
    end_knock(request, code);
    fd_close(&request->socket);
    buffer_deinit(&request->reply);
}
