/* The lines of an export, as docs/import-export.md describes them. Private to this folder.
 *
 * Errors: running out of memory is left to the buffer's `failed`. */
#pragma once

#include "core/counter/state.h"
#include "core/entity/namespace.h"

void export_write_entity(struct buffer *out, const struct entity *entity);
void export_write_counter(struct buffer *out, struct slice name, struct counter_state state);
/* Appends what an import needs before the data to `head`, and the rest to `tail`, in an order that
 * does not depend on the order of declaring. Needs the namespace's lock. */
void export_write_schema(struct buffer *head, struct buffer *tail,
                         const struct namespace *namespace);
