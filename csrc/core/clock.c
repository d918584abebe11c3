#define _DEFAULT_SOURCE /* clock_gettime */
#include "core/clock.h"

#include <time.h>

double pk_seconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}
