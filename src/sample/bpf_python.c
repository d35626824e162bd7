#include "sample/bpf_python.h"

#include "base/text.h"
#include "obj/embedded.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>

extern const char python_bpf[];
extern const char python_bpf_end[];

static int map_fd(const struct bpf_object *object, const char *name)
{
    return bpf_object__find_map_fd_by_name(object, name);
}

static bool takes_stacks_in(const struct loaded_program *sampler, enum bpf_prog_type type)
{
    struct bpf_program *program;

    bpf_object__for_each_program (program, sampler->object)
        if (bpf_program__autoload(program) && bpf_program__type(program) == type &&
            bpf_program__fd(program) != sampler->on_fork)
            return true;
    return false;
}

static bool load_readers(const struct bpf_python *python)
{
    struct bpf_program *program;
    struct bpf_map *map;
    int failures = 0;

    bpf_object__for_each_program (program, python->readers)
        bpf_program__set_autoload(program,
                                  takes_stacks_in(python->sampler, bpf_program__type(program)));
    bpf_object__for_each_map (map, python->readers) {
        const char *name = bpf_map__name(map);

        if (strcmp(name, "scratch_map") == 0)
            failures |= bpf_map__reuse_fd(map, map_fd(python->sampler->object, name));
        else if (!text_starts_with(name, "python_") && !bpf_map__is_internal(map))
            failures |= bpf_map__set_autocreate(map, false);
    }
    return !failures && bpf_object__load(python->readers) == 0;
}

/* The sampler calls each through a map of the same name. */
static bool offer_readers(const struct bpf_python *python)
{
    const uint32_t first = 0;
    struct bpf_program *program;

    bpf_object__for_each_program (program, python->readers)
        if (bpf_program__autoload(program) &&
            bpf_map_update_elem(map_fd(python->sampler->object, bpf_program__name(program)), &first,
                                &(int){bpf_program__fd(program)}, BPF_ANY) != 0)
            return false;
    return true;
}

struct error *bpf_python_attach(void *context, struct python_maps *maps)
{
    LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "hotline");
    struct bpf_python *python = context;
    SCOPED_BUFFER(storage);
    struct embedded_object image = embedded_object_unpack(python_bpf, python_bpf_end, &storage);
    struct bpf_object *readers = bpf_object__open_mem(image.data, image.size, &options);

    python->readers = readers;
    if (!readers || !load_readers(python) || !offer_readers(python))
        return error_system(errno, "the kernel refused the program that reads them");
    *maps = (struct python_maps){map_fd(readers, "python_map"), map_fd(readers, "python_state_map"),
                                 map_fd(readers, "python_ring_map")};
    python->sampler->shared->has_python = 1;
    return NULL;
}

void bpf_python_deinit(struct bpf_python *python)
{
    bpf_object__close(python->readers);
}
