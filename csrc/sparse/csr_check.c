/* One pass over the caller's arrays. Blocks of rows go through loops with no branch; only a block
 * with a fault is read again, to find it. */
#include "core/kernels.h"
#include "sparse/csr.h"

#include <math.h>
#include <stdio.h>

enum { BLOCK = 512 };

typedef struct {
    const pk_raw_csr *raw;
    pk_csr_report reports[PK_MAX_THREADS];
} check;

static bool check_offsets(const pk_raw_csr *raw, pk_range rows, pk_csr_report *report)
{
    for (int64_t i = rows.begin; i < rows.end; i++) {
        int64_t begin = pk_raw_offset(raw, i), end = pk_raw_offset(raw, i + 1);
        if (begin < 0 || end < begin || end > raw->capacity || (i == 0 && begin != 0)) {
            *report = (pk_csr_report){.fault = PK_CSR_BAD_OFFSET, .row = i};
            return false;
        }
    }
    return true;
}

/* How many columns are no greater than the one before; or -1 if one is out of range. */
static int64_t count_descents(const pk_raw_csr *raw, pk_range entries)
{
    int64_t descents = 0;
    bool outside = (uint64_t)pk_raw_column(raw, entries.begin) >= (uint64_t)raw->cols;
    if (raw->column_size == 4) {
        const int32_t *columns = raw->columns;
        int32_t last = (int32_t)pk_min(raw->cols - 1, INT32_MAX), signs = 0;
        for (int64_t k = entries.begin + 1; k < entries.end; k++) {
            signs |= columns[k] | (int32_t)((uint32_t)last - (uint32_t)columns[k]);
            descents += columns[k] <= columns[k - 1];
        }
        outside |= signs < 0;
    } else {
        const int64_t *columns = raw->columns;
        for (int64_t k = entries.begin + 1; k < entries.end; k++) {
            outside |= (uint64_t)columns[k] >= (uint64_t)raw->cols;
            descents += columns[k] <= columns[k - 1];
        }
    }
    return outside ? -1 : descents;
}

static int64_t count_descents_between_rows(const pk_raw_csr *raw, pk_range rows)
{
    int64_t descents = 0, first = pk_raw_offset(raw, rows.begin);
    for (int64_t i = rows.begin; i < rows.end; i++) {
        int64_t k = pk_raw_offset(raw, i);
        if (k > first && k < pk_raw_offset(raw, i + 1))
            descents += pk_raw_column(raw, k) <= pk_raw_column(raw, k - 1);
    }
    return descents;
}

static pk_csr_report find_fault(const pk_raw_csr *raw, pk_range rows)
{
    for (int64_t i = rows.begin; i < rows.end; i++)
        for (int64_t k = pk_raw_offset(raw, i); k < pk_raw_offset(raw, i + 1); k++) {
            pk_number value = pk_get(raw->type, raw->values, k);
            if ((uint64_t)pk_raw_column(raw, k) >= (uint64_t)raw->cols)
                return (pk_csr_report){.fault = PK_CSR_BAD_COLUMN, .row = i, .entry = k};
            if (!isfinite(value.re) || !isfinite(value.im))
                return (pk_csr_report){.fault = PK_CSR_NOT_FINITE, .row = i, .entry = k};
        }
    return (pk_csr_report){.fault = PK_CSR_SOUND};
}

static void check_rows(pk_team *team, void *argument)
{
    check *task = argument;
    const pk_raw_csr *raw = task->raw;
    const pk_kernels *kernels = pk_host_kernels(team->context, raw->type);
    pk_csr_report report = {.sorted = true};
    pk_range mine = pk_team_share(team, raw->rows);
    for (int64_t i = mine.begin; i < mine.end && !report.fault && pk_team_poll(team); i += BLOCK) {
        pk_range rows = {i, pk_min(i + BLOCK, mine.end)};
        pk_range entries = {pk_raw_offset(raw, rows.begin), pk_raw_offset(raw, rows.end)};
        if (!check_offsets(raw, rows, &report) || entries.begin == entries.end)
            continue;
        int64_t descents = count_descents(raw, entries);
        report.magnitude = fmax(report.magnitude, kernels->largest(entries, raw->values));
        if (descents < 0 || isinf(report.magnitude))
            report = find_fault(raw, rows);
        else if (descents != count_descents_between_rows(raw, rows))
            report.sorted = false;
    }
    task->reports[team->index] = report;
}

pk_csr_report pk_csr_check(pk_context *context, const pk_raw_csr *raw)
{
    check task;
    task.raw = raw;
    pk_csr_report whole = {.sorted = true};
    int threads = pk_threads_for(context, raw->capacity * (pk_sizeof(raw->type) + 4));
    for (int thread = 0; thread < threads; thread++)
        task.reports[thread] = whole;
    pk_run_on_host(context, threads, check_rows, &task);
    for (int thread = 0; thread < threads; thread++) {
        if (task.reports[thread].fault)
            return task.reports[thread];
        whole.sorted &= task.reports[thread].sorted;
        whole.magnitude = fmax(whole.magnitude, task.reports[thread].magnitude);
    }
    return whole;
}

pk_csr_report pk_csr_require_sound(pk_context *context, const pk_raw_csr *raw, const char *name,
                                   const char *major, const char *minor)
{
    pk_csr_report report = pk_csr_check(context, raw);
    long long row = report.row;
    if (report.fault == PK_CSR_BAD_OFFSET) {
        pk_fail(
            context, PK_INVALID,
            "%s is malformed in %s %lld: indptr goes from %lld to %lld, but must start at 0 and "
            "never decrease or pass the %lld stored entries",
            name, major, row, (long long)pk_raw_offset(raw, row),
            (long long)pk_raw_offset(raw, pk_min(row + 1, raw->rows)), (long long)raw->capacity);
    } else if (report.fault == PK_CSR_BAD_COLUMN) {
        pk_fail(context, PK_INVALID,
                "%s is malformed in %s %lld: %s index %lld is outside 0 to %lld", name, major, row,
                minor, (long long)pk_raw_column(raw, report.entry), (long long)raw->cols - 1);
    } else if (report.fault == PK_CSR_NOT_FINITE) {
        char place[100];
        (void)snprintf(place, sizeof place, "%s %lld, %s %lld", major, row, minor,
                       (long long)pk_raw_column(raw, report.entry));
        pk_fail_not_finite(context, name, pk_get(raw->type, raw->values, report.entry), place);
    }
    return report;
}
