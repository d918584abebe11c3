// What the work-items of a group do together, through local memory and barriers alone. A group's
// size is a power of two, from PK_WIDTH to PK_GROUP. Sums have a fixed order.
#define ITEM ((int)get_local_id(0))
#define GROUP_SIZE ((int)get_local_size(0))

// Each group takes one stretch of whole slices, which suits a CPU's cache as well as a GPU.
PK_INLINE long stretch_start(long n, long group)
{
    const long unit = max(GROUP_SIZE, (int)PK_WARP), sweep = unit * get_num_groups(0);
    return min(n, (n + sweep - 1) / sweep * unit * group);
}

#define FOR_EACH(i, n)                                                                             \
    for (long i = stretch_start(n, get_group_id(0)) + ITEM,                                        \
              end = stretch_start(n, get_group_id(0) + 1);                                         \
         i < end; i += GROUP_SIZE)

// shared[k] += shared[k + kept] + shared[k + 2 kept] + ..., below `count`
PK_INLINE void fold(local totals *shared, int count, int kept)
{
    if (ITEM < kept) {
        totals sum = shared[ITEM];
        for (int k = ITEM + kept; k < count; k += kept)
            sum = add_totals(sum, shared[k]);
        shared[ITEM] = sum;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

// shared[column] gets the sum over the work-items of that column of a multivector.
PK_INLINE void sum_columns(local totals *shared, totals mine)
{
    const int kept = min(GROUP_SIZE, PK_WIDTH * PK_WIDTH);
    shared[ITEM] = mine;
    barrier(CLK_LOCAL_MEM_FENCE);
    fold(shared, GROUP_SIZE, kept);
    fold(shared, kept, PK_WIDTH);
}

// shared[0] gets the sum, for work-item 0 to read.
PK_INLINE void sum_group(local totals *shared, totals mine)
{
    sum_columns(shared, mine);
    fold(shared, PK_WIDTH, 1);
}

PK_INLINE void store_partials(global pk_partials *partials, local totals *shared, totals mine)
{
    sum_group(shared, mine);
    if (ITEM == 0 && partials) {
        partials->sum[get_group_id(0)][0] = written(shared[0].first);
        partials->sum[get_group_id(0)][1] = written(shared[0].second);
    }
}
