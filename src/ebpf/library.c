/* Reads the object that clang built, which is in this machine's byte order. */
#include "ebpf/library.h"

#include <bpf/btf.h>
#include <elf.h>

struct object {
    const uint8_t *image;
    size_t size;
    Elf64_Ehdr header;
    VECTOR(Elf64_Shdr) sections;
};

static const uint8_t *bytes_at(const struct object *object, uint64_t offset, uint64_t size)
{
    return offset <= object->size && size <= object->size - offset ? object->image + offset : NULL;
}

static const char *string_at(const struct object *object, size_t table, uint32_t offset)
{
    if (table >= object->sections.count || offset >= object->sections.items[table].sh_size)
        return "";

    const Elf64_Shdr *section = &object->sections.items[table];
    const char *text = (const char *)bytes_at(object, section->sh_offset, section->sh_size);

    return text && memchr(text + offset, 0, section->sh_size - offset) ? text + offset : "";
}

static const char *section_name(const struct object *object, size_t index)
{
    if (index >= object->sections.count)
        return "";
    return string_at(object, object->header.e_shstrndx, object->sections.items[index].sh_name);
}

static bool read_sections(struct object *object)
{
    const Elf64_Ehdr *header = &object->header;

    if (object->size < sizeof(*header))
        return false;
    memcpy(&object->header, object->image, sizeof(*header));

    size_t size = header->e_shnum * sizeof(Elf64_Shdr);
    const uint8_t *table = bytes_at(object, header->e_shoff, size);

    if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_machine != EM_BPF || !table ||
        !size)
        return false;
    VECTOR_RESIZE(&object->sections, header->e_shnum);
    memcpy(object->sections.items, table, size);
    VECTOR_EACH (section, &object->sections)
        if (section->sh_type != SHT_NOBITS &&
            !bytes_at(object, section->sh_offset, section->sh_size))
            return false;
    return true;
}

static bool is_code(const struct object *object, size_t index)
{
    return index < object->sections.count &&
           object->sections.items[index].sh_type == SHT_PROGBITS &&
           (object->sections.items[index].sh_flags & SHF_EXECINSTR);
}

static void add_function(const struct object *object, const Elf64_Sym *symbol, const char *name,
                         struct ebpf_library *library)
{
    const Elf64_Shdr *section = &object->sections.items[symbol->st_shndx];

    if (symbol->st_value > section->sh_size ||
        symbol->st_size > section->sh_size - symbol->st_value)
        return;
    VECTOR_PUSH(&library->functions,
                (struct library_function){
                    .name = name,
                    .section = symbol->st_shndx,
                    .start = symbol->st_value / sizeof(struct bpf_insn),
                    .count = symbol->st_size / sizeof(struct bpf_insn),
                    .code = object->image + section->sh_offset + symbol->st_value,
                    .signature.is_global = ELF64_ST_BIND(symbol->st_info) != STB_LOCAL &&
                                           ELF64_ST_VISIBILITY(symbol->st_other) == STV_DEFAULT,
                });
}

static void read_symbols(const struct object *object, const Elf64_Shdr *table,
                         struct ebpf_library *library)
{
    Elf64_Sym symbol;

    for (size_t at = 0; at + sizeof(symbol) <= table->sh_size; at += sizeof(symbol)) {
        memcpy(&symbol, object->image + table->sh_offset + at, sizeof(symbol));

        const char *name = string_at(object, table->sh_link, symbol.st_name);

        VECTOR_PUSH(&library->symbols,
                    (struct library_symbol){name, section_name(object, symbol.st_shndx),
                                            symbol.st_shndx, symbol.st_value,
                                            ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT});
        if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && is_code(object, symbol.st_shndx))
            add_function(object, &symbol, name, library);
    }
}

static void read_relocations(const struct object *object, const Elf64_Shdr *table,
                             struct ebpf_library *library)
{
    Elf64_Rel entry;

