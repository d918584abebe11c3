#include "core/control_group.h"

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_PATH = 1024 };

/* Of one group, from the files of either version. */
typedef double limit_in(const char *folder);

void pk_read_numbers(const char *folder, const char *name, double *numbers, int count)
{
    char path[3 * LONGEST_PATH], line[128] = "", *next = line;
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "r");
    if (!file)
        return;
    for (int k = fgets(line, sizeof line, file) ? 0 : count; k < count; k++) {
        const char *start = next;
        double number = (double)strtoll(start, &next, 10);
        numbers[k] = next > start ? number : numbers[k];
    }
    (void)fclose(file);
}

static double memory_in(const char *folder)
{
    double bytes = INFINITY;
    pk_read_numbers(folder, "memory.max", &bytes, 1);
    pk_read_numbers(folder, "memory.limit_in_bytes", &bytes, 1);
    return bytes;
}

/* quota = time / period. Version 1 gives a time of -1 where there is none. */
static double cpus_in(const char *folder)
{
    enum { TIME, PERIOD };
    double quota[2] = {0};
    pk_read_numbers(folder, "cpu.max", quota, 2);
    pk_read_numbers(folder, "cpu.cfs_quota_us", &quota[TIME], 1);
    pk_read_numbers(folder, "cpu.cfs_period_us", &quota[PERIOD], 1);
    return quota[TIME] > 0 && quota[PERIOD] > 0 ? quota[TIME] / quota[PERIOD] : INFINITY;
}

/* Of the group, and of each above it. */
static double least_on_the_way_up(const char *root, const char *controller, char *group,
                                  limit_in *limit)
{
    double least = INFINITY;
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        char folder[2 * LONGEST_PATH];
        *end = '\0';
        (void)snprintf(folder, sizeof folder, "%s/%s%s", root, controller, group);
        least = fmin(least, limit(folder));
    }
    return least;
}

/* The list's items are parted by commas, and it ends with a colon. */
static bool is_listed(const char *name, const char *list)
{
    for (size_t length;; list += length + 1) {
        length = strcspn(list, ",:");
        if (length == strlen(name) && strncmp(list, name, length) == 0)
            return true;
        if (list[length] != ',')
            return false;
    }
}

/* A line is "0::group" in version 2, and "number:controllers:group" in version 1. The tops of both
 * hierarchies count even if no line leads there, since a container may hide its membership. */
static double least_limit(const char *membership, const char *root, const char *controller,
                          limit_in *limit)
{
    char line[LONGEST_PATH] = "";
    double least = fmin(limit(root), least_on_the_way_up(root, controller, line, limit));
    FILE *file = fopen(membership, "r");
    while (file && fgets(line, sizeof line, file)) {
        line[strcspn(line, "\n")] = '\0';
        char *first = strchr(line, ':'), *second = first ? strchr(first + 1, ':') : NULL;
        if (!second)
            continue;
        if (second == first + 1)
            least = fmin(least, least_on_the_way_up(root, "", second + 1, limit));
        else if (is_listed(controller, first + 1))
            least = fmin(least, least_on_the_way_up(root, controller, second + 1, limit));
    }
    if (file)
        (void)fclose(file);
    return least;
}

double pk_group_memory_limit(const char *membership, const char *root)
{
    return least_limit(membership, root, "memory", memory_in);
}

double pk_group_cpu_quota(const char *membership, const char *root)
{
    return least_limit(membership, root, "cpu", cpus_in);
}
