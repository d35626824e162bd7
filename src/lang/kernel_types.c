#include "lang/kernel_types.h"

#include "base/text.h"
#include "base/vector.h"
#include "lang/btf_types.h"

#include <dirent.h>
#include <unistd.h>

struct module {
    const char *name;
    bool is_opened;
    struct btf_types types; /* with no file if it could not be read */
};

struct kernel_types {
    struct arena *arena;
    const char *path;
    struct module vmlinux;
    struct error *failure; /* why vmlinux has no file */
    bool has_listed_modules;
    VECTOR(struct module) modules; /* filled once, so they never move */
};

struct kernel_types *kernel_types_new(struct arena *arena, const char *path)
{
    struct kernel_types *types = xcalloc(1, sizeof(*types));

    types->arena = arena;
    types->path = path ? arena_strdup(arena, path) : NULL;
    types->vmlinux = (struct module){.name = "vmlinux", .types.arena = arena};
    return types;
}

void kernel_types_free(struct kernel_types *types)
{
    if (!types)
        return;
    VECTOR_EACH (module, &types->modules)
        btf_types_deinit(&module->types);
    VECTOR_FREE(&types->modules);
    btf_types_deinit(&types->vmlinux.types);
    error_free(types->failure);
    free(types);
}

static const char *vmlinux_path(const struct kernel_types *types)
{
    return types->path ? types->path : KERNEL_BTF_PATH;
}

static struct module *open_vmlinux(struct kernel_types *types)
{
    if (!types->vmlinux.is_opened) {
        types->vmlinux.is_opened = true;
        types->failure = btf_file_open(vmlinux_path(types), NULL, &types->vmlinux.types.file);
    }
    return types->failure ? NULL : &types->vmlinux;
}

bool kernel_types_exist(const struct kernel_types *types)
{
    return !types->failure && !access(vmlinux_path(types), R_OK);
}

struct error *kernel_types_check(struct kernel_types *types)
{
    if (open_vmlinux(types))
        return NULL;

    struct error *error = error_new("%s", types->failure->message);

    error->number = types->failure->number;
    return error_hint(error, "use a kernel built with CONFIG_DEBUG_INFO_BTF, or set BPFTRACE_BTF "
                             "to a file of this kernel's BTF");
}

static int compare_modules(const void *a, const void *b)
{
    return strcmp(((const struct module *)a)->name, ((const struct module *)b)->name);
}

/* A module's BTF fits only the kernel's own, so a replacement has no modules. */
static void list_modules(struct kernel_types *types)
{
    DIR *folder = types->path ? NULL : opendir(KERNEL_BTF_FOLDER);

    types->has_listed_modules = true;
    if (!folder)
        return;
    for (struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] != '.' && strcmp(entry->d_name, types->vmlinux.name) != 0)
            VECTOR_PUSH(&types->modules,
                        (struct module){.name = arena_strdup(types->arena, entry->d_name),
                                        .types = {types->arena, .base = &types->vmlinux.types}});
    closedir(folder);
    VECTOR_SORT(&types->modules, compare_modules);
}

/* It may have been unloaded since it was listed. */
static bool open_module(struct module *module)
{
    if (!module->is_opened) {
        SCOPED_FREE char *path = xasprintf(KERNEL_BTF_FOLDER "/%s", module->name);

        module->is_opened = true;
        error_free(btf_file_open(path, module->types.base->file, &module->types.file));
    }
    return module->types.file;
}

/* Opens vmlinux and then each module, or just the one called `only`. */
static struct module *next_module(struct kernel_types *types, const char *only,
                                  struct module *previous)
{
    bool wants_vmlinux = only && !strcmp(only, types->vmlinux.name);

    if (!open_vmlinux(types) || (previous && only))
        return NULL;
    if (!previous && (!only || wants_vmlinux))
        return &types->vmlinux;
    if (!types->has_listed_modules)
        list_modules(types);

    bool is_first = !previous || previous == &types->vmlinux;

    for (size_t i = is_first ? 0 : (size_t)(previous - types->modules.items) + 1;
         i < types->modules.count; i++) {
        struct module *module = &types->modules.items[i];

        if ((!only || !strcmp(only, module->name)) && open_module(module))
            return module;
    }
    return NULL;
}

#define EACH_MODULE(each, types, only)                               \
    for (struct module *each = next_module(types, only, NULL); each; \
         (each) = next_module(types, only, each))

static struct module *find(struct kernel_types *types, const char *only, unsigned kind,
                           const char *name, uint32_t *id)
{
    EACH_MODULE (module, types, only) {
        *id = btf_file_find(module->types.file, kind, name);
        if (*id)
            return module;
    }
    return NULL;
}

static const struct {
    const char *prefix;
    unsigned kind;
} tags[] = {{"struct ", BTF_KIND_STRUCT},
            {"union ", BTF_KIND_UNION},
            {"enum ", BTF_KIND_ENUM},
            {"enum ", BTF_KIND_ENUM64}};

static struct module *find_named(struct kernel_types *types, const char *name, uint32_t *id)
{
    for (size_t i = 0; i < COUNT_OF(tags); i++)
        if (text_starts_with(name, tags[i].prefix))
            return find(types, NULL, tags[i].kind, name + strlen(tags[i].prefix), id);
    return find(types, NULL, BTF_KIND_TYPEDEF, name, id);
}

const struct type *kernel_types_find(struct kernel_types *types, const char *name)
{
    uint32_t id;
    struct module *module = find_named(types, name, &id);

    return module ? btf_types_convert(&module->types, id) : NULL;
}

