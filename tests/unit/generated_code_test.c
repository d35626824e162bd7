#include "names_support.h"

#include "runtime/runtime.h"
#include "symbol/jitdump.h"

#include <fcntl.h>

static void assert_label(const char *label, const char *function, const char *file, uint32_t line)
{
    SCOPED_FREE char *text = xstrdup(label);
    SCOPED_BUFFER(scratch);
    struct source_location location = runtime_read_label(text, &scratch);

    assert_string_equal(location.function, function);
    assert_string_equal(location.file ? location.file : "", file);
    assert_int_equal(location.line, line);
}

static void labels_give_a_function_and_its_place(void **state)
{
    (void)state;
    assert_label("JS:*render /srv/app.js:3:9", "render", "/srv/app.js", 3);
    assert_label("LazyCompile:~render /srv/app.js:3", "render", "/srv/app.js", 3);
    assert_label("JS:^get size /my app/a.js:10:2", "get size", "/my app/a.js", 10);
    assert_label("JS:~ node:internal/url:1:1", "(anonymous url:1)", "node:internal/url", 1);
    assert_label("JS:add-3-turbofan", "add-3", "", 0);
    assert_label("long shop.Cart.total(int, java.lang.String)", "shop.Cart.total", "", 0);
    assert_label("Lshop/Cart;total(I)J", "shop.Cart.total", "", 0);
}

static void other_labels_are_kept_whole(void **state)
{
    static const char *const labels[] = {"RegExp:^a b$", "StubRoutines (1)", "JS::Value::get",
                                         "py::main:/srv/a.py", "void draw(int)"};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        assert_label(labels[i], labels[i], "", 0);
}

/* Big-endian, which no runtime on the test machine writes. */
static void put(struct buffer *out, uint64_t value, size_t size)
{
    while (size--)
        buffer_append_byte(out, (uint8_t)(size < sizeof(value) ? value >> 8 * size : 0));
}

static void put_header(struct buffer *out)
{
    put(out, 0x4a695444, 4);
    put(out, 1, 4);
    put(out, 40, 4);
    put(out, 0, 28);
}

static void put_load(struct buffer *out, uint64_t time_ns, uint64_t start, const char *name)
{
    put(out, 0, 4);
    put(out, 56 + strlen(name) + 1, 4);
    put(out, time_ns, 8);
    put(out, 0, 16);
    put(out, start, 8);
    put(out, 0x20, 8);
    put(out, time_ns, 8); /* as its index */
    buffer_append(out, name, strlen(name) + 1);
}

static void put_move(struct buffer *out, uint64_t time_ns, uint64_t from, uint64_t to,
                     uint64_t index)
{
    put(out, 1, 4);
    put(out, 64, 4);
    put(out, time_ns, 8);
    put(out, 0, 16);
    put(out, from, 8);
    put(out, to, 8);
    put(out, 0x20, 8);
    put(out, index, 8);
}

static struct error *grow(struct jitdump *dump, const struct buffer *content, size_t size)
{
    SCOPED_FD fd = open("dump", O_WRONLY);

    assert_true(fd_write_all(fd, content->data, size));
    return jitdump_refresh(dump);
}

static const char *name_at(struct jitdump *dump, uint64_t address, uint64_t time_ns)
{
    uint32_t serial = jitdump_find(dump, address, time_ns);
    struct jitdump_entry entry;

    return serial && jitdump_read(dump, serial, &entry) ? entry.name : "none";
}

static void a_dump_says_what_an_address_held_at_each_time(void **state)
{
    struct jitdump *dump = jitdump_new(open("dump", O_RDONLY | O_CREAT, 0600));
    SCOPED_BUFFER(content);

    (void)state;
    put_header(&content);
    put_load(&content, 10, 0xff0, "first");
    put_move(&content, 20, 0xff0, 0x5000, 10);
    put_load(&content, 30, 0x1000, "second");
    assert_null(grow(dump, &content, content.size - 1));
    assert_string_equal(name_at(dump, 0x1000, 35), "none");
    assert_null(grow(dump, &content, content.size));
    assert_string_equal(name_at(dump, 0x1000, 15), "first");
    assert_string_equal(name_at(dump, 0x1000, 35), "second");
    assert_string_equal(name_at(dump, 0xff0, 25), "none");
    assert_string_equal(name_at(dump, 0x501f, 25), "first");
    assert_string_equal(name_at(dump, 0x5020, 25), "none");
    jitdump_free(dump);
}

static void damage_is_reported_once_and_earlier_names_stay(void **state)
{
    struct jitdump *dump = jitdump_new(open("dump", O_RDONLY | O_CREAT, 0600));
    SCOPED_BUFFER(content);

    (void)state;
    put_header(&content);
    put_load(&content, 10, 0x1000, "first");
    put(&content, 3, 8); /* a size that is less than the record's own start */
    put(&content, 0, 8);

    struct error *error = grow(dump, &content, content.size);

    assert_non_null(error);
    assert_string_equal(error->message, "the record at byte 102 is damaged");
    assert_null(jitdump_refresh(dump));
    assert_string_equal(name_at(dump, 0x1000, 15), "first");
    error_free(error);
    jitdump_free(dump);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(labels_give_a_function_and_its_place),
        cmocka_unit_test(other_labels_are_kept_whole),
        SCRATCH_TEST(a_dump_says_what_an_address_held_at_each_time),
        SCRATCH_TEST(damage_is_reported_once_and_earlier_names_stay),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
