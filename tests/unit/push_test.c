/* The owners of cgroups, a batch's file, and the spool's accounts. */
#include "report_support.h"

#include "fleet/push/batch_file.h"
#include "fleet/push/draft.h"
#include "fleet/push/owner.h"
#include "fleet/push/spooler.h"

#include <glob.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define OUTER "ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff"

static void assert_owner(const struct owner *owner, const char *container, const char *unit)
{
    assert_string_equal(owner->container ? owner->container : "", container);
    assert_string_equal(owner->unit ? owner->unit : "", unit);
}

static void paths_give_containers_and_units(void **state)
{
    static const char *const CASES[][3] = {
        {"/", "", ""},
        {"/init.scope", "", "init.scope"},
        {"/system.slice", "", ""},
        {"/system.slice/nginx.service", "", "nginx.service"},
        {"/system.slice/gone.service (deleted)", "", "gone.service"},
        {"/system.slice/system-getty.slice/getty@tty1.service", "", "getty@tty1.service"},
        {"/system.slice/systemd-udevd.service/udev", "", "systemd-udevd.service"},
        {"/system.slice/_cpu.service", "", "cpu.service"},
        {"/../../system.slice/a.service", "", "a.service"},
        {"/user.slice/user-1000.slice/session-3.scope", "", "session-3.scope"},
        {"/user.slice/user-1000.slice/user@1000.service/init.scope", "", "user@1000.service"},
        {"/user.slice/user-1.slice/user@1.service/app.slice/sync.service/x", "", "sync.service"},
        {"/system.slice/docker.service", "", "docker.service"},
        {"/docker/" ID, ID, ""},
        {"/docker/" ID "/system.slice/inner.service", ID, ""},
        {"/docker/" OUTER "/kubepods/burstable/pod1/" ID, ID, ""},
        {"/system.slice/docker-" ID ".scope", ID, "docker-" ID ".scope"},
        {"/kubepods.slice/kubepods-pod1.slice/cri-containerd-" ID ".scope", ID,
         "cri-containerd-" ID ".scope"},
        {"/system.slice/containerd.service/kubepods-pod1.slice:cri-containerd:" ID, ID,
         "containerd.service"},
        {"/kubepods/pod1/crio-" ID, ID, ""},
        {"/kubepods/pod1/crio-conmon-" ID, "", ""},
        {"/machine.slice/libpod-" ID ".scope/container", ID, "libpod-" ID ".scope"},
        {"/machine.slice/libpod-conmon-" ID ".scope", "", "libpod-conmon-" ID ".scope"},
        {"/user.slice/user-1.slice/user@1.service/user.slice/libpod-" ID ".scope", ID,
         "libpod-" ID ".scope"},
        {"/lxc.payload.web.1/system.slice/a.service", "web.1", ""},
        {"/lxc.monitor.web", "", ""},
        {"/lxc/101/ns", "101", ""},
        {"/machine.slice/systemd-nspawn@box.service/payload/init.scope", "box",
         "systemd-nspawn@box.service"},
        {"/machine.slice/systemd-nspawn@box.service/supervisor", "", "systemd-nspawn@box.service"},
        {"/machine.slice/machine-a\\x2db.scope/payload", "a-b", "machine-a\\x2db.scope"},
        {"/machine.slice/machine-qemu\\x2d1.scope/vcpu0", "", "machine-qemu\\x2d1.scope"},
        {"/x" ID, "", ""},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        CLEANUP(owner_deinit) struct owner owner = {0};

        owner_read_path(&owner, CASES[i][0]);
        assert_owner(&owner, CASES[i][1], CASES[i][2]);
    }
}

static void version_1_takes_units_only_from_systemd(void **state)
{
    char text[] = "5:perf_event:/\n"
                  "4:memory:/docker/" ID "\n"
                  "3:cpu,cpuacct:/user.slice/user-1.slice/user@1.service\n"
                  "1:name=systemd:/user.slice/user-1.slice/user@1.service/a:b.service\n";
    CLEANUP(membership_deinit) struct membership membership = {0};

    (void)state;
    assert_int_equal(membership_read(&membership, text), 4);
    assert_owner(&membership.followed, "", "");
    assert_owner(&membership.other, ID, "a:b.service");
}

static uint32_t add_call(struct profile *profile, uint32_t caller, const char *name)
{
    uint32_t object = profile_object(profile, "/usr/sbin/nginx", "00ff");
    uint32_t frame = profile_frame(
        profile, (struct frame){.address = strlen(name), .object = object, .kind = FRAME_NATIVE});
    struct location location = {.function = profile_function(profile, name, object), .line = 7};

    profile_name_frame(profile, frame, profile_location(profile, location));
    return profile_stack(profile, caller, frame);
}

