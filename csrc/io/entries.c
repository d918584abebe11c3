/* Each thread counts its lines, and then parses them straight into their places. Lines without an
 * entry leave gaps, which are closed at the end. */
#include "io/entries.h"

#include "core/memory.h"
#include "core/team.h"
#include "io/decimal.h"

#include <math.h>
#include <string.h>

enum { COST = 16 }; /* of parsing a byte, in bytes moved */

typedef struct {
    const char *p, *end;
    unsigned features; /* a bit for each pk_line_feature so far */
} cursor;

static inline bool is_space(char c)
{
    return c == ' ' || c == '\t' || c == '\r';
}

/* Returns whether the line has another field. */
static inline bool skip_spaces(cursor *at)
{
    while (is_space(*at->p))
        at->p++;
    return *at->p != '\n' && *at->p != '%';
}

static inline bool ends_field(const char *p)
{
    return is_space(*p) || *p == '\n';
}

static inline bool is_whole(double value)
{
    return isfinite(value) && value == floor(value);
}

/* Programs that save a table of numbers write 2 as 2.0 or 2e+00. */
static inline pk_entry_fault read_index(cursor *at, int32_t size, int32_t *out)
{
    const char *p = at->p;
    uint64_t index = 0;
    for (; pk_is_digit(*p); p++)
        index = 10 * index + (uint64_t)(*p - '0');
    if (!ends_field(p) || p - at->p > 18) {
        pk_decimal number = pk_decimal_read(at->p, at->end);
        if (!number.end || !ends_field(number.end) || number.separator == ',' ||
            !is_whole(number.value))
            return PK_NOT_AN_INDEX;
        index = (uint64_t)fmin(fmax(number.value, 0), 0x1p32);
        p = number.end;
    }
    at->p = p;
    *out = (int32_t)(index - 1);
    return index - 1 < (uint64_t)size ? PK_ENTRIES_SOUND : PK_INDEX_OUTSIDE;
}

static inline pk_entry_fault read_real(cursor *at, bool integers, double *out)
{
    pk_decimal number = pk_decimal_read(at->p, at->end);
    if (!number.end || !ends_field(number.end))
        return PK_NOT_A_NUMBER;
    at->features |= (unsigned)(number.separator == '.') << PK_DECIMAL_POINT;
    if (number.separator == ',')
        at->features |= 1U << (number.grouped ? PK_AMBIGUOUS_COMMA : PK_DECIMAL_COMMA);
    if (integers && !is_whole(number.value))
        at->features |= 1U << PK_FRACTION;
    at->p = number.end;
    *out = number.value;
    return number.too_large ? PK_NUMBER_TOO_LARGE : PK_ENTRIES_SOUND;
}

static inline pk_entry_fault read_entry(cursor *at, const pk_entry_form *form,
                                        const pk_entries *out, int64_t k, int *field)
{
    double *reals = out->reals + k * form->reals;
    for (int f = 0; f < form->indices + form->reals; f++) {
        pk_entry_fault fault = PK_FIELD_MISSING;
        if (skip_spaces(at))
            fault = f < form->indices ? read_index(at, form->sizes[f], out->indices[f] + k)
                                      : read_real(at, form->integers, reals + f - form->indices);
        if (fault) {
            *field = f;
            return fault;
        }
    }
    if (form->indices == 2) {
        int32_t i = out->indices[0][k], j = out->indices[1][k];
        at->features |= (unsigned)(i > j) << PK_LOWER_TRIANGLE | (unsigned)(i < j)
                                                                     << PK_UPPER_TRIANGLE;
        for (int r = 0; form->skew && i == j && r < form->reals; r++)
            if (reals[r] != 0)
                return PK_SKEW_DIAGONAL;
    }
    return skip_spaces(at) ? PK_FIELD_TOO_MANY : PK_ENTRIES_SOUND;
}

