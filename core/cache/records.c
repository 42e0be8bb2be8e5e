#include "core/cache/records.h"

#include "core/base/varint.h"

enum { MARK_STALE = 1, MARK_CAS_ISSUED = 2 };

static uint64_t append(struct journal *journal, uint64_t lanes, const char *head,
                       const char *head_end, struct slice tail)
{
    struct slice parts[] = {{head, (size_t)(head_end - head)}, tail};
    return journal ? journal->append(journal, lanes, parts, tail.size ? 2 : 1) : 0;
}

uint64_t item_record_append(struct journal *journal, enum record_type type,
                            const struct partition *partition, uint64_t hash,
                            const struct item *item)
{
    /* By the bits that pick the partition, whose lock then keeps others from the lane. */
    uint64_t lane = journal_lane(hash >> TABLE_SPARE_BITS_SHIFT);
    char head[1 + ITEM_KEY_SIZE_MAX + 5 * VARINT_SIZE_MAX];
    head[0] = (char)type;
    char *end = slice_copy(varint_write(head + 1, item->key_size), item_key(item));
    if (type == RECORD_ITEM_DELETE) return append(journal, lane, head, end, (struct slice){0});

    end = varint_write(end, (item->stale ? MARK_STALE : 0) |
                                (item->cas == partition->last_cas ? MARK_CAS_ISSUED : 0));
    end = varint_write(end, item->cas);
    end = varint_write(end, item->expires);
    if (type == RECORD_ITEM_STATE) return append(journal, lane, head, end, (struct slice){0});
    return append(journal, lane, head, varint_write(end, item_flags(item)), item_value(item));
}

uint64_t flush_record_append(struct journal *journal)
{
    const char head[] = {RECORD_ITEM_FLUSH};
    return append(journal, JOURNAL_ALL_LANES, head, head + 1, (struct slice){0});
}

uint64_t horizon_record_append(struct journal *journal, uint64_t cas_max, uint32_t flush_at)
{
    char head[1 + 2 * VARINT_SIZE_MAX] = {RECORD_ITEM_HORIZON};
    char *end = varint_write(varint_write(head + 1, cas_max), flush_at);
    return append(journal, JOURNAL_ALL_LANES, head, end, (struct slice){0});
}

static uint32_t read_uint32(struct reader *reader)
{
    uint64_t number = reader_varint(reader);
    reader->failed |= number > UINT32_MAX;
    return (uint32_t)number;
}

static void parse_keyed(struct reader *reader, struct item_record *record)
{
    struct item_content *content = &record->content;
    content->key = reader_string(reader);
    reader->failed |= content->key.size == 0 || content->key.size > ITEM_KEY_SIZE_MAX;
    if (record->type == RECORD_ITEM_DELETE) return;

    uint64_t marks = reader_varint(reader);
    record->stale = marks & MARK_STALE;
    record->cas_issued = marks & MARK_CAS_ISSUED;
    content->cas = reader_varint(reader);
    content->expires = read_uint32(reader);
    if (record->type == RECORD_ITEM_STATE) return;

    content->flags = read_uint32(reader);
    content->value[0] = reader_bytes(reader, reader->rest.size);
    reader->failed |= content->value[0].size > INT32_MAX;
}

bool item_record_parse(struct slice bytes, struct item_record *record)
{
    struct reader reader = {.rest = bytes};
    *record = (struct item_record){.type = read_uint32(&reader)};
    switch (record->type) {
    case RECORD_ITEM:
    case RECORD_ITEM_STATE:
    case RECORD_ITEM_DELETE: parse_keyed(&reader, record); break;
    case RECORD_ITEM_FLUSH: break;
    case RECORD_ITEM_HORIZON:
        record->cas_issued = true;
        record->content.cas = reader_varint(&reader);
        record->flush_at = read_uint32(&reader);
        break;
    default: return false;
    }
    return !reader.failed && reader.rest.size == 0;
}

struct slice cache_record_key(struct slice record)
{
    struct reader reader = {.rest = record};
    uint64_t type = reader_varint(&reader);
    bool keyed = type >= RECORD_ITEM && type <= RECORD_ITEM_DELETE;
    return keyed ? reader_string(&reader) : (struct slice){0};
}