/* Three samples of nginx, on both sides of a change of tables, and two of the kernel. */
static struct batch *make_batch(void)
{
    const struct origin nginx = {"nginx", NULL, "nginx.service"};
    struct series host = {{&(struct label){LABEL_HOST, "web-1"}, 1, 1}};
    struct draft *draft = draft_new(&host);
    CLEANUP(profile_deinit) struct profile first;
    CLEANUP(profile_deinit) struct profile second;

    profile_init(&first);
    profile_init(&second);
    add_call(&first, 0, "unsampled");
    for (int i = 0; i < 2; i++)
        draft_count(draft, nginx, "worker", add_call(&first, add_call(&first, 0, "main"), "serve"));
    draft_take_stacks(draft, &first);
    draft_count(draft, nginx, "worker", add_call(&second, add_call(&second, 0, "main"), "serve"));
    for (int i = 0; i < 2; i++)
        draft_count(
            draft, (struct origin){.program = ORIGIN_KERNEL}, "kswapd0",
            profile_stack(&second, 0, profile_frame(&second, (struct frame){.kind = FRAME_CUT})));
    profile_event(&second, "cpu-clock", "nanoseconds");
    profile_set_property(&second, "sampler", "bpf");
    profile_add_notice(&second, "a notice");

    struct batch *batch = draft_finish(draft, &second);

    memcpy(batch->id, "0123456789abcdef", BATCH_ID_SIZE);
    batch->period_ns = 52631578;
    batch->profile.started_unix_ns = UINT64_C(1700000000000000000);
    batch->profile.duration_ns = UINT64_C(10000000000);
    return batch;
}

static const char *innermost_name(const struct profile *profile, uint32_t stack)
{
    const struct frame *frame = &profile->frames.items[profile->stacks.items[stack].frame];
    uint32_t function = profile->locations.items[frame->location].function;

    return profile_text(profile, profile->functions.items[function].name);
}

static void assert_is_the_batch(const struct buffer *file)
{
    CLEANUP(batch_deinit) struct batch batch;
    const struct profile *profile = &batch.profile;

    batch_init(&batch);
    assert_null(batch_file_read(file->data, file->size, &batch));
    assert_memory_equal(batch.id, "0123456789abcdef", BATCH_ID_SIZE);
    assert_int_equal(batch.period_ns, 52631578);
    assert_int_equal(profile->started_unix_ns + profile->duration_ns, 1700000010000000000);
    assert_string_equal(profile_text(profile, profile->notices.items[0]), "a notice");
    assert_string_equal(profile_text(profile, profile->properties.items[0].value), "bpf");
    assert_string_equal(series_label(&batch.host, LABEL_HOST), "web-1");
    assert_int_equal(profile->stacks.count, 1 + 3);
    assert_int_equal(batch.counts.count, 2);

    const struct batch_count *counts = batch.counts.items;
    const struct series *nginx = &batch.series.items[counts[0].series];

    assert_int_equal(counts[0].samples, 3);
    assert_string_equal(innermost_name(profile, counts[0].stack), "serve");
    assert_string_equal(profile_text(profile, counts[0].thread_name), "worker");
    assert_string_equal(series_label(nginx, LABEL_UNIT), "nginx.service");
    assert_string_equal(series_label(nginx, LABEL_HOST), "web-1");
    assert_null(series_label(nginx, LABEL_CONTAINER));
    assert_int_equal(counts[1].samples, 2);
    assert_string_equal(innermost_name(profile, counts[1].stack), "[truncated]");
}

static void write_batch(struct buffer *file)
{
    struct batch *batch = make_batch();

    assert_null(batch_file_write(batch, file));
    batch_free(batch);
}

static void a_batch_reads_back_also_from_version_1(void **state)
{
    SCOPED_BUFFER(file);
    SCOPED_BUFFER(stored);

    (void)state;
    write_batch(&file);
    assert_is_the_batch(&file);
    read_file(TESTS_DIR "/data/version1.batch", &stored);
    assert_is_the_batch(&stored);
}

static bool is_refused(const struct buffer *file, size_t size)
{
    CLEANUP(batch_deinit) struct batch batch;

    batch_init(&batch);
    return failed(batch_file_read(file->data, size, &batch));
}

static void damage_is_noticed_or_changes_nothing(void **state)
{
    SCOPED_BUFFER(file);

    (void)state;
    write_batch(&file);
    for (size_t at = 0; at < file.size; at++) {
        assert_true(is_refused(&file, at));
        for (unsigned bit = 1; bit <= UINT8_MAX; bit *= 2) {
            file.data[at] ^= bit;
            if (!is_refused(&file, file.size))
                assert_is_the_batch(&file);
            file.data[at] ^= bit;
        }
    }
}

static struct spool *open_spool(void)
{
    struct spool *spool;

    assert_null(spool_open(&(struct spool_options){".", "otlp://a", 12 * KIB, false}, &spool));
    return spool;
}

/* Returns how many samples made room for it. `mark` tells it apart. */
static uint64_t add_batch(struct spool *spool, uint8_t mark)
{
    struct batch *batch = make_batch();
    struct spool_load dropped;

    batch->id[0] = mark;
    assert_null(spool_add(spool, batch, &dropped));
    batch_free(batch);
    return dropped.samples;
}

