/* Finding a profile's source below the roots, and nowhere else. Each file holds its own path. */
#include "report_support.h"

#include "service/source_tree.h"

#include <errno.h>
#include <ftw.h>
#include <poll.h>
#include <sys/stat.h>

static void create(const char *path)
{
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        SCOPED_FREE char *folder = xasprintf("%.*s", (int)(slash - path), path);

        mkdir(folder, 0700);
    }

    SCOPED_FD fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

    assert_true(fd_write_all(fd, path, strlen(path)));
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind;
    return place->level > 0 ? remove(path) : 0;
}

static int remove_tree(void **state)
{
    return nftw(".", remove_entry, 16, FTW_DEPTH | FTW_PHYS) || leave_scratch_folder(state);
}

static struct source_tree *open_tree(void)
{
    static const char *const MAPS[] = {"/vendor/lib=mapped"};
    struct source_tree *tree;
    bool is_ready = false;

    create("mapped/util.c");
    create("sysroot/usr/include/util.c");
    assert_ok(source_tree_new(&(struct source_roots){"src", "sysroot", MAPS, 1, NULL}, &tree));
    while (source_tree_file_count(tree, &is_ready) == 0 && !is_ready)
        poll(NULL, 0, 1);
    return tree;
}

/* `expected` is NULL when nothing may be found. */
static void assert_finds(struct source_tree *tree, const char *path, const char *expected)
{
    CLEANUP(source_text_deinit) struct source_text text = {0};
    SCOPED_FREE char *found_at = NULL;
    struct error *error = source_tree_load(tree, path, &text, &found_at);

    assert_string_equal(error ? "nothing" : text.lines.items[0], expected ? expected : "nothing");
    assert_int_equal(source_tree_has(tree, path), expected != NULL);
    assert_true(!error || error->number == ENOENT);
    error_free(error);
}

static void test_paths_match_by_map_sysroot_and_longest_end(void **state)
{
    create("src/app/net/util.c");
    create("src/app/disk/util.c");
    create("src/deep/down/only.c");

    struct source_tree *tree = open_tree();
    SCOPED_FREE char *own_path = xasprintf("%s/src/app/net/util.c", (char *)*state);

    create("src/new/late.c");
    assert_finds(tree, own_path, "src/app/net/util.c");
    assert_finds(tree, "/vendor/lib/util.c", "mapped/util.c");
    assert_finds(tree, "/usr/include/util.c", "sysroot/usr/include/util.c");
    assert_finds(tree, "/build/x/disk/util.c", "src/app/disk/util.c");
    assert_finds(tree, "/build/out/../net/./util.c", "src/app/net/util.c");
    assert_finds(tree, "C:\\work\\net\\util.c", "src/app/net/util.c");
    assert_finds(tree, "../only.c", "src/deep/down/only.c");
    assert_finds(tree, "/build/new/late.c", "src/new/late.c");
    assert_finds(tree, "/vendor/library/util.c", NULL); /* it could be either of two */
    source_tree_release(tree);
}

static void test_no_path_leads_out_of_the_roots(void **state)
{
    SCOPED_FREE char *secret = xasprintf("%s/src-private/secret", (char *)*state);
    SCOPED_FREE char *climbing = xasprintf("%s/src/../src-private/secret", (char *)*state);

    create("src-private/secret");
    create("src/real.c");
    create("src/.ssh/key");
    assert_false(symlink(secret, "src/absolute.c") || symlink("../src-private", "src/folder") ||
                 symlink("real.c", "src/alias.c") || symlink("loop.c", "src/loop.c") ||
                 mkfifo("src/fifo.c", 0600));

    struct source_tree *tree = open_tree();
    const char *const paths[] = {
        secret,
        climbing,
        "../src-private/secret",
        "/vendor/lib/../src-private/secret",
        "absolute.c",
        "folder/secret",
        ".ssh/key",
        "loop.c",
        "fifo.c",
        "",
        "/",
        "..",
    };

    for (size_t i = 0; i < COUNT_OF(paths); i++)
        assert_finds(tree, paths[i], NULL);
    assert_finds(tree, "alias.c", "src/real.c");
    source_tree_release(tree);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_paths_match_by_map_sysroot_and_longest_end,
                                        enter_scratch_folder, remove_tree),
        cmocka_unit_test_setup_teardown(test_no_path_leads_out_of_the_roots, enter_scratch_folder,
                                        remove_tree),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
