#include "base/file.h"
#include "base/file_view.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <setjmp.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

enum {
    STRANGER = 54321,
    CLUB = 54322
};

static void write_file(const char *path, const char *text, mode_t mode)
{
    SCOPED_FD fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);

    assert_true(fd_write_all(fd, text, strlen(text)));
}

/* Enters a new folder. It holds a file `name`, and a folder `root` with another of that name. */
static int enter_scratch_folder(void **state)
{
    char *folder = xstrdup("/tmp/hotline-view-XXXXXX");

    *state = folder;
    umask(0);
    if (!mkdtemp(folder) || chdir(folder) != 0 || mkdir("root", 0755) != 0)
        return -1;
    write_file("name", "outside", 0644);
    write_file("root/name", "inside", 0644);
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static int remove_scratch_folder(void **state)
{
    SCOPED_FREE char *folder = *state;

    return chdir("/") || nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

/* Sets errno when it returns -1. */
static int open_as(const struct credentials *user, const char *path, enum link_policy links)
{
    struct file_view *view = file_view_new(open("root", O_PATH | O_CLOEXEC), user);
    int fd = file_view_open(view, path, links);

    file_view_release(view);
    return fd;
}

static void assert_reads(int fd, const char *expected)
{
    SCOPED_BUFFER(content);

    assert_true(fd_read_all(fd, KIB, &content));
    assert_string_equal(buffer_string(&content), expected);
    close(fd);
}

static void assert_refused(int fd, int expected)
{
    int number = errno;

    assert_int_equal(fd, -1);
    assert_int_equal(number, expected);
}

static void skip_unless_root(void)
{
    if (geteuid() != 0) {
        print_message("needs root, to act as another user\n");
        skip();
    }
}

static void neither_dots_nor_links_lead_out_of_the_root(void **state)
{
    SCOPED_FREE char *outside = xasprintf("%s/name", (const char *)*state);

    assert_int_equal(symlink("../name", "root/relative"), 0);
    assert_int_equal(symlink("/name", "root/absolute"), 0);
    assert_int_equal(symlink(outside, "root/host"), 0);
    assert_reads(open_as(NULL, "/../name", FOLLOW_LINKS), "inside");
    assert_reads(open_as(NULL, "/relative", FOLLOW_LINKS), "inside");
    assert_reads(open_as(NULL, "/absolute", FOLLOW_LINKS), "inside");
    assert_refused(open_as(NULL, "/host", FOLLOW_LINKS), ENOENT);
}

static void only_a_final_link_is_refused_on_request(void **state)
{
    (void)state;
    assert_int_equal(symlink("name", "root/link"), 0);
    assert_int_equal(symlink(".", "root/here"), 0);
    assert_refused(open_as(NULL, "/link", REFUSE_FINAL_LINK), EINVAL);
    assert_reads(open_as(NULL, "/here/name", REFUSE_FINAL_LINK), "inside");
}

static void only_regular_files_are_opened(void **state)
{
    (void)state;
    assert_int_equal(mkfifo("root/fifo", 0666), 0);
    assert_refused(open_as(NULL, "/fifo", FOLLOW_LINKS), EINVAL);
    assert_refused(open_as(NULL, "/", FOLLOW_LINKS), EINVAL);
    assert_refused(open_regular_file("root/fifo"), EINVAL);
    assert_refused(open_regular_file("/dev/null"), EINVAL);
    assert_refused(open_regular_file("/proc/self/status"), EINVAL);
}

static void root_reads_only_what_the_user_could(void **state)
{
    const struct credentials stranger = {.uid = STRANGER, .gid = STRANGER};

    (void)state;
    skip_unless_root();
    write_file("root/secret", "secret", 0640);
    assert_int_equal(mkdir("root/private", 0750), 0);
    write_file("root/private/public", "public", 0644);
    assert_int_equal(symlink("secret", "root/bait"), 0);
    assert_reads(open_as(&stranger, "/name", FOLLOW_LINKS), "inside");
    assert_refused(open_as(&stranger, "/secret", FOLLOW_LINKS), EACCES);
    assert_refused(open_as(&stranger, "/bait", FOLLOW_LINKS), EACCES);
    assert_refused(open_as(&stranger, "/private/public", FOLLOW_LINKS), EACCES);
    /* Our own rights are back. */
    assert_reads(open_regular_file("root/secret"), "secret");
}

static void the_groups_of_the_user_count(void **state)
{
    const gid_t club = CLUB;
    const struct credentials member = {STRANGER, STRANGER, &club, 1};
    const struct credentials stranger = {STRANGER, STRANGER, NULL, 0};

    (void)state;
    skip_unless_root();
    write_file("root/minutes", "minutes", 0640);
    assert_int_equal(chown("root/minutes", 0, club), 0);
    assert_reads(open_as(&member, "/minutes", FOLLOW_LINKS), "minutes");
    assert_false(group_member(club));
    assert_refused(open_as(&stranger, "/minutes", FOLLOW_LINKS), EACCES);
}

static void reads_stop_at_the_limit_and_at_the_end(void **state)
{
    SCOPED_FD fd = open_regular_file("name");
    SCOPED_BUFFER(content);
    char bytes[16] = "";

    (void)state;
    assert_int_equal(fd_read_at(fd, bytes, sizeof(bytes), 3), strlen("side"));
    assert_string_equal(bytes, "side");
    assert_int_equal(fd_read_at(fd, bytes, sizeof(bytes), UINT64_MAX), 0);
    assert_false(fd_read_all(fd, strlen("outside") - 1, &content));
    assert_int_equal(errno, EFBIG);
}

#define IN_SCRATCH_FOLDER(test) \
    cmocka_unit_test_setup_teardown(test, enter_scratch_folder, remove_scratch_folder)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_SCRATCH_FOLDER(neither_dots_nor_links_lead_out_of_the_root),
        IN_SCRATCH_FOLDER(only_a_final_link_is_refused_on_request),
        IN_SCRATCH_FOLDER(only_regular_files_are_opened),
        IN_SCRATCH_FOLDER(root_reads_only_what_the_user_could),
        IN_SCRATCH_FOLDER(the_groups_of_the_user_count),
        IN_SCRATCH_FOLDER(reads_stop_at_the_limit_and_at_the_end),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
