/* R is the Cholesky factor of B^T B, so Q = B R^-1 need never be stored. */
#include "precond/amg/amg.h"

#include <math.h>
#include <string.h>

static const double DEPENDENT = 1e-12; /* of a vector's square is left by the others */

/* In place, on the upper triangle. A dependent vector gets a zero row. */
static void factor(int m, double *R)
{
    for (int j = 0; j < m; j++)
        for (int i = 0; i <= j; i++) {
            double rest = R[i * m + j];
            for (int k = 0; k < i; k++)
                rest -= R[k * m + i] * R[k * m + j];
            if (i < j)
                R[i * m + j] = R[i * m + i] > 0 ? rest / R[i * m + i] : 0;
            else
                R[j * m + j] = rest > DEPENDENT * R[j * m + j] ? sqrt(rest) : 0;
        }
}

static void invert(int m, const double *R, double *inverse)
{
    memset(inverse, 0, (size_t)m * m * sizeof *inverse);
    for (int j = 0; j < m; j++)
        for (int i = j; i >= 0 && R[j * m + j] > 0; i--) {
            double rest = i == j;
            for (int k = i + 1; k <= j; k++)
                rest -= R[i * m + k] * inverse[k * m + j];
            inverse[i * m + j] = R[i * m + i] > 0 ? rest / R[i * m + i] : 0;
        }
}

void pk_amg_factor_modes(const pk_amg_modes *modes, int64_t nodes, double *R, double *R_inverse)
{
    int m = modes->count;
    if (m == 1) { /* Q = B: the couplings then keep their meaning on every level */
        for (int64_t a = 0; a < modes->aggregates; a++)
            R[a] = R_inverse[a] = 1;
        return;
    }
    memset(R, 0, (size_t)modes->aggregates * m * m * sizeof *R);
    for (int64_t row = 0; row < nodes * modes->size; row++) {
        int64_t aggregate = modes->aggregate_of[row / modes->size];
        const double *b = modes->vectors + row * m;
        for (int i = 0; aggregate >= 0 && i < m; i++)
            for (int j = i; j < m; j++)
                R[(aggregate * m + i) * m + j] += b[i] * b[j];
    }
    for (int64_t a = 0; a < modes->aggregates; a++) {
        factor(m, R + a * m * m);
        invert(m, R + a * m * m, R_inverse + a * m * m);
    }
}