/* The lines in some bytes of the text, into the entries from `first` on. */
static pk_entries_report parse_lines(const char *text, pk_range bytes, pk_entry_form form,
                                     pk_entries out, int64_t first)
{
    pk_entries_report report = {0};
    cursor at = {.p = text + bytes.begin, .end = text + bytes.end};
    for (unsigned seen = 0; at.p < at.end; at.p++, seen = at.features) {
        report.line_start = at.p - text;
        if (skip_spaces(&at)) {
            int64_t k = first + report.entries;
            report.fault =
                k < out.count ? read_entry(&at, &form, &out, k, &report.field) : PK_NO_ROOM;
            if (report.fault)
                break;
            report.entries++;
        }
        report.lines++;
        for (unsigned fresh = at.features & ~seen; fresh; fresh &= fresh - 1)
            report.first_line[__builtin_ctz(fresh)] = report.lines;
        while (*at.p != '\n')
            at.p++;
    }
    return report;
}

typedef struct {
    int64_t lines, first;
    pk_entries_report report;
} part;

typedef struct {
    const char *text;
    int64_t length;
    const pk_entry_form *form;
    pk_entries out;
    part *parts;
} job;

/* The first start of a line at or after this offset. */
static int64_t line_from(const job *task, int64_t offset)
{
    while (offset > 0 && task->text[offset - 1] != '\n')
        offset++;
    return offset;
}

/* In runs that a byte can count, so that the compiler does it in vectors. */
static int64_t count_lines(const char *text, pk_range bytes)
{
    enum { RUN = 192 };
    int64_t lines = 0;
    for (int64_t start = bytes.begin; start < bytes.end; start += RUN) {
        unsigned char found = 0;
        for (int64_t k = start, end = pk_min(start + RUN, bytes.end); k < end; k++)
            found += text[k] == '\n';
        lines += found;
    }
    return lines;
}

static void parse_part(pk_team *team, void *argument)
{
    const job *task = argument;
    part *mine = &task->parts[team->index];
    pk_range bytes = pk_team_share(team, task->length);
    bytes = (pk_range){line_from(task, bytes.begin), line_from(task, bytes.end)};
    mine->lines = count_lines(task->text, bytes);
    pk_team_barrier(team);
    int64_t lines = 0;
    for (int t = 0; t < team->size; lines += task->parts[t++].lines)
        if (t == team->index)
            mine->first = lines;
    if (lines <= task->out.count)
        mine->report = parse_lines(task->text, bytes, *task->form, task->out, mine->first);
    else if (team->index == 0) /* there may be no room for gaps */
        mine->report =
            parse_lines(task->text, (pk_range){0, task->length}, *task->form, task->out, 0);
}

static void append(pk_entries_report *whole, const job *task, const part *next)
{
    int64_t to = whole->entries, from = next->first, reals = task->form->reals;
    size_t count = (size_t)next->report.entries;
    if (to != from && count) {
        for (int f = 0; f < task->form->indices; f++)
            memmove(task->out.indices[f] + to, task->out.indices[f] + from, 4 * count);
        memmove(task->out.reals + reals * to, task->out.reals + reals * from,
                8 * (size_t)reals * count);
    }
    for (int k = 0; k < PK_LINE_FEATURE_COUNT; k++)
        if (!whole->first_line[k] && next->report.first_line[k])
            whole->first_line[k] = whole->lines + next->report.first_line[k];
    whole->entries += next->report.entries;
    whole->lines += next->report.lines;
    whole->fault = next->report.fault;
    whole->field = next->report.field;
    whole->line_start = next->report.line_start;
}

pk_entries_report pk_entries_parse(pk_context *context, const char *text, int64_t length,
                                   const pk_entry_form *form, pk_entries out)
{
    int threads = pk_threads_for(context, COST * length);
    job task = {.text = text, .length = length, .form = form, .out = out};
    task.parts = pk_alloc_zeros(context, threads, sizeof(part));
    pk_entries_report whole = {0};
    if (!task.parts)
        return whole;
    pk_decimal_prepare();
    pk_run_on_host(context, threads, parse_part, &task);
    for (int t = 0; t < threads && !whole.fault; t++)
        append(&whole, &task, &task.parts[t]);
    pk_free(task.parts);
    return whole;
}