    for (size_t at = 0; at + sizeof(entry) <= table->sh_size; at += sizeof(entry)) {
        memcpy(&entry, object->image + table->sh_offset + at, sizeof(entry));
        VECTOR_PUSH(&library->relocations,
                    (struct library_relocation){table->sh_info,
                                                entry.r_offset / sizeof(struct bpf_insn),
                                                ELF64_R_SYM(entry.r_info)});
    }
}

static int compare_relocations(const void *left, const void *right)
{
    const struct library_relocation *a = left, *b = right;

    return a->section != b->section ? COMPARE(a->section, b->section)
                                    : COMPARE(a->instruction, b->instruction);
}

const struct library_symbol *library_symbol_for(const struct ebpf_library *library, size_t section,
                                                uint64_t instruction)
{
    const struct library_relocation key = {section, instruction, 0}, *found = NULL;

    if (library->relocations.count)
        found = bsearch(&key, library->relocations.items, library->relocations.count, sizeof(key),
                        compare_relocations);
    return found && found->symbol < library->symbols.count ? &library->symbols.items[found->symbol]
                                                           : NULL;
}

/* A pointer to something of no size is a program's context. Linux 6.1 has no way to say so for
 * every type of program, so such a function becomes static. */
static void read_signature(const struct btf *btf, struct library_function *function)
{
    struct signature *signature = &function->signature;
    int id = btf__find_by_name_kind(btf, function->name, BTF_KIND_FUNC);
    const struct btf_type *prototype =
        id > 0 ? btf__type_by_id(btf, btf__type_by_id(btf, id)->type) : NULL;

    if (!prototype || btf_vlen(prototype) > COUNT_OF(signature->pointee_sizes)) {
        signature->is_global = false;
        return;
    }
    signature->parameter_count = btf_vlen(prototype);
    for (unsigned i = 0; i < signature->parameter_count; i++) {
        const struct btf_type *type =
            btf__type_by_id(btf, btf__resolve_type(btf, btf_params(prototype)[i].type));

        if (!type || !btf_is_ptr(type))
            continue;

        int64_t size = btf__resolve_size(btf, type->type);

        signature->is_global &= size > 0;
        signature->pointee_sizes[i] = size;
    }
}

static struct error *read_object(struct object *object, struct ebpf_library *library)
{
    struct btf *btf = NULL;

    if (!read_sections(object))
        return error_new("the library is not a BPF object");
    for (size_t i = 0; i < object->sections.count; i++) {
        const Elf64_Shdr *section = &object->sections.items[i];

        if (section->sh_type == SHT_SYMTAB)
            read_symbols(object, section, library);
        else if (section->sh_type == SHT_REL && is_code(object, section->sh_info))
            read_relocations(object, section, library);
        else if (!btf && section->sh_type == SHT_PROGBITS &&
                 strcmp(section_name(object, i), ".BTF") == 0)
            btf = btf__new(object->image + section->sh_offset, section->sh_size);
    }
    if (!btf)
        return error_hint(error_new("the library has no BTF"), "build it with -g");
    VECTOR_SORT(&library->relocations, compare_relocations);
    VECTOR_EACH (function, &library->functions)
        if (function->signature.is_global)
            read_signature(btf, function);
    btf__free(btf);
    return NULL;
}

struct error *ebpf_library_open(const void *image, size_t size, struct ebpf_library **library)
{
    struct object object = {.image = image, .size = size};
    struct ebpf_library *opened = xcalloc(1, sizeof(*opened));
    struct error *error = read_object(&object, opened);

    VECTOR_FREE(&object.sections);
    if (error)
        ebpf_library_close(opened);
    else
        *library = opened;
    return error;
}

void ebpf_library_close(struct ebpf_library *library)
{
    if (!library)
        return;
    VECTOR_EACH (binding, &library->bindings)
        free(binding->name);
    VECTOR_FREE(&library->bindings);
    VECTOR_FREE(&library->functions);
    VECTOR_FREE(&library->symbols);
    VECTOR_FREE(&library->relocations);
    free(library);
}

void ebpf_library_bind_map(struct ebpf_library *library, const char *name, int fd)
{
    VECTOR_PUSH(&library->bindings, (struct library_binding){xstrdup(name), fd});
}
