/* Atomic batches inside a transaction. Lone ones are in core/transaction/transaction.h. */
#pragma once

#include "core/transaction/draft.h"

/* Adds a batch's writes to `parent`, if its conditions hold in the parent's view. */
enum status batch_run_within(struct draft *parent, struct caller *caller,
                             const struct operation *operation, struct receiver *receiver);
