#include "obj/elf_plt.h"

#include "arch/plt_stub.h"
#include "base/reader.h"
#include "base/text.h"
#include "obj/elf_dynamic.h"

enum {
    RELOCATIONS_PER_READ = 2048,
    RELOCATION_LIMIT = 1 << 22,
    SLOT_LIMIT = 1 << 18,
};

struct plt_slot {
    uint64_t address;
    uint64_t resolver;
    uint32_t symbol;
};

static bool read_slot(struct reader *reader, struct plt_slot *slot)
{
    uint64_t address = reader_u64(reader);
    uint64_t info = reader_u64(reader);
    uint64_t addend = reader_u64(reader);
    enum slot_kind kind = plt_slot_kind(ELF64_R_TYPE(info));

    *slot = (struct plt_slot){address, addend, kind == SLOT_SYMBOL ? ELF64_R_SYM(info) : 0};
    return kind != SLOT_OTHER;
}

static void add_slots(struct elf_plt *plt, const struct elf_file *file,
                      const struct elf_section *section, uint64_t *budget)
{
    SCOPED_BUFFER(bytes);
    uint64_t count = section->size / sizeof(Elf64_Rela);
    struct plt_slot slot;

    count = count < *budget ? count : *budget;
    *budget -= count;
    for (uint64_t done = 0; done < count; done += RELOCATIONS_PER_READ) {
        uint64_t step = count - done < RELOCATIONS_PER_READ ? count - done : RELOCATIONS_PER_READ;

        if (!elf_file_load(file, section->offset + done * sizeof(Elf64_Rela),
                           step * sizeof(Elf64_Rela), &bytes))
            return;

        struct reader reader = reader_of(bytes.data, bytes.size, file->big_endian);

        while (reader_left(&reader) && plt->slots.count < SLOT_LIMIT)
            if (read_slot(&reader, &slot))
                VECTOR_PUSH(&plt->slots, slot);
    }
}

static int compare_slots(const void *a, const void *b)
{
    return COMPARE(((const struct plt_slot *)a)->address, ((const struct plt_slot *)b)->address);
}

static void load(struct elf_plt *plt, const struct elf_file *file)
{
    struct elf_dynamic dynamic;
    uint64_t budget = RELOCATION_LIMIT;

    plt->is_loaded = true;
    elf_dynamic_read(file, &dynamic);
    plt->lazy_relocations = dynamic.plt_relocations;
    if (!file->sections.count)
        add_slots(plt, file, &plt->lazy_relocations, &budget);
    VECTOR_EACH (section, &file->sections)
        if (section->type == SHT_RELA && (section->flags & SHF_ALLOC))
            add_slots(plt, file, section, &budget);
    VECTOR_SORT(&plt->slots, compare_slots);
}

void elf_plt_deinit(struct elf_plt *plt)
{
    VECTOR_FREE(&plt->slots);
}

size_t elf_plt_memory(const struct elf_plt *plt)
{
    return plt->slots.count * sizeof(struct plt_slot);
}

bool elf_plt_contains(const struct elf_file *file, uint64_t address)
{
    VECTOR_EACH (section, &file->sections)
        if (address - section->address < section->size && (section->flags & SHF_EXECINSTR))
            return text_starts_with(section->name, ".plt") || strcmp(section->name, ".iplt") == 0;
    return false;
}

static bool find_slot(const struct elf_plt *plt, const struct elf_file *file,
                      const struct plt_stub *stub, struct plt_slot *slot)
{
    if (stub->has_slot) {
        size_t end = VECTOR_UPPER_BOUND(&plt->slots, address, stub->slot);

        if (end)
            *slot = plt->slots.items[end - 1];
        return end && slot->address == stub->slot;
    }

    uint8_t bytes[sizeof(Elf64_Rela)] = {0};
    struct reader reader = reader_of(bytes, sizeof(bytes), file->big_endian);
    uint64_t position = (uint64_t)stub->relocation_index * sizeof(bytes);

    return position < plt->lazy_relocations.size &&
           elf_file_read(file, plt->lazy_relocations.offset + position, bytes, sizeof(bytes)) &&
           read_slot(&reader, slot);
}

static bool decode_at(const struct elf_file *file, uint64_t address, struct plt_stub *stub)
{
    uint8_t code[PLT_STUB_LIMIT];
    uint64_t offset;

    return elf_file_offset_of(file, address, &offset) &&
           elf_file_read(file, offset, code, sizeof(code)) &&
           plt_stub_decode(file->machine, code, address, stub);
}

bool elf_plt_find(struct elf_plt *plt, const struct elf_file *file, uint64_t address,
                  struct plt_target *target)
{
    struct plt_stub stub;
    struct plt_slot slot;

    /* With no sections, a jump through one of the table's slots is all there is to go by. */
    if (!file->is_64_bit || (file->sections.count && !elf_plt_contains(file, address)))
        return false;
    for (uint64_t back = address % PLT_STUB_ALIGNMENT; back < PLT_STUB_LIMIT;
         back += PLT_STUB_ALIGNMENT) {
        if (!decode_at(file, address - back, &stub) || back >= stub.size ||
            !(stub.has_slot || file->sections.count))
            continue;
        if (!plt->is_loaded)
            load(plt, file);
        if (find_slot(plt, file, &stub, &slot)) {
            *target = (struct plt_target){address - back, slot.symbol, slot.resolver};
            return true;
        }
    }
    return false;
}
