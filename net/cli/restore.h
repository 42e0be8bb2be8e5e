/* Importing what `export` wrote. */
#pragma once

#include "net/cli/source.h"

/* Whether text that starts like this is an export. */
bool restore_recognizes(struct slice start);
/* Creates the namespace if need be. `lines` gives the export's objects. False after reporting. */
bool restore_run(struct loader *loader, struct source *lines, const struct input *input,
                 const struct options *options);
