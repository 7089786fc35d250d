/*
 * Memory. Each thread allocates from its current arena, and so does jansson: nothing is freed
 * one by one, and json_decref() is never needed. Running out of memory ends the program.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CLEANUP(function) __attribute__((cleanup(function)))
#define PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

struct arena;

struct arena *arena_new(void);
/* Wipes the memory, since it may have held secrets. Accepts NULL. */
void arena_free(struct arena *arena);
/* Frees `arena` itself, and moves its memory into this thread's arena. */
void arena_absorb(struct arena *arena);

/* Makes `arena` this thread's, and returns the one it had. The main thread starts with one. */
struct arena *arena_use(struct arena *arena);
struct arena *arena_current(void);
/* WITHIN(arena) makes it this thread's from there to the end of the block. */
void arena_return(struct arena **arena);
#define WITHIN(other) \
    CLEANUP(arena_return) __attribute__((unused)) struct arena *left_arena = arena_use(other)

/* Zeroed memory from this thread's arena. */
void *arena_alloc(size_t count, size_t size) __attribute__((returns_nonnull, malloc));
#define NEW(type) ((type *)arena_alloc(1, sizeof(type)))
#define NEW_ARRAY(type, count) ((type *)arena_alloc(count, sizeof(type)))

/* Adds a zeroed element to an array that began as NULL and 0, and evaluates to that element. */
#define APPEND(items, count) \
    (*((items) = arena_grow(items, count, sizeof(__typeof__(*(items)))), &(items)[(count)++]))
void *arena_grow(void *items, size_t count, size_t size) __attribute__((returns_nonnull));

/*
 * SCRATCH(name) frees all that is allocated from there to the end of the block: use it in loops
 * that poll. To keep a result, call arena_use(name.outer) and copy it. Never grow an outer
 * string, list or JSON value while the scratch arena is current.
 */
struct scratch {
    struct arena *own, *outer;
};
struct scratch scratch_begin(void);
void scratch_end(struct scratch *scratch);
#define SCRATCH(name) \
    CLEANUP(scratch_end) __attribute__((unused)) struct scratch name = scratch_begin()

/*
 * BUDGET(bytes) says how much more this thread may hold from there to the end of the block. No
 * allocation fails for it: loops that read input ask whether it is spent.
 */
struct budget {
    size_t bytes; /* 0: no limit */
    ptrdiff_t start;
};
struct budget budget_begin(size_t bytes); /* returns the one before */
void budget_end(const struct budget *before);
#define BUDGET(bytes) \
    CLEANUP(budget_end) __attribute__((unused)) struct budget budget_before = budget_begin(bytes)
bool budget_is_spent(void);
size_t budget_bytes(void);
