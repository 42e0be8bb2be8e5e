#include "net/server/machine.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/base/decimal.h"

#define CGROUPS "/sys/fs/cgroup"
#define UNLIMITED UINT64_MAX

/* The number that is word `index` of the file. "max", "-1" and a missing file mean no limit. */
static uint64_t read_number(const char *directory, const char *name, unsigned index)
{
    char path[2 * PATH_MAX], words[2][32] = {{0}};
    (void)snprintf(path, sizeof path, "%s/%s", directory, name);
    FILE *file = fopen(path, "re");
    if (!file) return UNLIMITED;
    int count = fscanf(file, "%31s %31s", words[0], words[1]);
    (void)fclose(file);
    uint64_t limit;
    bool found = count > (int)index && decimal_parse(slice_from_string(words[index]), &limit);
    return found ? limit : UNLIMITED;
}

static uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t whole_cpus(uint64_t quota, uint64_t period)
{
    return quota == UNLIMITED || period == UNLIMITED || !period ? UNLIMITED
                                                                : (quota + period - 1) / period;
}

/* Each of these tries the names of both versions of cgroups. */

static uint64_t group_cpus(const char *group)
{
    return least(whole_cpus(read_number(group, "cpu.max", 0), read_number(group, "cpu.max", 1)),
                 whole_cpus(read_number(group, "cpu.cfs_quota_us", 0),
                            read_number(group, "cpu.cfs_period_us", 0)));
}

static uint64_t group_memory(const char *group)
{
    return least(least(read_number(group, "memory.max", 0), read_number(group, "memory.high", 0)),
                 read_number(group, "memory.limit_in_bytes", 0));
}

/* The tightest limit on any group of this process, or on a group above one. */
static uint64_t tightest(const char *root, uint64_t (*limit_of)(const char *group), uint64_t limit)
{
    char group[2 * PATH_MAX];
    (void)snprintf(group, sizeof group, "%s/proc/self/cgroup", root);
    FILE *groups = fopen(group, "re");
    if (!groups) return limit;
    for (char line[PATH_MAX]; fgets(line, sizeof line, groups);) {
        char *rest = line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":"), *path = strsep(&rest, "\n");
        if (!path) continue;
        (void)snprintf(group, sizeof group, "%s" CGROUPS "/%s%s", root, controllers, path);
        for (; strlen(group) >= strlen(root) + sizeof CGROUPS; *strrchr(group, '/') = '\0')
            limit = least(limit, limit_of(group));
    }
    (void)fclose(groups);
    return limit;
}

unsigned machine_cpus(const char *root)
{
    cpu_set_t allowed;
    long count = sched_getaffinity(0, sizeof allowed, &allowed) ? sysconf(_SC_NPROCESSORS_ONLN)
                                                                : CPU_COUNT(&allowed);
    uint64_t cpus = tightest(root, group_cpus, (uint64_t)count);
    return cpus ? (unsigned)cpus : 1;
}

uint64_t machine_memory(const char *root)
{
    return tightest(root, group_memory, (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
}

size_t machine_resident_size(void)
{
    uint64_t pages = read_number("/proc/self", "statm", 1);
    return pages == UNLIMITED ? 0 : pages * (size_t)sysconf(_SC_PAGESIZE);
}
