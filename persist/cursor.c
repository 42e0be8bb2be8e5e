#include "persist/cursor.h"

/* Small enough that what was read is still in the CPU's cache when it is replayed. */
enum { READ_SIZE = 256 << 10 };

/* NULL if the file ends first. */
static const char *bytes_at(struct batch_cursor *cursor, uint64_t offset, uint64_t size)
{
    struct buffer *window = &cursor->window;
    if (offset > cursor->file->size || size > cursor->file->size - offset) return NULL;
    bool starts_inside =
        offset >= cursor->window_offset && offset - cursor->window_offset <= window->size;
    size_t skipped = starts_inside ? offset - cursor->window_offset : window->size;
    if (starts_inside && size <= window->size - skipped) return window->data + skipped;

    buffer_drop_front(window, skipped);
    cursor->window_offset = offset;
    /* The header after a large batch comes with it, and no more, so that little is moved. */
    size_t wanted = size < READ_SIZE ? READ_SIZE : size + 2 * DISK_BLOCK_SIZE;
    if (wanted > cursor->file->size - offset) wanted = cursor->file->size - offset;
    wanted -= window->size;
    char *to = buffer_reserve(window, wanted);
    ssize_t count = to ? disk_read_all(cursor->file, to, wanted, offset + window->size) : -ENOMEM;
    if (count < 0) {
        if (!cursor->err) cursor->err = (int)count;
        return NULL;
    }
    window->size += (size_t)count;
    return size <= window->size ? window->data : NULL;
}

bool batch_cursor_open(struct batch_cursor *cursor, struct directory *directory, const char *name,
                       enum file_kind kind, uint64_t number, bool sync_first)
{
    *cursor = (struct batch_cursor){
        .directory = directory, .name = name, .offset = sizeof(struct file_head)};
    struct disk *disk = directory->disk;
    int err = disk->open(disk, name, DISK_READ, &cursor->file);
    if (err == -ENOENT) return batch_cursor_fail(cursor, 0, "the file is missing");
    if (err) return directory_fail_io(directory, "open", name, err);
    err = sync_first ? disk->sync(cursor->file) : 0;
    if (err) {
        directory_break(directory, "sync", name, err);
        return directory_fail_io(directory, "sync", name, err);
    }
    const char *header = bytes_at(cursor, 0, sizeof cursor->header);
    if (!header) return batch_cursor_fail(cursor, 0, "the file is too short for its header");
    memcpy(&cursor->header, header, sizeof cursor->header);
    return directory_check_header(directory, name, &cursor->header, kind, number);
}

void batch_cursor_close(struct batch_cursor *cursor)
{
    if (cursor->file) cursor->file->disk->close(cursor->file);
    buffer_free(&cursor->window);
}

static bool header_at(struct batch_cursor *cursor, uint64_t offset, struct batch_header *header)
{
    const char *bytes = bytes_at(cursor, offset, sizeof *header);
    if (!bytes) return false;
    memcpy(header, bytes, sizeof *header);
    return header->salt == cursor->header.salt && header->offset == offset &&
           format_is_sealed(header, sizeof *header);
}

bool batch_cursor_next(struct batch_cursor *cursor, struct batch_header *header,
                       struct slice *records)
{
    if (!header_at(cursor, cursor->offset, header)) return false;
    *records = (struct slice){bytes_at(cursor, cursor->offset + sizeof *header, header->size),
                              header->size};
    if (!records->data || format_checksum(*records) != header->records_checksum) return false;
    cursor->offset += sizeof *header + header->size + header->padding;
    return true;
}

bool batch_cursor_search(struct batch_cursor *cursor, struct batch_header *header)
{
    uint64_t offset = cursor->offset + BATCH_ALIGNMENT;
    for (; offset < cursor->file->size && !cursor->err; offset += BATCH_ALIGNMENT) {
        if (!header_at(cursor, offset, header)) continue;
        cursor->offset = offset;
        return true;
    }
    return false;
}

bool batch_cursor_fail(struct batch_cursor *cursor, uint64_t offset, const char *fault)
{
    /* A sector that cannot be read is damage like any other. */
    if (cursor->err && cursor->err != -EIO)
        return directory_fail_io(cursor->directory, "read", cursor->name, cursor->err);
    return directory_fail_damage(cursor->directory, cursor->name, offset,
                                 cursor->err ? strerror(EIO) : fault);
}
