#include "trace/packets.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/vector.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>

enum {
    PAGES_PER_CPU = 256,
    LINK_TYPE_RAW_IP = 101,
    LONGEST_PACKET = 65535,
};

struct pcap_header {
    uint32_t magic;
    uint16_t major, minor;
    uint32_t unused[2];
    uint32_t longest_packet;
    uint32_t link_type;
};

struct pcap_record {
    uint32_t seconds, microseconds;
    uint32_t saved_size, original_size;
};

struct packet_event {
    uint64_t action;
    uint64_t boot_time;
    uint64_t length;
    uint64_t skipped;
};

struct pcap_file {
    const char *path;
    int fd;
    struct buffer unwritten;
};

struct packets {
    const struct plan *plan;
    struct perf_buffer *rings;
    VECTOR(struct pcap_file) files;
    uint64_t real_minus_boot;
    uint64_t lost;
};

static struct pcap_file *find_file(struct packets *packets, const char *path)
{
    VECTOR_EACH (file, &packets->files)
        if (strcmp(file->path, path) == 0)
            return file;
    return NULL;
}

static struct error *add_file(struct packets *packets, const char *path)
{
    static const struct pcap_header header = {0xa1b2c3d4,      2, 4, {0}, LONGEST_PACKET,
                                              LINK_TYPE_RAW_IP};
    struct pcap_file file = {path, open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666), {0}};

    if (file.fd < 0)
        return error_system(errno, "cannot create %s for skboutput()", path);
    buffer_append(&file.unwritten, &header, sizeof(header));
    VECTOR_PUSH(&packets->files, file);
    return NULL;
}

static void receive_packet(void *context, int cpu, void *data, uint32_t size)
{
    struct packets *packets = context;
    struct packet_event event;

    (void)cpu;
    if (size < sizeof(event))
        return;
    memcpy(&event, data, sizeof(event));

    /* The kernel pads the record, so its size can exceed the packet's. */
    uint64_t length = event.length < size - sizeof(event) ? event.length : size - sizeof(event);
    uint64_t time = event.boot_time + packets->real_minus_boot;

    if (event.skipped >= length)
        return;

    struct buffer *out = &find_file(packets, packets->plan->actions[event.action].text)->unwritten;
    uint32_t saved = (uint32_t)(length - event.skipped);
    struct pcap_record record = {(uint32_t)(time / NS_PER_SECOND),
                                 (uint32_t)(time % NS_PER_SECOND / NS_PER_US), saved, saved};

    buffer_append(out, &record, sizeof(record));
    buffer_append(out, (const uint8_t *)data + sizeof(event) + event.skipped, saved);
}

static void receive_loss(void *context, int cpu, __u64 count)
{
    (void)cpu;
    ((struct packets *)context)->lost += count;
}

struct error *packets_open(const struct plan *plan, int map_fd, struct packets **result)
{
    struct packets *packets = *result = xcalloc(1, sizeof(*packets));

    packets->plan = plan;
    packets->real_minus_boot = clock_now(CLOCK_REALTIME) - clock_now(CLOCK_BOOTTIME);
    for (const struct action *action = plan->actions; action < plan->actions + plan->action_count;
         action++)
        if (action->kind == ACTION_PACKET && !find_file(packets, action->text))
            TRY(add_file(packets, action->text));

    packets->rings =
        perf_buffer__new(map_fd, PAGES_PER_CPU, receive_packet, receive_loss, packets, NULL);
    if (!packets->rings)
        return error_system(errno, "cannot make the buffers for skboutput()");
    return packets_save(packets);
}

void packets_close(struct packets *packets)
{
    if (!packets)
        return;
    perf_buffer__free(packets->rings);
    VECTOR_EACH (file, &packets->files) {
        fd_close(&file->fd);
        buffer_deinit(&file->unwritten);
    }
    VECTOR_FREE(&packets->files);
    free(packets);
}

int packets_fd(const struct packets *packets)
{
    return perf_buffer__epoll_fd(packets->rings);
}

struct error *packets_save(struct packets *packets)
{
    /* Only polling makes the descriptor unreadable again; consuming finds what woke nobody. */
    perf_buffer__poll(packets->rings, 0);
    perf_buffer__consume(packets->rings);
    VECTOR_EACH (file, &packets->files) {
        if (!fd_write_all(file->fd, file->unwritten.data, file->unwritten.size))
            return error_system(errno, "cannot write %s", file->path);
        file->unwritten.size = 0;
    }
    return NULL;
}

uint64_t packets_count_lost(const struct packets *packets)
{
    return packets->lost;
}
