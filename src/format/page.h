/* Lays out text for a terminal or a pipe: paragraphs, and tables whose columns line up. All text
 * passes through here on its way out, and is made printable. */
#pragma once

#include "base/arena.h"
#include "format/format.h"

enum ink {
    INK_PLAIN,
    INK_STRONG,
    INK_FAINT,
    INK_HOT,
    INK_COOL,
    INK_WARNING,
    INK_KERNEL,
};

struct page {
    FILE *out;
    struct presentation presentation;
};

void page_blank_line(const struct page *page);
/* `lead` starts the first line, and further lines are indented as far. */
void page_paragraph(const struct page *page, enum ink ink, const char *lead, const char *format,
                    ...) PRINTF_LIKE(4, 5);
/* A `caveat_sink`, whose context is the page. */
void page_note(void *page, const char *sentence);
/* Never wrapped: on a terminal, it is shortened to fit. */
void page_line(const struct page *page, enum ink ink, const char *text);

enum {
    TABLE_COLUMN_LIMIT = 6
};

struct table_column {
    const char *title; /* NULL ends the columns */
    bool is_figure;    /* aligned right, and never narrowed */
    bool keeps_end;    /* when it is shortened, as suits a path */
    unsigned share;    /* of the width, relative to the others, when there is too little */
};

struct table_cell {
    const char *text;
    unsigned width;
    enum ink ink;
};

struct table {
    struct table_column columns[TABLE_COLUMN_LIMIT];
    VECTOR(struct table_cell) cells;
    struct arena texts;
};

void page_table_deinit(struct table *table);
#define SCOPED_TABLE(name, ...) \
    CLEANUP(page_table_deinit) struct table name = {.columns = {__VA_ARGS__}}

/* Cells fill each row from the left. */
void table_add(struct table *table, enum ink ink, const char *text);
/* A column whose cells are all empty is left out. */
void page_table(const struct page *page, const struct table *table);
