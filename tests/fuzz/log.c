/* A directory of two log segments. */
#include "tests/fuzz/files.h"

enum { FIRST_SEGMENT_RECORDS = 8 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct files files;
    files_open(&files, fuzz_input(data, size));
    struct slice rest = files.records;
    uint64_t position =
        files_write(&files, FILE_LOG, 1, 0, files_take_records(&rest, FIRST_SEGMENT_RECORDS));
    files_commit(&files, 0, 2, files_write(&files, FILE_LOG, 2, position, rest));
    files_damage(&files);
    files_check_recovery(&files);
    files_close(&files);
    return 0;
}
