/* The forms in which DWARF stores a value. */
#pragma once

#include "obj/section.h"

struct dwarf_encoding {
    uint16_t version;
    uint8_t address_size;
    uint8_t offset_size;
};

enum dwarf_value_kind {
    VALUE_NONE, /* missing, or of no use to us */
    VALUE_NUMBER,
    VALUE_ADDRESS,
    VALUE_ADDRESS_INDEX,
    VALUE_RANGES_INDEX,
    VALUE_STRING_IN_PLACE, /* at this offset in the section being read */
    VALUE_STRING,
    VALUE_STRING_INDEX,
    VALUE_LINE_STRING,
    VALUE_SHARED_STRING,
    VALUE_UNIT_REFERENCE, /* from the start of the unit */
    VALUE_FILE_REFERENCE,
    VALUE_SHARED_REFERENCE,
};

struct dwarf_value {
    enum dwarf_value_kind kind;
    uint64_t number;
};

/* A form's layout. Sizes of 0 and more are fixed; the others are these. */
enum {
    FORM_ULEB = -1,
    FORM_SLEB = -2,
    FORM_STRING = -3,
    FORM_BLOCK_1 = -4,
    FORM_BLOCK_2 = -5,
    FORM_BLOCK_4 = -6,
    FORM_BLOCK_ULEB = -7,
    FORM_INDIRECT = -8,
    FORM_UNKNOWN = -9,
};

struct dwarf_form {
    int8_t size;
    uint8_t kind;
};

struct dwarf_form dwarf_form_of(uint64_t code, struct dwarf_encoding encoding);
struct dwarf_value dwarf_read_value(struct cursor *cursor, struct dwarf_form form,
                                    struct dwarf_encoding encoding);
