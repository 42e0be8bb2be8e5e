/* What this process may use of its machine, within the limits of its control groups. */
#pragma once

#include <stdint.h>

unsigned machine_cpus(void);
uint64_t machine_memory(void);
