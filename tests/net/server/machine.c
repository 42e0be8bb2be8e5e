#include "net/server/machine.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "tests/support/suite.h"

enum { MIB = 1 << 20 };

static char root[] = "/tmp/kindling-machine-XXXXXX";

static void make_root(void)
{
    cr_assert_not_null(mkdtemp(root));
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static void remove_root(void)
{
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void put(const char *name, const char *text)
{
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "we");
    cr_assert(file && fputs(text, file) >= 0 && !fclose(file));
}

SUITE(machine, .init = make_root, .fini = remove_root);

Test(machine, the_tightest_of_nested_groups_counts)
{
    put("proc/self/cgroup", "0::/outer/inner\n");
    put("sys/fs/cgroup/outer/memory.max", "104857600\n");
    put("sys/fs/cgroup/outer/inner/memory.max", "209715200\n");
    put("sys/fs/cgroup/outer/inner/memory.high", "max\n");
    put("sys/fs/cgroup/outer/inner/cpu.max", "50000 100000\n");
    cr_assert_eq(machine_memory(root), 100 * MIB);
    cr_assert_eq(machine_cpus(root), 1);
}

Test(machine, a_container_sees_its_own_group_at_the_top)
{
    put("proc/self/cgroup", "0::/\n");
    put("sys/fs/cgroup/memory.max", "104857600\n");
    cr_assert_eq(machine_memory(root), 100 * MIB);
}

Test(machine, version_one_counts_too)
{
    put("proc/self/cgroup", "5:memory:/docker/abc\n4:cpu,cpuacct:/docker/abc\n");
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "104857600\n");
    put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "100000\n");
    put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    cr_assert_eq(machine_memory(root), 100 * MIB);
    cr_assert_eq(machine_cpus(root), 1);
}

Test(machine, a_group_without_limits_changes_nothing)
{
    uint64_t memory = machine_memory(root);
    unsigned cpus = machine_cpus(root);
    put("proc/self/cgroup", "0::/free\n");
    put("sys/fs/cgroup/free/memory.max", "max\n");
    put("sys/fs/cgroup/free/cpu.max", "max 100000\n");
    cr_assert_eq(machine_memory(root), memory);
    cr_assert_eq(machine_cpus(root), cpus);
}
