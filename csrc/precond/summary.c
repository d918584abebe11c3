/* The text that says what a set-up has built. */
#include "precond/precond.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void pk_summarise(pk_precond *M, const char *format, ...)
{
    size_t length = strlen(M->summary);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(M->summary + length, sizeof M->summary - length, format, arguments);
    va_end(arguments);
}

void pk_summarise_count(pk_precond *M, int64_t count)
{
    int64_t unit = 1;
    while (count / unit >= 1000)
        unit *= 1000;
    pk_summarise(M, "%d", (int)(count / unit));
    for (unit /= 1000; unit > 0; unit /= 1000)
        pk_summarise(M, ",%03d", (int)(count / unit % 1000));
}

void pk_summarise_incomplete(pk_precond *M, int fill, int64_t entries, int parts, double shift)
{
    pk_summarise(M, "fill %d, ", fill);
    pk_summarise_count(M, entries);
    pk_summarise(M, " entries in %d part%s, shift %.2g", parts, parts > 1 ? "s" : "", shift);
}
