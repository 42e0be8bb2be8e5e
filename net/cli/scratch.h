/* Room on disk for what must be read twice and may not fit in memory. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* A file with no name in $TMPDIR, or NULL after reporting why. Unlike tmpfile, it lets the user
 * choose a disk that is large enough. */
FILE *scratch_open(void);
/* Goes back to the start, or reports that a write failed. */
bool scratch_rewind(FILE *scratch);
