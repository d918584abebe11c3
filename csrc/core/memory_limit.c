#define _DEFAULT_SOURCE
#define _DARWIN_C_SOURCE
#include "core/memory_limit.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { LONGEST_PATH = 1024 };

/* The first numbers in a file. What it lacks, as if it says "max", stays as it was. */
static void read_numbers(const char *path, double *numbers, int count)
{
    char line[128] = "", *next = line;
    FILE *file = fopen(path, "r");
    if (!file)
        return;
    for (int k = fgets(line, sizeof line, file) ? 0 : count; k < count; k++) {
        const char *start = next;
        double number = (double)strtoull(start, &next, 10);
        numbers[k] = next > start ? number : numbers[k];
    }
    (void)fclose(file);
}

/* Of the group, and of each above it. */
static double least_on_the_way_up(const char *root, const char *controller, char *group,
                                  const char *name)
{
    double least = INFINITY;
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        char path[2 * LONGEST_PATH];
        double limit = INFINITY;
        *end = '\0';
        (void)snprintf(path, sizeof path, "%s/%s%s/%s", root, controller, group, name);
        read_numbers(path, &limit, 1);
        least = fmin(least, limit);
    }
    return least;
}

/* A line is "0::group" in version 2, and "number:controllers:group" in version 1. */
double pk_group_memory_limit(const char *membership, const char *root)
{
    double least = INFINITY;
    char line[LONGEST_PATH];
    FILE *file = fopen(membership, "r");
    while (file && fgets(line, sizeof line, file)) {
        line[strcspn(line, "\n")] = '\0';
        char *unified = strstr(line, "::"), *own = strstr(line, ":memory:");
        if (own)
            least = fmin(least, least_on_the_way_up(root, "memory", own + strlen(":memory:"),
                                                    "memory.limit_in_bytes"));
        else if (unified)
            least = fmin(least, least_on_the_way_up(root, "", unified + 2, "memory.max"));
    }
    if (file)
        (void)fclose(file);
    return least;
}

static double resident_limit(void)
{
    double machine = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    return fmin(machine, pk_group_memory_limit("/proc/self/cgroup", "/sys/fs/cgroup"));
}

static double own_limit(int resource)
{
    struct rlimit limit;
    bool is_set = getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
    return is_set ? (double)limit.rlim_cur : INFINITY;
}

double pk_memory_limit(void)
{
    return fmin(resident_limit(), fmin(own_limit(RLIMIT_AS), own_limit(RLIMIT_DATA)));
}

double pk_memory_room(void)
{
    enum { MAPPED, RESIDENT, DATA = 5, FIELDS };
    double pages[FIELDS] = {0}, page = (double)sysconf(_SC_PAGESIZE);
    read_numbers("/proc/self/statm", pages, FIELDS);
    double room = fmin(own_limit(RLIMIT_AS) - pages[MAPPED] * page,
                       own_limit(RLIMIT_DATA) - pages[DATA] * page);
    return fmax(0, fmin(room, resident_limit() - pages[RESIDENT] * page));
}
