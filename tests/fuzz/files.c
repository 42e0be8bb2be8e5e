#include "tests/fuzz/files.h"

#include "persist/offline.h"

enum { RECORDS_PER_BATCH = 3, BATCHES_MAX = 12, EDIT_SIZE = 4, STORE_ID = 1 };

static void report(void *context, const char *message)
{
    (void)context;
    CHECK(*message);
}

struct directory *files_restart(struct files *files)
{
    files->failure.message[0] = '\0';
    directory_init(&files->directory, &files->disk.disk, &files->options, &files->failure);
    return &files->directory;
}

void files_open(struct files *files, struct slice input)
{
    struct reader reader = {.rest = input};
    *files = (struct files){.options = {.directory = "data", .report = report},
                            .edits = reader_string(&reader)};
    files->choices = take_byte(&files->edits);
    files->records = reader.rest;
    sim_disk_init(&files->disk, &files->rng);
    files_restart(files)->manifest.header.store_id = STORE_ID;
}

void files_close(struct files *files)
{
    sim_disk_free(&files->disk);
}

/* Writing. */

struct slice files_take_records(struct slice *records, size_t count)
{
    struct reader reader = {.rest = *records};
    for (; count && reader.rest.size && !reader.failed; count--) (void)reader_string(&reader);
    struct slice taken =
        slice_head(*records, records->size - (reader.failed ? 0 : reader.rest.size));
    *records = slice_skip(*records, taken.size);
    return taken;
}

static void note_header(struct files *files, struct file_name file, uint64_t offset)
{
    CHECK(files->header_count < FILES_HEADERS_MAX);
    files->headers[files->header_count++] = (struct header_place){file, offset};
}

static void write_batch(struct disk_file *file, struct chain *chain, enum batch_kind kind,
                        struct slice records)
{
    struct batch batch = {0};
    CHECK(batch_set_capacity(&batch, records.size));
    slice_copy(batch.records, records);
    batch.size = records.size;
    chain->synced_to = chain->offset;
    CHECK(chain_write(chain, &batch, kind, BATCH_ALIGNMENT, file) == 0);
    batch_free(&batch);
}

uint64_t files_write(struct files *files, enum file_kind kind, uint64_t number, uint64_t position,
                     struct slice records)
{
    struct file_name name =
        kind == FILE_BACKUP ? (struct file_name){BACKUP_NAME} : file_name(kind, number);
    struct disk *disk = &files->disk.disk;
    struct disk_file *file;
    struct file_head head = {.header = {.kind = kind,
                                        .store_id = STORE_ID,
                                        .number = number,
                                        .salt = disk->random(disk),
                                        .position = position}};
    struct chain chain = chain_start(&head);
    CHECK(disk->open(disk, name.text, DISK_BUFFERED, &file) == 0);
    CHECK(disk_write_all(file, &head, sizeof head, 0) == 0);
    note_header(files, name, 0);

    if (files->choices & FILES_RAW) {
        CHECK(disk_write_all(file, records.data, records.size, chain.offset) == 0);
        chain.position += records.size;
    } else {
        for (size_t batches = 1; records.size; batches++) {
            note_header(files, name, chain.offset);
            write_batch(
                file, &chain, kind == FILE_LOG ? BATCH_CHANGES : BATCH_SCAN,
                files_take_records(&records, batches < BATCHES_MAX ? RECORDS_PER_BATCH : SIZE_MAX));
        }
        note_header(files, name, chain.offset);
        write_batch(file, &chain, kind == FILE_LOG ? BATCH_CHANGES : BATCH_END, records);
    }
    CHECK(disk->sync(file) == 0);
    disk->close(file);
    return chain.position;
}

void files_commit(struct files *files, uint64_t snapshot, uint64_t last_segment, uint64_t position)
{
    struct manifest manifest = directory_edit(&files->directory);
    manifest.snapshot = snapshot;
    manifest.last_segment = last_segment;
    manifest.position = position;
    CHECK(directory_commit(&files->directory, &manifest) == 0);
    note_header(files, (struct file_name){MANIFEST_NAME}, 0);
}

/* Damage. */

static void edit(struct files *files, struct slice *edits)
{
    struct disk *disk = &files->disk.disk;
    unsigned action = take_byte(edits) % 16;
    const struct header_place *near = &files->headers[take_byte(edits) % files->header_count];
    uint64_t offset = near->offset + take_byte(edits);
    char byte = (char)take_byte(edits);
    struct sim_inode *inode = sim_disk_find(&files->disk, near->file.text);
    if (!inode) return;
    if (action == 0)
        CHECK(disk->remove(disk, near->file.text) == 0);
    else if (action == 1)
        CHECK(disk->truncate(disk, near->file.text, offset) == 0);
    else if (offset < inode->cache.size)
        inode->cache.data[offset] = byte;
}

static void reseal_batch(char *bytes, size_t size)
{
    struct batch_header header;
    memcpy(&header, bytes, sizeof header);
    struct slice rest = {bytes + sizeof header, size - sizeof header};
    header.records_checksum = format_checksum(slice_head(rest, header.size));
    format_seal(&header, sizeof header);
    memcpy(bytes, &header, sizeof header);
}

static void reseal(struct buffer *file, const struct header_place *place)
{
    if (file->size < place->offset + BATCH_ALIGNMENT) return;
    if (place->offset)
        reseal_batch(file->data + place->offset, file->size - place->offset);
    else
        format_seal(file->data, sizeof(struct file_header));
    if (strcmp(place->file.text, MANIFEST_NAME) == 0 && file->size >= sizeof(struct manifest))
        format_seal(file->data, sizeof(struct manifest));
}

void files_damage(struct files *files)
{
    for (struct slice edits = files->edits; edits.size >= EDIT_SIZE;) edit(files, &edits);
    for (size_t i = files->header_count; i--;) {
        struct sim_inode *inode = sim_disk_find(&files->disk, files->headers[i].file.text);
        if (!inode) continue;
        if (files->choices & FILES_RESEAL) reseal(&inode->cache, &files->headers[i]);
        buffer_clear(&inode->stored);
        buffer_append(&inode->stored, buffer_slice(&inode->cache));
    }
}

/* Recovery. */

/* Leaves `fixture` open, with what the tool loaded. */
static bool run_tool(struct files *files, struct fixture *fixture,
                     bool (*tool)(struct directory *directory, struct caller *caller))
{
    fixture_open(fixture, FIXTURE_START);
    bool done = tool(files_restart(files), fixture->caller);
    store_end_turn(fixture->caller);
    CHECK(done || files->failure.message[0]);
    return done;
}

static void check_salvage(struct files *files)
{
    struct fixture salvaged, reloaded;
    if (run_tool(files, &salvaged, offline_salvage)) {
        CHECK_SHOWING(run_tool(files, &reloaded, offline_check),
                      slice_from_string(files->failure.message));
        check_same_data(&salvaged, &reloaded);
        fixture_close(&reloaded);
    }
    fixture_close(&salvaged);
}

void files_check_recovery(struct files *files)
{
    uint64_t modifications = files->disk.modifications;
    struct fixture loaded;
    bool sound = run_tool(files, &loaded, offline_check);
    CHECK(files->disk.modifications == modifications);
    bool forged = files->choices & FILES_RAW ||
                  (files->choices & FILES_RESEAL && files->edits.size >= EDIT_SIZE);
    if (sound && !forged && files->directory.manifest.header.store_id)
        check_replays_from(&loaded, files->records);
    fixture_close(&loaded);
    if (!sound && files->directory.damaged) check_salvage(files);
}