const struct type *kernel_types_find_constant(struct kernel_types *types, const char *name,
                                              uint64_t *value)
{
    EACH_MODULE (module, types, NULL) {
        uint32_t id = btf_file_find_enumerator(module->types.file, name, value);

        if (id)
            return btf_types_convert(&module->types, id);
    }
    return NULL;
}

const struct type *kernel_types_find_variable(struct kernel_types *types, const char *name,
                                              uint32_t *btf_id)
{
    struct module *module = find(types, NULL, BTF_KIND_VAR, name, btf_id);

    if (!module)
        return NULL;
    return btf_types_convert(&module->types, btf_file_type(module->types.file, *btf_id)->type);
}

static struct kernel_function describe_function(const struct module *module, uint32_t id)
{
    const struct btf_file *file = module->types.file;

    return (struct kernel_function){module->name,
                                    btf_file_string(file, btf_file_type(file, id)->name_off), id};
}

static bool find_function(struct kernel_types *types, const char *only, unsigned kind,
                          const char *name, struct kernel_function *function)
{
    uint32_t id;
    const struct module *module = find(types, only, kind, name, &id);

    if (module)
        *function = describe_function(module, id);
    return module;
}

bool kernel_types_find_function(struct kernel_types *types, const char *module, const char *name,
                                struct kernel_function *function)
{
    return find_function(types, module, BTF_KIND_FUNC, name, function);
}

bool kernel_types_find_function_type(struct kernel_types *types, const char *module,
                                     const char *name, struct kernel_function *function)
{
    return find_function(types, module, BTF_KIND_TYPEDEF, name, function);
}

void kernel_types_each_function(struct kernel_types *types,
                                void (*visit)(void *context,
                                              const struct kernel_function *function),
                                void *context)
{
    EACH_MODULE (module, types, NULL) {
        const struct btf_file *file = module->types.file;

        for (uint32_t id = btf_file_first_id(file); id < btf_file_end_id(file); id++)
            if (btf_type_kind(btf_file_type(file, id)) == BTF_KIND_FUNC) {
                struct kernel_function function = describe_function(module, id);

                visit(context, &function);
            }
    }
}

static struct parameter make_parameter(struct btf_types *types, const char *name, uint32_t id)
{
    SCOPED_BUFFER(text);

    btf_append_declaration(&text, types->file, id, "");
    buffer_printf(&text, " %s", name);
    return (struct parameter){name, btf_types_convert(types, id),
                              arena_strdup(types->arena, buffer_string(&text))};
}

/* Of a function, or of a typedef of a pointer to one. NULL for anything else. */
static const struct btf_type *prototype_of(const struct btf_file *file, uint32_t id)
{
    const struct btf_type *type = btf_file_type(file, btf_file_resolve(file, id));

    if (btf_type_kind(type) == BTF_KIND_FUNC || btf_type_kind(type) == BTF_KIND_PTR)
        type = btf_file_type(file, btf_file_resolve(file, type->type));
    return btf_type_kind(type) == BTF_KIND_FUNC_PROTO ? type : NULL;
}

size_t kernel_types_count_parameters(struct kernel_types *types,
                                     const struct kernel_function *function)
{
    const struct module *module = next_module(types, function->module, NULL);
    const struct btf_type *prototype =
        module ? prototype_of(module->types.file, function->btf_id) : NULL;

    return prototype ? btf_type_count(prototype) : 0;
}

struct signature kernel_types_signature(struct kernel_types *types,
                                        const struct kernel_function *function)
{
    struct module *module = next_module(types, function->module, NULL);
    const struct btf_type *prototype =
        module ? prototype_of(module->types.file, function->btf_id) : NULL;

    if (!prototype)
        return (struct signature){.result = {"retval", type_simple(TYPE_VOID), "void retval"}};

    const struct btf_param *raw = (const struct btf_param *)(prototype + 1);
    size_t count = btf_type_count(prototype);

    if (count && !raw[count - 1].type) /* "..." */
        count--;

    struct parameter *parameters = arena_alloc(types->arena, count * sizeof(*parameters));

    for (size_t i = 0; i < count; i++)
        parameters[i] = make_parameter(
            &module->types, btf_file_string(module->types.file, raw[i].name_off), raw[i].type);
    return (struct signature){parameters, count,
                              make_parameter(&module->types, "retval", prototype->type)};
}

void kernel_types_each_name(struct kernel_types *types,
                            void (*visit)(void *context, const char *name), void *context)
{
    SCOPED_BUFFER(name);

    EACH_MODULE (module, types, NULL) {
        const struct btf_file *file = module->types.file;

        for (uint32_t id = btf_file_first_id(file); id < btf_file_end_id(file); id++) {
            const struct btf_type *type = btf_file_type(file, id);

            for (size_t i = 0; type->name_off && i < COUNT_OF(tags); i++)
                if (btf_type_kind(type) == tags[i].kind) {
                    name.size = 0;
                    buffer_printf(&name, "%s%s", tags[i].prefix,
                                  btf_file_string(file, type->name_off));
                    visit(context, buffer_string(&name));
                }
        }
    }
}

const char *kernel_types_module_of(struct kernel_types *types, const char *name)
{
    uint32_t id;
    const struct module *module = find_named(types, name, &id);

    return module ? module->name : NULL;
}

void kernel_types_append_definition(struct kernel_types *types, const char *name,
                                    struct buffer *out)
{
    uint32_t id;
    const struct module *module = find_named(types, name, &id);

    if (module)
        btf_append_definition(out, module->types.file, id);
}
