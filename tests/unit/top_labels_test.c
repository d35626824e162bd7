/* Links to a repository, and the names of containers. */
#include "report_support.h"

#include "service/source_files.h"
#include "sys/process_list.h"

#define BLOB "https://github.com/me/svc/blob/main/"
#define HASH "3f2a9c1b04de5a6b7c8d9e0f1a2b3c4d5e6f7a8b9c0d1e2f3a4b5c6d7e8f9a0b"

static void assert_text(char *actual, const char *expected)
{
    assert_string_equal(actual ? actual : "(none)", expected ? expected : "(none)");
    free(actual);
}

static char *link_to(struct repository repository, const char *object, const char *path,
                     uint32_t relative_part)
{
    SCOPED_PROFILE(profile);
    struct location location = {
        .function = profile_function(&profile, "f", profile_object(&profile, object, "")),
        .file = profile_string(&profile, path),
        .line = 7,
        .relative_part = relative_part,
    };

    return repository_link(&repository, &profile, profile_location(&profile, location));
}

static void a_repository_is_a_short_name_or_a_url(void **state)
{
    static const char *const NAMES[] = {"me/svc", "github.com/me/svc", "https://github.com/me/svc/",
                                        "https://github.com/me/svc.git"};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        assert_text(link_to((struct repository){.name = NAMES[i]}, "/app", "a.c", 0),
                    BLOB "a.c#L7");
    assert_text(link_to((struct repository){"me/svc", "fix/#1", NULL}, "/app", "a.c", 0),
                "https://github.com/me/svc/blob/fix/%231/a.c#L7");
    assert_text(link_to((struct repository){0}, "/app", "a.c", 0), NULL);
    assert_error_says(repository_check(&(struct repository){.name = "svc"}), "no repository");
    assert_error_says(repository_check(&(struct repository){.name = "a/\033"}), "character");
    assert_error_says(repository_check(&(struct repository){.revision = "v1"}), "needs --repo");
}

static void only_a_path_inside_the_repository_is_linked(void **state)
{
    static const struct {
        const char *path;
        const char *strip;
        const char *expected;
    } CASES[] = {
        {"./src/a.c", NULL, BLOB "src/a.c#L7"},
        {"src/a b\033.c", NULL, BLOB "src/a%20b%1B.c#L7"},
        {"/absent/src/a.c", "/absent", BLOB "src/a.c#L7"},
        {"/absent/src/a.c", "/absent/src/", BLOB "a.c#L7"},
        {"/absent/src/a.c", NULL, NULL},
        {"/absent/src2/a.c", "/absent/src", NULL},
        {"/absent/../a.c", "/absent", NULL},
        {"../a.c", NULL, NULL},
    };
    struct repository plain = {.name = "me/svc"};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        assert_text(
            link_to((struct repository){"me/svc", NULL, CASES[i].strip}, "/app", CASES[i].path, 0),
            CASES[i].expected);
    assert_text(link_to(plain, "/app", "/absent/src/a.c", strlen("/absent/")), BLOB "src/a.c#L7");
    assert_text(link_to(plain, "/usr/lib/libc.so.6", "./malloc/malloc.c", 0), NULL);
}

static void a_container_is_known_by_its_cgroup(void **state)
{
    static const char *const CASES[][2] = {
        {"0::/system.slice/docker-" HASH ".scope\n", "docker:3f2a9c1b04de"},
        {"4:cpu:/docker/" HASH "\n0::/\n", "docker:3f2a9c1b04de"},
        {"0::/machine.slice/libpod-" HASH ".scope/container\n", "podman:3f2a9c1b04de"},
        {"0::/kubepods.slice/cri-containerd-" HASH ".scope\n", "k8s:3f2a9c1b04de"},
        {"0::/kubepods/burstable/pod12-34/" HASH "\n", "k8s:3f2a9c1b04de"},
        {"0::/lxc.payload.web/init.scope\n", "lxc:web"},
        {"0::/machine.slice/systemd-nspawn@sid.service/payload\n", "nspawn:sid"},
        {"0::/system.slice/docker.service\n", NULL},
        {"0::/system.slice/docker-registry.service\n", NULL},
        {"0::/machine.slice/libpod-conmon-" HASH ".scope\n", NULL},
        {"0::/user.slice/user-1000.slice/session-2.scope\n", NULL},
        {"", NULL},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        assert_text(container_of_cgroups(CASES[i][0]), CASES[i][1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_repository_is_a_short_name_or_a_url),
        cmocka_unit_test(only_a_path_inside_the_repository_is_linked),
        cmocka_unit_test(a_container_is_known_by_its_cgroup),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
