#include "base/arena.h"

#include <jansson.h>
#include <stdalign.h>
#include <stdint.h>

/* With a block for each allocation, AddressSanitizer sees every overrun. */
#ifdef __SANITIZE_ADDRESS__
enum {
    FIRST_BLOCK = 1,
    LARGEST_BLOCK = 1,
    ALIGNMENT = 1
};
#else
enum {
    FIRST_BLOCK = 2048,
    LARGEST_BLOCK = 64 * 1024,
    ALIGNMENT = alignof(max_align_t)
};
#endif

struct block {
    struct block *next;
    size_t size, used;
    alignas(max_align_t) char bytes[];
};

struct arena {
    struct block *blocks;
    size_t block_size;
};

static struct arena main_arena = {.block_size = FIRST_BLOCK};
static _Thread_local struct arena *current;
static _Thread_local ptrdiff_t held; /* what this thread has taken, less what it has freed */
static _Thread_local struct budget budget;

_Noreturn static void die(const char *reason)
{
    fprintf(stderr, "error: %s\n", reason);
    abort();
}

static void *must_calloc(size_t size)
{
    void *memory = calloc(1, size);
    if (!memory)
        die("out of memory");
    return memory;
}

struct arena *arena_new(void)
{
    struct arena *arena = must_calloc(sizeof(*arena));
    arena->block_size = FIRST_BLOCK;
    return arena;
}

void arena_free(struct arena *arena)
{
    if (!arena)
        return;
    while (arena->blocks) {
        struct block *block = arena->blocks;
        arena->blocks = block->next;
        explicit_bzero(block->bytes, block->used);
        held -= (ptrdiff_t)block->size;
        free(block);
    }
    free(arena);
}

void arena_absorb(struct arena *arena)
{
    struct block **end = &arena->blocks;
    while (*end)
        end = &(*end)->next;
    *end = current->blocks;
    current->blocks = arena->blocks;
    free(arena);
}

struct arena *arena_use(struct arena *arena)
{
    struct arena *previous = current;
    current = arena;
    return previous;
}

struct arena *arena_current(void)
{
    return current;
}

void arena_return(struct arena **arena)
{
    current = *arena;
}

static struct block *add_block(struct arena *arena, size_t needed)
{
    size_t size = MAX(needed, arena->block_size);
    struct block *block = must_calloc(sizeof(*block) + size);
    block->size = size;
    held += (ptrdiff_t)size;

    /* A block that one allocation fills goes second, so the first one's free space is kept. */
    struct block **place = size == needed && arena->blocks ? &arena->blocks->next : &arena->blocks;
    block->next = *place;
    *place = block;
    arena->block_size = MIN(arena->block_size * 2, (size_t)LARGEST_BLOCK);
    return block;
}

void *arena_alloc(size_t count, size_t size)
{
    if (!current)
        die("this thread has no arena");
    if (size && count > SIZE_MAX / 2 / size)
        die("out of memory");

    size_t needed = (MAX(count * size, 1) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    struct block *block = current->blocks;
    if (!block || block->size - block->used < needed)
        block = add_block(current, needed);
    block->used += needed;
    return block->bytes + block->used - needed;
}

/* The capacity is never stored: it is the count rounded up to a power of two. */
void *arena_grow(void *items, size_t count, size_t size)
{
    if (items && (count & (count - 1)))
        return items;
    void *larger = arena_alloc(count ? count * 2 : 1, size);
    if (items)
        memcpy(larger, items, count * size);
    return larger;
}

struct scratch scratch_begin(void)
{
    struct arena *own = arena_new();
    return (struct scratch){.own = own, .outer = arena_use(own)};
}

void scratch_end(struct scratch *scratch)
{
    arena_use(scratch->outer);
    arena_free(scratch->own);
}

struct budget budget_begin(size_t bytes)
{
    struct budget before = budget;
    /* A nested budget cannot raise the limit of the enclosing one. */
    if (!budget.bytes || bytes < budget.bytes)
        budget = (struct budget){bytes, held};
    return before;
}

void budget_end(const struct budget *before)
{
    budget = *before;
}

bool budget_is_spent(void)
{
    return budget.bytes && held - budget.start > (ptrdiff_t)budget.bytes;
}

size_t budget_bytes(void)
{
    return budget.bytes;
}

static void *alloc_for_jansson(size_t size)
{
    return arena_alloc(1, size);
}

static void free_for_jansson(void *memory)
{
    (void)memory;
}

__attribute__((constructor)) static void start_main_arena(void)
{
    current = &main_arena;
    json_set_alloc_funcs(alloc_for_jansson, free_for_jansson);
    json_object_seed(0);
}