static void take_batch(struct spool *spool, uint8_t mark, uint64_t lost, enum spool_outcome outcome)
{
    CLEANUP(batch_deinit) struct batch batch;
    uint64_t samples;
    bool is_damaged;

    batch_init(&batch);
    assert_true(spool_hold(spool, &samples));
    assert_null(spool_read(spool, &batch, &is_damaged));
    assert_int_equal(batch.id[0], mark);
    assert_int_equal(batch.lost, lost);
    spool_release(spool, outcome, 0);
}

static void the_oldest_is_dropped_unless_it_is_being_sent(void **state)
{
    struct spool *spool = open_spool();
    uint64_t samples;

    (void)state;
    for (uint8_t mark = 0; mark < 3; mark++)
        assert_int_equal(add_batch(spool, mark), 0);
    assert_int_equal(add_batch(spool, 3), 5);
    assert_true(spool_hold(spool, &samples));
    assert_int_equal(add_batch(spool, 4), 5);
    assert_int_equal(add_batch(spool, 5), 5);
    take_batch(spool, 1, 0, SPOOL_SENT);
    take_batch(spool, 4, 5, SPOOL_SENT);
    take_batch(spool, 5, 10, SPOOL_SENT);
    assert_false(spool_hold(spool, &samples));
    spool_close(spool);
}

static void a_loss_is_told_once_wherever_a_kill_falls(void **state)
{
    struct spool *spool = open_spool();
    glob_t counts;

    (void)state;
    for (uint8_t mark = 0; mark < 2; mark++)
        add_batch(spool, mark);
    for (uint8_t mark = 0; mark < 2; mark++)
        take_batch(spool, mark, 0, SPOOL_LOST);
    spool_close(spool);

    /* While the count was being raised. */
    write_file("000000000002-0-5.lost", "", 0);
    write_file("incomplete", "", 0);
    spool = open_spool();
    add_batch(spool, 2);
    spool_close(spool);

    /* After a batch had taken it over. */
    write_file("000000000002-0-10.lost", "", 0);
    spool = open_spool();
    add_batch(spool, 3);
    take_batch(spool, 2, 10, SPOOL_SENT);
    take_batch(spool, 3, 0, SPOOL_SENT);
    spool_close(spool);
    assert_int_equal(glob("*.lost", 0, NULL, &counts), GLOB_NOMATCH);
    globfree(&counts);
}

static void say_nothing(const char *format, ...)
{
    (void)format;
}

static void a_stalled_spooler_counts_only_the_samples_that_it_turns_away(void **state)
{
    const uint64_t offered = 20;
    int added_fd = eventfd(0, 0);
    struct spooler *spooler;
    struct spool *spool;
    eventfd_t count;

    (void)state;
    assert_null(spool_open(&(struct spool_options){".", "otlp://a", MIB, false}, &spool));
    /* A full counter blocks the thread after its first batch. */
    assert_int_equal(eventfd_write(added_fd, UINT64_MAX - 1), 0);
    assert_null(spooler_start(spool, added_fd, (struct push_log){.notice = say_nothing}, &spooler));
    for (uint64_t i = 0; i < offered; i++) {
        struct batch *batch = make_batch();

        batch->lost = 1000;
        spooler_add(spooler, batch);
    }
    assert_int_equal(eventfd_read(added_fd, &count), 0);

    uint64_t lost = spooler_finish(spooler);

    assert_true(lost > 0);
    assert_int_equal(lost + spool_measure(spool).samples, offered * 5);
    spool_close(spool);
    close(added_fd);
}

static void a_new_spool_is_private_however_its_path_ends(void **state)
{
    static const char *const PATHS[] = {"a/spool", "a/spool/", "a//spool//"};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(PATHS); i++) {
        struct spool *spool;
        struct stat status;

        assert_null(spool_open(&(struct spool_options){PATHS[i], "otlp://a", MIB, false}, &spool));
        spool_close(spool);
        assert_int_equal(stat(PATHS[i], &status), 0);
        assert_int_equal(status.st_mode & 0777, 0700);
        assert_false(unlink("a/spool/destination") || rmdir("a/spool") || rmdir("a"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_give_containers_and_units),
        cmocka_unit_test(version_1_takes_units_only_from_systemd),
        cmocka_unit_test(a_batch_reads_back_also_from_version_1),
        cmocka_unit_test(damage_is_noticed_or_changes_nothing),
        TEST_WITH_FILES(the_oldest_is_dropped_unless_it_is_being_sent),
        TEST_WITH_FILES(a_loss_is_told_once_wherever_a_kill_falls),
        TEST_WITH_FILES(a_stalled_spooler_counts_only_the_samples_that_it_turns_away),
        TEST_WITH_FILES(a_new_spool_is_private_however_its_path_ends),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
