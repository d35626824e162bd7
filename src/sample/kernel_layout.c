#include "sample/kernel_layout.h"

#include "base/file.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>

struct kernel_layout kernel_layout_open(void)
{
    struct kernel_layout layout = {.fd = open_memory_file("layout")};

    if (layout.fd >= 0 && !failed(btf_file_open(KERNEL_BTF_PATH, NULL, &layout.kernel)))
        layout.path = xasprintf("/proc/self/fd/%d", layout.fd);
    return layout;
}

void kernel_layout_close(struct kernel_layout *layout)
{
    btf_file_close(layout->kernel);
    fd_close(&layout->fd);
    free(layout->path);
}

/* libbpf has no setters, but its types lie in the bytes that it gives out as a whole. */
static struct btf_type *type_to_change(struct btf *types, uint32_t id)
{
    return (struct btf_type *)btf__type_by_id(types, (uint32_t)btf__resolve_type(types, id));
}

static bool is_read_alike(const struct btf_type *own, const struct btf_type *kernels)
{
    return btf_kind(own) == btf_type_kind(kernels) &&
           (!btf_is_int(own) || own->size == kernels->size);
}

/* What the kernel lacks, or keeps in another form, loses its name, so libbpf does not find it. */
static void lay_out(struct btf *types, struct btf_type *own, const struct btf_file *kernel,
                    uint32_t kernel_id)
{
    own->size = btf_file_type(kernel, kernel_id)->size;
    for (uint32_t i = 0; i < btf_vlen(own); i++) {
        struct btf_member *member = btf_members(own) + i;
        struct btf_type *type = type_to_change(types, member->type);
        uint32_t bit_size = btf_member_bitfield_size(own, i);
        struct btf_field field =
            btf_file_find_field(kernel, kernel_id, btf__name_by_offset(types, member->name_off));
        uint32_t field_type = btf_file_resolve(kernel, field.type);

        if (!type || field.bit_size != bit_size ||
            !is_read_alike(type, btf_file_type(kernel, field_type))) {
            member->name_off = 0;
            continue;
        }
        member->offset = bit_size << 24 | field.bit_offset;
        if (btf_is_struct(type))
            lay_out(types, type, kernel, field_type);
    }
}

bool kernel_layout_write(const struct kernel_layout *layout, const struct bpf_object *object)
{
    if (!layout->path)
        return true;

    uint32_t size = 0;
    const void *bytes = btf__raw_data(bpf_object__btf(object), &size);
    struct btf *types = bytes ? btf__new(bytes, size) : NULL;

    if (!types)
        return false;
    for (uint32_t id = 1; id < btf__type_cnt(types); id++) {
        if (!btf_is_struct(btf__type_by_id(types, id)))
            continue;

        struct btf_type *own = type_to_change(types, id);
        uint32_t kernel_id = btf_file_find(layout->kernel, BTF_KIND_STRUCT,
                                           btf__name_by_offset(types, own->name_off));

        if (kernel_id)
            lay_out(types, own, layout->kernel, kernel_id);
        else
            own->name_off = 0;
    }
    bytes = btf__raw_data(types, &size);

    bool is_written = bytes && fd_write_all(layout->fd, bytes, size);

    btf__free(types);
    return is_written;
}
