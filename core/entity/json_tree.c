#include "core/entity/json_tree.h"

#include <setjmp.h>
#include <stdalign.h>
#include <stdlib.h>
#include <sys/param.h>

#include "core/base/memory.h"

/* The first block holds an ordinary entity. */
enum { BLOCK_SIZE_MIN = 4 << 10, BLOCK_SIZE_MAX = 256 << 10 };

struct json_block {
    struct json_block *next;
    alignas(max_align_t) char bytes[];
};

struct parse {
    struct json_tree *tree;
    char *spare;
    size_t spare_size;
    size_t block_size;
    jmp_buf out_of_memory;
};

/* Jansson's hooks take no context. Outside a parse they are malloc and free. */
static _Thread_local struct parse *current;

static void add_block(struct parse *parse, size_t wanted)
{
    size_t size = MAX(wanted, parse->block_size - sizeof(struct json_block));
    struct json_block *block = memory_alloc(sizeof *block + size);
    if (!block) longjmp(parse->out_of_memory, 1);
    block->next = parse->tree->blocks;
    parse->tree->blocks = block;
    parse->spare = block->bytes;
    parse->spare_size = size;
    parse->block_size = MIN(2 * parse->block_size, BLOCK_SIZE_MAX);
}

static void *allocate(size_t size)
{
    struct parse *parse = current;
    if (!parse) return malloc(size);
    size = roundup(size, alignof(max_align_t));
    if (size > parse->spare_size) add_block(parse, size);
    parse->spare += size;
    parse->spare_size -= size;
    return parse->spare - size;
}

static void release(void *bytes)
{
    if (!current) free(bytes);
}

__attribute__((constructor)) static void install_hooks(void)
{
    json_set_alloc_funcs(allocate, release);
}

static enum status load(struct parse *parse, struct slice text, json_error_t *fault)
{
    if (setjmp(parse->out_of_memory)) return STATUS_NO_MEMORY;
    parse->tree->root =
        json_loadb(text.size ? text.data : "", text.size,
                   JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_ANY, fault);
    return parse->tree->root ? STATUS_OK : STATUS_REFUSED;
}

enum status json_tree_parse(struct json_tree *tree, struct slice text, json_error_t *fault)
{
    *tree = (struct json_tree){0};
    struct parse parse = {.tree = tree, .block_size = BLOCK_SIZE_MIN};
    current = &parse;
    enum status status = load(&parse, text, fault);
    current = NULL;
    if (status != STATUS_OK) json_tree_free(tree);
    return status;
}

void json_tree_free(struct json_tree *tree)
{
    for (struct json_block *block = tree->blocks, *next; block; block = next) {
        next = block->next;
        memory_free(block);
    }
    *tree = (struct json_tree){0};
}
