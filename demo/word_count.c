/* The workload of `make demo`: it makes up a text, counts its words, ranks them and saves the
 * result, for three seconds of CPU time. Its profile has inlined helpers, a callback under libc's
 * qsort, and time in the kernel. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Keeps a function whole and under its own name. */
#define STAGE __attribute__((noinline))

enum {
    CPU_SECONDS = 3,
    TEXT_SIZE = 1 << 20,
    TABLE_SIZE = 1 << 15,
    LETTERS = 11,
    LONGEST_WORD = 4, /* so there are fewer than TABLE_SIZE different words */
};

struct entry {
    const char *word;
    unsigned count;
};

static inline uint32_t next_random(uint32_t *state)
{
    *state ^= *state << 13;
    *state ^= *state >> 17;
    *state ^= *state << 5;
    return *state;
}

static inline uint32_t hash_word(const char *word)
{
    uint32_t hash = 2166136261;

    while (*word)
        hash = (hash ^ (uint8_t)*word++) * 16777619;
    return hash;
}

static inline struct entry *find_entry(struct entry *table, const char *word)
{
    uint32_t slot = hash_word(word) % TABLE_SIZE;

    while (table[slot].word && strcmp(table[slot].word, word) != 0)
        slot = (slot + 1) % TABLE_SIZE;
    return &table[slot];
}

/* Fills `text` with terminated words, and an empty one after the last. */
STAGE void generate_text(char *text, uint32_t seed)
{
    const char *end = text + TEXT_SIZE - LONGEST_WORD - 2;

    while (text < end) {
        for (uint32_t left = 1 + next_random(&seed) % LONGEST_WORD; left > 0; left--)
            *text++ = (char)('a' + next_random(&seed) % LETTERS);
        *text++ = '\0';
    }
    *text = '\0';
}

STAGE void count_words(const char *text, struct entry *table)
{
    memset(table, 0, TABLE_SIZE * sizeof(*table));
    for (const char *word = text; *word; word += strlen(word) + 1) {
        struct entry *entry = find_entry(table, word);

        entry->word = word;
        entry->count++;
    }
}

static int compare_counts(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;

    if (a->count != b->count)
        return a->count < b->count ? 1 : -1;
    return a->count ? strcmp(a->word, b->word) : 0;
}

/* Returns how many different words there are. */
STAGE size_t rank_words(struct entry *table)
{
    size_t count = 0;

    qsort(table, TABLE_SIZE, sizeof(*table), compare_counts);
    while (table[count].word)
        count++;
    return count;
}

/* Flushes far too often, which is the mistake that the profile gives away. */
STAGE void save_ranking(const struct entry *table, size_t count, FILE *file)
{
    rewind(file);
    for (size_t i = 0; i < count; i++) {
        fprintf(file, "%s %u\n", table[i].word, table[i].count);
        if (i % 4 == 0)
            fflush(file);
    }
}

int main(void)
{
    static char text[TEXT_SIZE];
    static struct entry table[TABLE_SIZE];
    FILE *file = tmpfile();

    if (!file) {
        perror("word_count: cannot make a temporary file");
        return 1;
    }
    for (uint32_t round = 1; clock() < CPU_SECONDS * CLOCKS_PER_SEC; round++) {
        generate_text(text, round);
        count_words(text, table);
        save_ranking(table, rank_words(table), file);
    }
    return fclose(file) != 0;
}
