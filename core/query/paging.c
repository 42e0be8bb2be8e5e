#include "core/query/paging.h"

#include <endian.h>
#include <openssl/evp.h>
#include <sys/param.h>

#include "core/base/hash.h"

enum { CHECKSUM_SIZE = 6 };

static void append_checksum(struct buffer *out, struct slice position, uint64_t fingerprint)
{
    uint64_t sum = htole64(hash_bytes(position, fingerprint));
    buffer_append(out, (struct slice){(const char *)&sum, CHECKSUM_SIZE});
}

void paging_write_cursor(struct scope *scope, struct buffer *out, struct slice position,
                         uint64_t fingerprint)
{
    struct buffer *scratch = &scope->arena.scratch;
    append_checksum(scratch, position, fingerprint);
    buffer_append(scratch, position);
    struct slice bytes = arena_read(&scope->arena, scratch);
    buffer_clear(scratch);

    char *to = buffer_reserve(out, (bytes.size / 3 + 1) * 4 + 1);
    if (!to) return;
    EVP_EncodeBlock((unsigned char *)to, (const unsigned char *)bytes.data, (int)bytes.size);
    for (; *to && *to != '='; to++) *to = *to == '+' ? '-' : *to == '/' ? '_' : *to;
    buffer_end_at(out, to);
}

void paging_refuse_cursor(struct scope *scope)
{
    arena_refuse(&scope->arena, ERROR_BAD_GQL,
                 "the cursor is damaged, or belongs to another query: it fits only the same kind, "
                 "conditions, projection and order");
}

static struct slice decode_base64(struct arena *arena, struct slice text)
{
    size_t padding = -text.size % 4;
    unsigned char *standard = arena_alloc(arena, text.size + padding);
    memset(standard + text.size, '=', padding);
    for (size_t i = 0; i < text.size; i++)
        standard[i] = text.data[i] == '-' ? '+' : text.data[i] == '_' ? '/' : text.data[i];
    char *bytes = arena_alloc(arena, text.size + padding);
    int size = EVP_DecodeBlock((unsigned char *)bytes, standard, (int)(text.size + padding));
    return (struct slice){bytes, size > (int)padding ? (size_t)size - padding : 0};
}

static struct slice read_cursor(struct scope *scope, struct slice text, uint64_t fingerprint)
{
    struct arena *arena = &scope->arena;
    if (!text.size) return text;
    struct slice bytes = decode_base64(arena, text);
    if (bytes.size < CHECKSUM_SIZE) paging_refuse_cursor(scope);
    struct slice position = slice_skip(bytes, CHECKSUM_SIZE);

    /* Writing it again checks the sum, and the spare bits of the last character too. */
    struct buffer *again = arena_buffer(arena);
    paging_write_cursor(scope, again, position, fingerprint);
    if (!slice_equal(arena_read(arena, again), text)) paging_refuse_cursor(scope);
    return position;
}

static uint64_t count_of(struct scope *scope, const struct operand *operand, struct value value)
{
    if (value.type != VALUE_INTEGER || value_integer(value.bytes) < 0)
        arena_refuse(&scope->arena, ERROR_BAD_GQL, "@%.*s is a count: bind it to an integer from 0",
                     SLICE_PRINTF(operand->binding));
    return (uint64_t)value_integer(value.bytes);
}

uint64_t paging_count(struct scope *scope, const struct operand *operand)
{
    return count_of(scope, operand, operand_bind(&scope->arena, scope->bindings, operand).value);
}

/* True if it holds a cursor. Null stands for nothing, so one statement serves every page. */
static bool bind_place(struct scope *scope, const struct place *place, uint64_t fingerprint,
                       uint64_t *count, struct slice *position)
{
    unsigned counts = 0, cursors = 0;
    for (size_t i = 0; i < place->count; i++) {
        struct operand bound = operand_bind(&scope->arena, scope->bindings, &place->operands[i]);
        if (bound.value.type == VALUE_STRING) {
            *position = read_cursor(scope, bound.text, fingerprint);
            cursors++;
        } else if (bound.value.type != VALUE_NULL) {
            *count = count_of(scope, &place->operands[i], bound.value);
            counts++;
        }
    }
    if (counts > 1 || cursors > 1)
        arena_refuse(&scope->arena, ERROR_BAD_GQL,
                     "LIMIT and OFFSET each take one count and one cursor at most");
    return cursors > 0;
}

struct paging paging_bind(struct scope *scope, const struct select *select, uint64_t fingerprint)
{
    struct paging paging = PAGING_ALL;
    paging.has_end = bind_place(scope, &select->limit, fingerprint, &paging.limit, &paging.end);
    bind_place(scope, &select->offset, fingerprint, &paging.offset, &paging.start);
    const struct continuation *continuation = select->continuation;
    if (!continuation) return paging;

    paging.start = read_cursor(scope, continuation->cursor, fingerprint);
    paging.offset = 0;
    if (paging.limit != NO_LIMIT) paging.limit -= MIN(paging.limit, continuation->row_count);
    return paging;
}
