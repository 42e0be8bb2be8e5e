#include "core/query/listing.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/base/hash.h"
#include "core/base/varint.h"
#include "core/query/document.h"

struct entry {
    struct slice name, row;
};

struct listing *listing_new(struct scope *scope, const struct syntax *syntax, struct slice subject)
{
    struct listing *listing = ARENA_NEW(&scope->arena, struct listing, 1);
    listing->scope = scope;
    listing->fingerprint =
        hash_bytes(subject, hash_bytes(namespace_name(scope->namespace), syntax->type));
    listing->paging = paging_bind(scope, &syntax->select, listing->fingerprint);
    listing->row = arena_buffer(&scope->arena);
    listing->entries = arena_buffer(&scope->arena);
    return listing;
}

void listing_put_text(struct listing *listing, const char *member, struct slice text)
{
    document_write_name(listing->row, slice_from_string(member));
    json_write_string(listing->row, text);
}

void listing_put_number(struct listing *listing, const char *member, int64_t number)
{
    document_write_name(listing->row, slice_from_string(member));
    buffer_printf(listing->row, "%" PRId64, number);
}

void listing_add(struct listing *listing, char group, struct slice name)
{
    varint_append(listing->entries, 1 + name.size);
    buffer_append_byte(listing->entries, group);
    buffer_append(listing->entries, name);
    varint_append_string(listing->entries, buffer_slice(listing->row));
    listing->count++;
    listing->row_bytes += listing->row->size;
    listing->row->size = 0;
}

static int compare_entries(const void *a, const void *b)
{
    return slice_compare(((const struct entry *)a)->name, ((const struct entry *)b)->name);
}

static struct entry *sorted_entries(struct listing *listing)
{
    struct arena *arena = &listing->scope->arena;
    arena_read(arena, listing->row);
    struct reader reader = {arena_read(arena, listing->entries), false};
    struct entry *entries = ARENA_NEW(arena, struct entry, listing->count);
    for (size_t i = 0; i < listing->count; i++) {
        entries[i].name = reader_string(&reader);
        entries[i].row = reader_string(&reader);
    }
    qsort(entries, listing->count, sizeof *entries, compare_entries);
    return entries;
}

/* False if the page has no room for it. */
static bool write_row(struct buffer *out, size_t page_start, struct slice row)
{
    size_t start = out->size;
    buffer_printf(out, "%s{\"value\":{%.*s}}", start > page_start ? "," : "", SLICE_PRINTF(row));
    if (start == page_start || out->size - page_start <= PAGE_SIZE_MAX) return true;
    out->size = start;
    return false;
}

void listing_write(struct listing *listing, struct buffer *out)
{
    const struct entry *entries = sorted_entries(listing);
    struct paging paging = listing->paging;
    struct page_end end = {.position = paging.start, .fingerprint = listing->fingerprint};
    document_open(out);
    size_t page_start = out->size;
    for (const struct entry *entry = entries; entry < entries + listing->count; entry++) {
        if (slice_compare(entry->name, paging.start) <= 0) continue;
        end.limited = (!paging.offset && !paging.limit) ||
                      (paging.has_end && slice_compare(entry->name, paging.end) > 0);
        end.more = end.limited || (!paging.offset && !write_row(out, page_start, entry->row));
        if (end.more) break;
        --*(paging.offset ? &paging.offset : &paging.limit);
        end.position = entry->name;
    }
    document_close(listing->scope, out, &end);
}
