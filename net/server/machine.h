/* What this process may use of its machine, within the limits of its control groups. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* `root` is the directory that holds proc and sys. */
unsigned machine_cpus(const char *root);
uint64_t machine_memory(const char *root);
/* How much of that this process holds now, or 0 if the kernel does not say. */
size_t machine_resident_size(void);
