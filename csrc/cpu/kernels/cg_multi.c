/* The vector steps of CG on multivectors, on reals as in cg.c. Each column
 * has its own coefficients, and its own sums. */
#include "cpu/kernels/variant.h"

#include "krylov/cg_scalars.h"

/* A row of a multivector is cut into parts that fill a register once they are widened to double. */
enum { LANES = PK_SIMD_BYTES / sizeof(double), PARTS = PK_WIDTH / LANES };

typedef pk_real lanes __attribute__((vector_size(LANES * sizeof(pk_real))));

static inline lanes load(const void *multivector, int64_t i, int part)
{
    lanes loaded;
    memcpy(&loaded, (const pk_real *)multivector + i * PK_WIDTH + part * LANES, sizeof loaded);
    return loaded;
}

static inline void store(void *multivector, int64_t i, int part, lanes value)
{
    memcpy((pk_real *)multivector + i * PK_WIDTH + part * LANES, &value, sizeof value);
}

static inline void load_coefficients(const double *coefficients, lanes *parts)
{
    for (int c = 0; c < PK_WIDTH; c++)
        parts[c / LANES][c % LANES] = (pk_real)coefficients[c];
}

static inline pk_wide wide_product(lanes a, lanes b)
{
    return __builtin_convertvector(a, pk_wide) * __builtin_convertvector(b, pk_wide);
}

static inline void add_sums(pk_team *team, const pk_wide *first, const pk_wide *second)
{
    for (int c = 0; c < PK_WIDTH; c++) {
        team->partial[c] += first[c / LANES][c % LANES];
        team->partial[PK_WIDTH + c] += second[c / LANES][c % LANES];
    }
}

void PK_VARIANT(cg_multi_direction)(pk_team *team, pk_range rows, const void *cg)
{
    (void)team;
    const pk_cg v = *(const pk_cg *)cg;
    const pk_column_steps steps = pk_cg_column_steps(&v);
    const pk_real *z = v.z ? v.z : v.r, *inverse_diagonal = v.inverse_diagonal;
    lanes alpha[PARTS], updates_p[PARTS], beta[PARTS];
    load_coefficients(steps.deferred_p, alpha);
    load_coefficients(steps.updates_p, updates_p);
    load_coefficients(steps.beta, beta);
    rows = pk_reals(rows);
    for (int64_t i = rows.begin; i < rows.end; i++) {
        pk_real inverse = inverse_diagonal ? inverse_diagonal[i] : 1;
        for (int k = 0; k < PARTS; k++) {
            lanes p = load(v.p, i, k);
            store(v.x, i, k, load(v.x, i, k) + alpha[k] * p);
            store(v.p, i, k, updates_p[k] * inverse * load(z, i, k) + beta[k] * p);
        }
    }
}

void PK_VARIANT(cg_multi_residual)(pk_team *team, pk_range rows, const void *cg)
{
    const pk_cg v = *(const pk_cg *)cg;
    const pk_column_steps steps = pk_cg_column_steps(&v);
    const pk_real *inverse_diagonal = v.inverse_diagonal;
    lanes alpha[PARTS];
    pk_wide rr[PARTS] = {0}, rz[PARTS] = {0};
    load_coefficients(steps.deferred_q, alpha);
    rows = pk_reals(rows);
    for (int64_t i = rows.begin; i < rows.end; i++) {
        pk_real inverse = inverse_diagonal ? inverse_diagonal[i] : 1;
        for (int k = 0; k < PARTS; k++) {
            lanes r = load(v.r, i, k) - alpha[k] * load(v.q, i, k);
            store(v.r, i, k, r);
            rr[k] += wide_product(r, r);
            rz[k] += wide_product(r, inverse * r);
        }
    }
    add_sums(team, rr, rz);
}

void PK_VARIANT(multi_dots)(pk_team *team, pk_range rows, const void *x, const void *y)
{
    pk_wide xy[PARTS] = {0}, yy[PARTS] = {0};
    rows = pk_reals(rows);
    for (int64_t i = rows.begin; i < rows.end; i++)
        for (int k = 0; k < PARTS; k++) {
            xy[k] += wide_product(load(x, i, k), load(y, i, k));
            yy[k] += wide_product(load(y, i, k), load(y, i, k));
        }
    add_sums(team, xy, yy);
}
