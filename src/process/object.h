/* The files that processes run. Each is opened as soon as it is mapped and then held, so that it
 * can be read after its process has exited and after it was replaced or deleted. */
#pragma once

#include "base/file_view.h"
#include "base/map.h"
#include "sys/proc.h"
#include "unwind/source.h"

enum object_state {
    OBJECT_IS_OPEN, /* not looked at yet, as most objects are never sampled */
    OBJECT_IS_ELF,
    OBJECT_IS_NOT_ELF, /* a file that holds generated code */
    OBJECT_IS_MISSING,
};

struct code_object;

/* Looks for the file of an object that was recorded elsewhere. NULL when there is none. */
struct object_finder {
    struct elf_file *(*find)(void *context, const struct code_object *object);
    void *context;
    struct file_view *view; /* the recorded machine's files, as far as we have them */
};

struct code_object {
    unsigned references;
    uint32_t number;
    enum object_state state;
    char *path;
    struct file_view *view; /* where its debug files are */
    uint64_t last_mapped;

    int fd; /* while OBJECT_IS_OPEN */
    uint64_t size;
    uint64_t modified_ns;

    /* In place of those, for one that was recorded elsewhere. `identity` is then set early. */
    const struct object_finder *finder;
    uint64_t recorded_inode;

    /* Once OBJECT_IS_ELF. */
    struct elf_file *file;
    char *identity;
    struct unwind_source unwind;

    /* For the owner of the table; 0 at first. */
    uint32_t profile_object;
    uint32_t variant;
};

/* Reads the object's headers, the first time. */
enum object_state code_object_load(struct code_object *object);
struct code_object *code_object_retain(struct code_object *object);
void code_object_release(struct code_object *object);

/* All zeros is an empty table. It keeps a bounded number of objects that nobody maps. */
struct object_table {
    struct map by_file;
    struct code_object *vdso;
    uint64_t clock;
    uint32_t last_number;
    size_t count_after_sweep;
    uint64_t clock_at_release;
};

void object_table_deinit(struct object_table *table);
/* Lets go of the objects that nobody has mapped since the last call. */
void object_table_release_idle(struct object_table *table);

/* How to reach the files of the process that mapped a range. */
struct mapper {
    uint32_t folder; /* in /proc */
    struct file_view *view;
    bool view_is_inherited;  /* it exited before we could look, so it may have changed its user */
    uint64_t mapped_unix_ns; /* 0 when unknown */
};

/* These return a new reference. The first returns NULL for a file that is not held already. */
struct code_object *object_table_find(struct object_table *table, const struct code_range *range);
struct code_object *object_table_open(struct object_table *table, const struct code_range *range,
                                      const struct mapper *mapper);
struct code_object *object_table_vdso(struct object_table *table);
/* The finder is asked only if the object is ever loaded. */
struct code_object *object_table_recorded(struct object_table *table,
                                          const struct code_range *range,
                                          const struct object_finder *finder);

/* The one that every process of our word size has. NULL when there is none. */
struct elf_file *own_vdso_open(void);
