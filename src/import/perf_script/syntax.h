/* The lines that `perf script` prints. Which fields they have depends on its version and on -F, and
 * nothing marks where a name ends, so fields are known by their shape and their width. */
#pragma once

#include "import/slice.h"

/* ADDRESS [SYMBOL[+0xOFFSET]] [(OBJECT[+0xOFFSET])] [(inlined)] */
struct script_frame {
    uint64_t address; /* the offset in the object, if that is given */
    bool is_kernel_address;
    bool is_inlined;
    struct slice symbol;
    uint32_t symbol_offset; /* plus one; 0 when there is none */
    struct slice object;
};

bool script_frame_parse(struct slice line, struct script_frame *frame);

/* FILE:LINE [(inlined)], or OBJECT[ADDRESS] when it is not known. */
struct script_source {
    struct slice file;
    uint32_t line;
    bool is_inlined;
};

bool script_source_parse(struct slice line, struct script_source *source);

/* How sure we can be that a line is a header, rather than a stray message. */
enum header_evidence {
    HEADER_BARE,     /* any text could be a thread's name */
    HEADER_LABELLED, /* it has a number and an event, or an address */
    HEADER_TIMED,
};

/* [NAME] [[PID/]TID] [[CPU]] [MODE] [DATE CLOCK] [TIME:] [PERIOD] [EVENT:] [PAYLOAD] [FRAME] */
struct script_header {
    enum header_evidence evidence;
    struct slice name;
    struct slice ids;    /* empty when there are none */
    bool has_padded_ids; /* as perf prints them. Others may be the end of the name. */
    uint32_t pid;
    uint32_t tid;
    uint64_t time_ns;
    uint64_t period;
    struct slice event;
    struct slice rest;
};

struct script_header script_header_parse(struct slice line);
/* For a file whose headers have no ids. */
void script_header_keep_number_in_name(struct script_header *header);
/* The frame that ends the header of a sample with no call chain. Empty when there is none. */
struct slice script_header_frame(const struct script_header *header);
