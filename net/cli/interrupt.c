#include "net/cli/interrupt.h"

#include <signal.h>
#include <stddef.h>

static volatile sig_atomic_t pending;

static void remember(int signal)
{
    (void)signal;
    pending = true;
}

static const struct sigaction action = {.sa_handler = remember, .sa_flags = SA_RESETHAND};

void interrupt_arm_keyboard(void)
{
    pending = false;
    (void)sigaction(SIGINT, &action, NULL);
}

void interrupt_arm(void)
{
    interrupt_arm_keyboard();
    (void)sigaction(SIGTERM, &action, NULL);
}

bool interrupt_pending(void)
{
    return pending;
}
