/* Work that may be too long for one turn, done in slices of a millisecond or less. The core has no
 * clock, so a slice is a count of rows or bytes.
 *
 * Ownership: whoever started a job frees it, finished or not, with the caller that stepped it. It
 *            holds copies of its arguments. */
#pragma once

#include "core/base/buffer.h"
#include "core/caller.h"

struct job {
    /* Appends what it has produced to `out`. Call it again after STATUS_AGAIN and STATUS_BUSY; any
     * other status is the end. Each job says whether its output may be sent before the end. */
    enum status (*step)(struct job *job, struct caller *caller, struct buffer *out);
    void (*free)(struct job *job, struct caller *caller);
};
