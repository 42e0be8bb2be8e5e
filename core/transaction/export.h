/* One moment of a namespace as JSON Lines, in the format of docs/import-export.md. */
#pragma once

#include "core/job.h"

/* The job's output is whole lines and may be sent as it comes. A slow reader parks no writer. */
enum status export_start(struct caller *caller, struct slice namespace, struct job **job);
