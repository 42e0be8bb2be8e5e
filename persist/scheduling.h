/* Hints to the kernel's scheduler. */
#pragma once

/* Lets the calling thread take a core as soon as it wakes, instead of after a worker's time slice.
 * It gets no larger share. Kernels before 6.12 ignore this. */
void scheduling_ask_for_short_slices(void);
