/* Lets long work stop at a point where it can still say what it did. */
#pragma once

#include <stdbool.h>

/* The next SIGINT or SIGTERM only sets a flag and breaks a blocking read. A second of the
 * same kind ends the process. Clears the flag. */
void interrupt_arm(void);
/* The same for SIGINT alone. */
void interrupt_arm_keyboard(void);
bool interrupt_pending(void);
