/* A control group's limits on memory and CPUs, from files as the kernel lays them out. */
#define _DEFAULT_SOURCE /* mkdtemp */
#define _DARWIN_C_SOURCE
#include "checks.h"

#include "core/control_group.h"
#include "core/memory_limit.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* With no text, a folder. */
static const struct {
    const char *path, *text;
} FILES[] = {
    {"version 2", "0::/job/step\n"},
    {"version 1", "3:cpu,cpuacct:/other\n2:memory:/job\n0::/\n"},
    {"job", NULL},
    {"job/memory.max", "3000000000\n"},
    {"job/cpu.max", "250000 100000\n"},
    {"job/step", NULL},
    {"job/step/memory.max", "max\n"},
    {"memory", NULL},
    {"memory/memory.limit_in_bytes", "9223372036854771712\n"},
    {"memory/job", NULL},
    {"memory/job/memory.limit_in_bytes", "5000000000\n"},
};
enum { COUNT = sizeof FILES / sizeof *FILES };

void check_limits(pk_context *context, const problem *system)
{
    (void)system;
    char root[] = "/tmp/pykernels-XXXXXX", paths[COUNT][128];
    require(context, mkdtemp(root), "no temporary folder");
    for (int k = 0; k < COUNT; k++) {
        snprintf(paths[k], sizeof *paths, "%s/%s", root, FILES[k].path);
        FILE *file = FILES[k].text ? fopen(paths[k], "w") : NULL;
        require(context, file || mkdir(paths[k], 0700) == 0, "a file could not be made");
        if (file) {
            fputs(FILES[k].text, file);
            fclose(file);
        }
    }
    require(context, pk_group_memory_limit(paths[0], root) == 3e9, "version 2 is misread");
    require(context, pk_group_memory_limit(paths[1], root) == 5e9, "version 1 is misread");
    require(context, pk_group_cpu_quota(paths[0], root) == 2.5, "the quota is misread");
    require(context, 0 < pk_memory_room() && pk_memory_room() <= pk_memory_limit(), "no room");
    for (int k = COUNT - 1; k >= 0; k--)
        remove(paths[k]);
    remove(root);
}
