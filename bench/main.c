#include <signal.h>
#include <sys/resource.h>

#include "bench/load/canned.h"
#include "bench/load/load.h"
#include "bench/micro/micro.h"

static void allow_many_connections(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit)) return;
    limit.rlim_cur = limit.rlim_max;
    (void)setrlimit(RLIMIT_NOFILE, &limit); /* If it mattered, opening a socket will say so. */
}

int main(int argc, char **argv)
{
    struct options options = options_parse(argc, argv);
    (void)signal(SIGPIPE, SIG_IGN);
    allow_many_connections();
    switch (options.program) {
    case PROGRAM_LOAD: load_run(&options); break;
    case PROGRAM_SERVE: canned_serve(&options); break;
    case PROGRAM_MICRO: micro_run(&options); break;
    }
    return 0;
}
