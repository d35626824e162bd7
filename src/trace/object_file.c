#include "trace/object_file.h"

#include "base/vector.h"

#include <elf.h>

enum {
    NAMES_SECTION = 1,
    SYMBOLS_SECTION,
    ALIGNMENT = 8
};

struct object {
    struct buffer *out;
    struct buffer names;
    VECTOR(Elf64_Shdr) sections;
    VECTOR(Elf64_Sym) symbols;
};

static uint32_t add_name(struct object *object, const char *name)
{
    size_t offset = object->names.size;

    buffer_append(&object->names, name, strlen(name) + 1);
    return (uint32_t)offset;
}

static uint64_t place(struct buffer *out, const void *data, size_t size)
{
    while (out->size % ALIGNMENT)
        buffer_append_byte(out, 0);
    buffer_append(out, data, size);
    return out->size - size;
}

static void fill_section(struct object *object, size_t index, const void *data, size_t size)
{
    Elf64_Shdr *section = &object->sections.items[index];

    section->sh_offset = place(object->out, data, size);
    section->sh_size = size;
    section->sh_addralign = ALIGNMENT;
}

static size_t add_section(struct object *object, const char *name, uint32_t type, uint64_t flags)
{
    VECTOR_PUSH(
        &object->sections,
        (Elf64_Shdr){.sh_name = add_name(object, name), .sh_type = type, .sh_flags = flags});
    return object->sections.count - 1;
}

static void add_program(struct object *object, const struct program *program)
{
    const struct ebpf_code *code = &program->code;
    size_t section =
        add_section(object, program->points.items[0].name, SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR);

    fill_section(object, section, code->instructions, code->count * sizeof(struct bpf_insn));
    for (size_t i = 0; i < code->function_count; i++) {
        size_t start = code->functions[i].start;
        size_t end = i + 1 < code->function_count ? code->functions[i + 1].start : code->count;

        VECTOR_PUSH(&object->symbols, (Elf64_Sym){
                                          .st_name = add_name(object, code->functions[i].name),
                                          .st_info = ELF64_ST_INFO(STB_LOCAL, STT_FUNC),
                                          .st_shndx = (uint16_t)section,
                                          .st_value = start * sizeof(struct bpf_insn),
                                          .st_size = (end - start) * sizeof(struct bpf_insn),
                                      });
    }
}

static void add_tables(struct object *object)
{
    Elf64_Shdr *symbols = &object->sections.items[SYMBOLS_SECTION];

    symbols->sh_link = NAMES_SECTION;
    symbols->sh_info = (uint32_t)object->symbols.count;
    symbols->sh_entsize = sizeof(Elf64_Sym);
    fill_section(object, SYMBOLS_SECTION, object->symbols.items,
                 object->symbols.count * sizeof(Elf64_Sym));
    fill_section(object, NAMES_SECTION, object->names.data, object->names.size);
}

void object_file_write(const struct plan *plan, struct buffer *out)
{
    struct object object = {.out = out};
    Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
                    __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? ELFDATA2LSB : ELFDATA2MSB,
                    EV_CURRENT},
        .e_type = ET_REL,
        .e_machine = EM_BPF,
        .e_version = EV_CURRENT,
        .e_ehsize = sizeof(header),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shstrndx = NAMES_SECTION,
    };

    place(out, &header, sizeof(header));
    add_section(&object, "", SHT_NULL, 0);
    add_section(&object, ".strtab", SHT_STRTAB, 0);
    add_section(&object, ".symtab", SHT_SYMTAB, 0);
    VECTOR_RESIZE(&object.symbols, 1);
    for (size_t i = 0; i < plan->program_count; i++)
        add_program(&object, &plan->programs[i]);
    fill_section(&object, add_section(&object, "license", SHT_PROGBITS, SHF_ALLOC),
                 plan->config.license, strlen(plan->config.license) + 1);
    if (plan->constants_size)
        fill_section(&object, add_section(&object, ".rodata", SHT_PROGBITS, SHF_ALLOC),
                     plan->constants, plan->constants_size);
    add_tables(&object);

    header.e_shnum = (uint16_t)object.sections.count;
    header.e_shoff = place(out, object.sections.items, object.sections.count * sizeof(Elf64_Shdr));
    memcpy(out->data, &header, sizeof(header));
    buffer_deinit(&object.names);
    VECTOR_FREE(&object.sections);
    VECTOR_FREE(&object.symbols);
}
