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

/* Of the machines whose stubs are known, the 32-bit one has no addends in its relocations. */
static size_t relocation_size(const struct elf_file *file)
{
    return file->is_64_bit ? sizeof(Elf64_Rela) : sizeof(Elf32_Rel);
}

/* There, the addend is what the slot holds. */
static uint64_t stored_addend(const struct elf_file *file, uint64_t address)
{
    uint8_t bytes[sizeof(uint32_t)];
    struct reader reader = reader_of(bytes, sizeof(bytes), file->big_endian);
    uint64_t offset;

    if (!elf_file_offset_of(file, address, &offset) ||
        !elf_file_read(file, offset, bytes, sizeof(bytes)))
        return 0;
    return elf_file_code_address(file, reader_u32(&reader));
}

static bool read_slot(const struct elf_file *file, struct reader *reader, struct plt_slot *slot)
{
    bool is_wide = file->is_64_bit;
    uint64_t address = reader_uint(reader, is_wide ? 8 : 4);
    uint64_t info = reader_uint(reader, is_wide ? 8 : 4);
    uint32_t symbol = (uint32_t)(is_wide ? ELF64_R_SYM(info) : ELF32_R_SYM(info));
    enum slot_kind kind =
        plt_slot_kind(file->machine, is_wide ? ELF64_R_TYPE(info) : ELF32_R_TYPE(info));

    *slot = (struct plt_slot){address, is_wide ? reader_u64(reader) : 0,
                              kind == SLOT_SYMBOL ? symbol : 0};
    if (!is_wide && kind == SLOT_INDIRECT)
        slot->resolver = stored_addend(file, address);
    return kind != SLOT_OTHER;
}

static void add_slots(struct elf_plt *plt, const struct elf_file *file,
                      const struct elf_section *section, uint64_t *budget)
{
    SCOPED_BUFFER(bytes);
    uint64_t count = section->size / relocation_size(file);
    struct plt_slot slot;

    count = count < *budget ? count : *budget;
    *budget -= count;
    for (uint64_t done = 0; done < count; done += RELOCATIONS_PER_READ) {
        uint64_t step = count - done < RELOCATIONS_PER_READ ? count - done : RELOCATIONS_PER_READ;

        if (!elf_file_load(file, section->offset + done * relocation_size(file),
                           step * relocation_size(file), &bytes))
            return;

        struct reader reader = reader_of(bytes.data, bytes.size, file->big_endian);

        while (reader_left(&reader) && plt->slots.count < SLOT_LIMIT)
            if (read_slot(file, &reader, &slot))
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
        if (section->type == (file->is_64_bit ? SHT_RELA : SHT_REL) && (section->flags & SHF_ALLOC))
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
           read_slot(file, &reader, slot);
}

static bool decode_at(const struct elf_file *file, uint64_t address, struct plt_stub *stub)
{
    uint8_t bytes[PLT_STUB_LIMIT];
    struct code code = {bytes, sizeof(bytes), address, file->big_endian};
    uint64_t offset;

    return elf_file_offset_of(file, address, &offset) &&
           elf_file_read(file, offset, bytes, sizeof(bytes)) &&
           plt_stub_decode(file->machine, &code, stub);
}

bool elf_plt_find(struct elf_plt *plt, const struct elf_file *file, uint64_t address,
                  struct plt_target *target)
{
    struct plt_stub stub;
    struct plt_slot slot;
    unsigned alignment = plt_stub_alignment(file->machine);

    /* With no sections, a jump through one of the table's slots is all there is to go by. */
    if (file->is_64_bit == (file->machine == EM_ARM) ||
        (file->sections.count && !elf_plt_contains(file, address)))
        return false;
    for (uint64_t back = address % alignment; back < PLT_STUB_LIMIT; back += alignment) {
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
