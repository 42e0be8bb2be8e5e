/* The ways to read a spreadsheet cell as a JSON value. */
#pragma once

#include "core/base/buffer.h"

enum reading {
    READING_INTEGER_POINT, /* 1234 or 1,234: the point would be the decimal mark. */
    READING_INTEGER_COMMA, /* 1234 or 1.234 */
    READING_NUMBER_POINT,  /* 1,234.5 */
    READING_NUMBER_COMMA,  /* 1.234,5 */
    READING_BOOL,
    READING_TIME_DMY, /* 31/12/2026, 31.12.2026, 31 Dec 2026 or 2026-12-31, and any time of day */
    READING_TIME_MDY, /* 12/31/2026, or those that leave no doubt */
    READING_KEY,
    READING_JSON,
    READING_TEXT,
};

/* Whether `text` can be read so. If it can and `out` is not NULL, appends the JSON.
 * Unless the user `asked` for the type, refuses what would lose part of the text: the zero of
 * 02134, the plus of +4930123, the unit of $5 or 5%, or digits that a double cannot hold. */
bool cell_read(struct buffer *out, struct slice text, enum reading reading, bool asked);

bool cell_is_number_or_time(struct slice text, bool asked);
/* Whether a time's meaning hangs on the order of day and month. */
bool cell_time_is_ambiguous(struct slice text);
