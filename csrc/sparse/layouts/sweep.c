#include "sparse/layouts/sweep.h"

enum { STRIDE = 8 }; /* chunks between turns of vector work */

static int64_t clamp(int64_t row, pk_range rows)
{
    return pk_max(rows.begin, pk_min(row, rows.end));
}

static int64_t round_up(int64_t row)
{
    return pk_ceil_div(row, PK_CHUNK) * PK_CHUNK;
}

static int64_t round_down(int64_t row)
{
    return row / PK_CHUNK * PK_CHUNK;
}

static int64_t first_chunk(const pk_layout *layout, int index, int size)
{
    int64_t work = layout->chunks[layout->chunk_count].work_before * index / size;
    int64_t low = 0, high = layout->chunk_count;
    while (low < high) {
        int64_t middle = (low + high) / 2;
        if (layout->chunks[middle].work_before < work)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

pk_range pk_layout_share(const pk_layout *layout, const pk_team *team)
{
    if (team->size == 1)
        return (pk_range){0, layout->chunk_count};
    return (pk_range){first_chunk(layout, team->index, team->size),
                      first_chunk(layout, team->index + 1, team->size)};
}

/* Do the `before` work on the two ends of this thread's rows, which other threads read. Returns the
 * rows between, where it can wait until just before the product needs them. */
static pk_range prepare_ends(const pk_layout *layout, pk_team *team, const pk_fusion *fusion,
                             pk_range mine)
{
    pk_range rows = pk_layout_rows(layout, mine), inner = rows;
    if (mine.begin > 0)
        inner.begin = clamp(round_up(layout->chunks[mine.begin - 1].reads_to), rows);
    if (mine.end < layout->chunk_count)
        inner.end = clamp(round_down(layout->chunks[mine.end].reads_from), inner);
    fusion->before(team, (pk_range){inner.end, rows.end}, fusion->state);
    fusion->before(team, (pk_range){rows.begin, inner.begin}, fusion->state);
    pk_team_barrier(team);
    return inner;
}

void pk_sweep(const pk_layout *layout, pk_team *team, const pk_fusion *fusion, bool on_multivectors,
              const void *x, void *y)
{
    const pk_kernels *kernels = pk_kernels_of(team, layout->op.type);
    const pk_chunk *chunks = layout->chunks;
    pk_range mine = pk_layout_share(layout, team), window = pk_layout_rows(layout, mine);
    pk_range unprepared =
        fusion->before ? prepare_ends(layout, team, fusion, mine) : (pk_range){0, 0};
    pk_range unfinished = window;

    for (int64_t c = mine.begin; c < mine.end; c += STRIDE) {
        int64_t next = pk_min(c + STRIDE, mine.end);
        pk_range rows = pk_layout_rows(layout, (pk_range){c, next});

        int64_t needed = layout->kind->scatters
                             ? rows.end
                             : pk_max(rows.end, round_up(chunks[next - 1].reads_to));
        needed = clamp(needed, unprepared);
        if (fusion->before && needed > unprepared.begin)
            fusion->before(team, (pk_range){unprepared.begin, needed}, fusion->state);
        unprepared.begin = needed;

        if (layout->kind->scatters && next == mine.end)
            rows.end = chunks[next - 1].reads_to;
        layout->kind->multiply(layout, kernels, (pk_stretch){rows, window, on_multivectors, x, y});

        bool is_pending = layout->kind->scatters && next < mine.end;
        int64_t final =
            clamp(is_pending ? round_down(chunks[next].reads_from) : rows.end, unfinished);
        if (fusion->after && final > unfinished.begin)
            fusion->after(team, (pk_range){unfinished.begin, final}, fusion->state);
        unfinished.begin = final;
    }
}
