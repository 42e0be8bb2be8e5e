/* A directory that holds a snapshot, or one that is restored from a backup. */
#include "persist/offline.h"
#include "tests/fuzz/files.h"

static void try_snapshot(struct files *files)
{
    files_write(files, FILE_SNAPSHOT, 2, 0, files->records);
    files_commit(files, 2, 2, files_write(files, FILE_LOG, 2, 0, (struct slice){0}));
    files_damage(files);
    files_check_recovery(files);
}

static void try_backup(struct files *files)
{
    files_write(files, FILE_BACKUP, 0, 0, files->records);
    files_damage(files);
    if (offline_restore(files_restart(files), BACKUP_NAME))
        files_check_recovery(files);
    else
        CHECK(files->failure.message[0] && !sim_disk_find(&files->disk, MANIFEST_NAME));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct files files;
    files_open(&files, fuzz_input(data, size));
    (files.choices & FILES_BACKUP ? try_backup : try_snapshot)(&files);
    files_close(&files);
    return 0;
}
