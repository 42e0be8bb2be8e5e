/* What the program says to its user, on standard error. Messages may quote stored text freely. */
#pragma once

#include "core/base/buffer.h"

/* Always returns false, so that a caller can return it. */
__attribute__((format(printf, 1, 2))) bool report_failure(const char *format, ...);
bool report_no_memory(void);
__attribute__((format(printf, 1, 2))) void report_note(const char *format, ...);
/* Later failures name this line of a script; 0 for none. */
void report_set_script_line(uint64_t line);

/* On a terminal, rewrites one line a few times a second. Elsewhere does nothing. */
__attribute__((format(printf, 1, 2))) void report_progress(const char *format, ...);
void report_end_progress(void);

/* Enough of `text` to recognise it in a message. */
struct slice report_excerpt(struct slice text);
/* Appends `text` with everything that a terminal would act on spelled as an escape. Compact JSON
 * keeps its meaning. */
void report_escape(struct buffer *out, struct slice text);

static inline const char *plural(uint64_t count, const char *one, const char *many)
{
    return count == 1 ? one : many;
}
