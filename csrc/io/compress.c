/* A counting sort. Every thread looks at all the indices, but moves only its own rows' entries, so
 * it needs no buffer and keeps the file's order. */
#include "io/compress.h"

#include "core/memory.h"
#include "core/team.h"

enum { MOST_THREADS = 16, SHORT_ROW = 64, RUN = 512 };

typedef struct {
    pk_triplets in;
    int64_t *ends; /* of each row so far */
    int32_t *columns;
    double *values;
} job;

/* A thread's own among some entries, picked with no branch: in a shuffled file none is predictable.
 */
typedef struct {
    int count;
    int32_t rows[2 * RUN + 1];
    int16_t entries[2 * RUN + 1]; /* from the first; the complement stands for the mirror image */
} picked;

static inline bool holds(pk_range rows, int64_t i)
{
    return (uint64_t)(i - rows.begin) < (uint64_t)(rows.end - rows.begin);
}

static inline void pick(const pk_triplets *in, pk_range mine, int64_t first, picked *own)
{
    const int32_t *i = in->i + first, *j = in->j + first;
    int count = 0;
    bool mirrors = in->mirror[0] != 0;
    for (int k = 0, end = (int)pk_min(RUN, in->count - first); k < end; k++) {
        own->rows[count] = i[k];
        own->entries[count] = (int16_t)k;
        count += holds(mine, i[k]);
        if (mirrors) {
            own->rows[count] = j[k];
            own->entries[count] = (int16_t)~k;
            count += holds(mine, j[k]) & (j[k] != i[k]);
        }
    }
    own->count = count;
}

static void count_rows(pk_team *team, void *argument)
{
    const job task = *(const job *)argument;
    pk_range mine = pk_team_share(team, task.in.rows);
    picked own;
    for (int64_t i = mine.begin; i < mine.end; i++)
        task.ends[i] = 0;
    for (int64_t first = 0; first < task.in.count; first += RUN) {
        pick(&task.in, mine, first, &own);
        for (int m = 0; m < own.count; m++)
            task.ends[own.rows[m]]++;
    }
}

static inline void put(const job *task, int64_t place, int32_t column, pk_number value)
{
    task->columns[place] = column;
    pk_set(task->in.type, task->values, place, value);
}

/* By insertion, which costs one pass if the row is sorted already. */
static void sort_row(const job *task, pk_range row)
{
    for (int64_t k = row.begin + 1; k < row.end; k++) {
        int32_t column = task->columns[k];
        if (task->columns[k - 1] <= column)
            continue;
        pk_number value = pk_get(task->in.type, task->values, k);
        int64_t place = k;
        for (; place > row.begin && task->columns[place - 1] > column; place--)
            put(task, place, task->columns[place - 1],
                pk_get(task->in.type, task->values, place - 1));
        put(task, place, column, value);
    }
}

static void move(const job *task, int64_t first, const picked *own)
{
    const pk_triplets *in = &task->in;
    int64_t places[2 * RUN];
    for (int m = 0; m < own->count; m++) {
        places[m] = task->ends[own->rows[m]]++;
        __builtin_prefetch(task->columns + places[m], 1);
        __builtin_prefetch(pk_at(in->type, task->values, places[m]), 1);
    }
    for (int m = 0; m < own->count; m++) {
        bool is_image = own->entries[m] < 0;
        int64_t k = first + (is_image ? ~own->entries[m] : own->entries[m]);
        pk_number value = pk_get(in->type, in->values, k);
        if (is_image)
            value = (pk_number){in->mirror[0] * value.re, in->mirror[1] * value.im};
        put(task, places[m], is_image ? in->i[k] : in->j[k], value);
    }
}

static void fill_rows(pk_team *team, void *argument)
{
    const job task = *(const job *)argument;
    pk_range mine = pk_team_share(team, task.in.rows);
    int64_t begin = mine.begin < mine.end ? task.ends[mine.begin] : 0;
    picked own;
    for (int64_t first = 0; first < task.in.count; first += RUN) {
        pick(&task.in, mine, first, &own);
        move(&task, first, &own);
    }
    for (int64_t i = mine.begin; i < mine.end; begin = task.ends[i++])
        if (task.ends[i] - begin <= SHORT_ROW)
            sort_row(&task, (pk_range){begin, task.ends[i]});
}

pk_csr pk_compress(pk_context *context, const pk_triplets *entries)
{
    int threads = (int)pk_min(MOST_THREADS, pk_threads_for(context, 32 * entries->count));
    int64_t *offsets = pk_alloc(context, entries->rows + 1, sizeof *offsets), total = 0;
    if (!offsets)
        return (pk_csr){0};
    job task = {.in = *entries, .ends = offsets + 1};
    pk_run_on_host(context, threads, count_rows, &task);
    offsets[0] = 0;
    for (int64_t i = 0; i < entries->rows && pk_ok(context); i++) {
        int64_t length = task.ends[i];
        task.ends[i] = total;
        total += length;
    }
    task.columns = pk_alloc(context, total, sizeof *task.columns);
    task.values = pk_alloc(context, total, pk_sizeof(entries->type));
    if (pk_ok(context))
        pk_run_on_host(context, threads, fill_rows, &task);
    return (pk_csr){.type = entries->type,
                    .rows = entries->rows,
                    .cols = entries->cols,
                    .offsets = offsets,
                    .columns = task.columns,
                    .values = task.values};
}
