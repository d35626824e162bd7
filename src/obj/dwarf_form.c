#include "obj/dwarf_form.h"

#include <dwarf.h>

/* Sizes that depend on the unit. */
enum {
    AN_OFFSET = 100,
    AN_ADDRESS,
};

static const struct dwarf_form STANDARD_FORMS[] = {
    [0] = {FORM_UNKNOWN, VALUE_NONE},
    [2] = {FORM_UNKNOWN, VALUE_NONE},
    [DW_FORM_addr] = {AN_ADDRESS, VALUE_ADDRESS},
    [DW_FORM_addrx] = {FORM_ULEB, VALUE_ADDRESS_INDEX},
    [DW_FORM_addrx1] = {1, VALUE_ADDRESS_INDEX},
    [DW_FORM_addrx2] = {2, VALUE_ADDRESS_INDEX},
    [DW_FORM_addrx3] = {3, VALUE_ADDRESS_INDEX},
    [DW_FORM_addrx4] = {4, VALUE_ADDRESS_INDEX},
    [DW_FORM_block] = {FORM_BLOCK_ULEB, VALUE_NONE},
    [DW_FORM_block1] = {FORM_BLOCK_1, VALUE_NONE},
    [DW_FORM_block2] = {FORM_BLOCK_2, VALUE_NONE},
    [DW_FORM_block4] = {FORM_BLOCK_4, VALUE_NONE},
    [DW_FORM_exprloc] = {FORM_BLOCK_ULEB, VALUE_NONE},
    [DW_FORM_data1] = {1, VALUE_NUMBER},
    [DW_FORM_data2] = {2, VALUE_NUMBER},
    [DW_FORM_data4] = {4, VALUE_NUMBER},
    [DW_FORM_data8] = {8, VALUE_NUMBER},
    [DW_FORM_data16] = {16, VALUE_NONE},
    [DW_FORM_sdata] = {FORM_SLEB, VALUE_NUMBER},
    [DW_FORM_udata] = {FORM_ULEB, VALUE_NUMBER},
    [DW_FORM_implicit_const] = {0, VALUE_NUMBER},
    [DW_FORM_flag] = {1, VALUE_NUMBER},
    [DW_FORM_flag_present] = {0, VALUE_NONE},
    [DW_FORM_sec_offset] = {AN_OFFSET, VALUE_NUMBER},
    [DW_FORM_loclistx] = {FORM_ULEB, VALUE_NONE},
    [DW_FORM_rnglistx] = {FORM_ULEB, VALUE_RANGES_INDEX},
    [DW_FORM_string] = {FORM_STRING, VALUE_STRING_IN_PLACE},
    [DW_FORM_strp] = {AN_OFFSET, VALUE_STRING},
    [DW_FORM_strp_sup] = {AN_OFFSET, VALUE_SHARED_STRING},
    [DW_FORM_line_strp] = {AN_OFFSET, VALUE_LINE_STRING},
    [DW_FORM_strx] = {FORM_ULEB, VALUE_STRING_INDEX},
    [DW_FORM_strx1] = {1, VALUE_STRING_INDEX},
    [DW_FORM_strx2] = {2, VALUE_STRING_INDEX},
    [DW_FORM_strx3] = {3, VALUE_STRING_INDEX},
    [DW_FORM_strx4] = {4, VALUE_STRING_INDEX},
    [DW_FORM_ref1] = {1, VALUE_UNIT_REFERENCE},
    [DW_FORM_ref2] = {2, VALUE_UNIT_REFERENCE},
    [DW_FORM_ref4] = {4, VALUE_UNIT_REFERENCE},
    [DW_FORM_ref8] = {8, VALUE_UNIT_REFERENCE},
    [DW_FORM_ref_udata] = {FORM_ULEB, VALUE_UNIT_REFERENCE},
    [DW_FORM_ref_addr] = {AN_OFFSET, VALUE_FILE_REFERENCE},
    [DW_FORM_ref_sup4] = {4, VALUE_SHARED_REFERENCE},
    [DW_FORM_ref_sup8] = {8, VALUE_SHARED_REFERENCE},
    [DW_FORM_ref_sig8] = {8, VALUE_NONE},
    [DW_FORM_indirect] = {FORM_INDIRECT, VALUE_NONE},
};

static struct dwarf_form look_up(uint64_t code)
{
    switch (code) {
    case DW_FORM_GNU_addr_index:
        return STANDARD_FORMS[DW_FORM_addrx];
    case DW_FORM_GNU_str_index:
        return STANDARD_FORMS[DW_FORM_strx];
    case DW_FORM_GNU_strp_alt:
        return STANDARD_FORMS[DW_FORM_strp_sup];
    case DW_FORM_GNU_ref_alt:
        return (struct dwarf_form){AN_OFFSET, VALUE_SHARED_REFERENCE};
    default:
        return STANDARD_FORMS[code < COUNT_OF(STANDARD_FORMS) ? code : 0];
    }
}

struct dwarf_form dwarf_form_of(uint64_t code, struct dwarf_encoding encoding)
{
    struct dwarf_form form = look_up(code);

    if (form.size == AN_ADDRESS || (code == DW_FORM_ref_addr && encoding.version == 2))
        form.size = (int8_t)encoding.address_size;
    else if (form.size == AN_OFFSET)
        form.size = (int8_t)encoding.offset_size;
    return form;
}

static uint64_t read_number(struct cursor *cursor, int size)
{
    struct reader *reader = cursor_reader(cursor);
    uint64_t position = cursor_position(cursor);

    switch (size) {
    case FORM_ULEB:
    case FORM_SLEB:
        return reader_leb(reader, size == FORM_SLEB);
    case FORM_STRING:
        cursor_skip_string(cursor);
        return position;
    case FORM_BLOCK_1:
        cursor_skip(cursor, reader_u8(reader));
        return 0;
    case FORM_BLOCK_2:
        cursor_skip(cursor, reader_u16(reader));
        return 0;
    case FORM_BLOCK_4:
        cursor_skip(cursor, reader_u32(reader));
        return 0;
    case FORM_BLOCK_ULEB:
        cursor_skip(cursor, reader_uleb(reader));
        return 0;
    case FORM_INDIRECT:
    case FORM_UNKNOWN:
        reader_fail(reader);
        return 0;
    case 16:
        cursor_skip(cursor, 16);
        return 0;
    default:
        return reader_uint(reader, (size_t)size);
    }
}

struct dwarf_value dwarf_read_value(struct cursor *cursor, struct dwarf_form form,
                                    struct dwarf_encoding encoding)
{
    if (form.size == FORM_INDIRECT)
        form = dwarf_form_of(reader_uleb(cursor_reader(cursor)), encoding);
    return (struct dwarf_value){form.kind, read_number(cursor, form.size)};
}
