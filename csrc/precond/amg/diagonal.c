/* Where A is unsymmetric, the eigenvalues of D^-1 A are complex, and Lanczos cannot bound them. So
 * D itself grows until they are safe to smooth with. */
#include "precond/amg/amg.h"

#include <math.h>

/* sum(a_ij^2) / a_ii brings D^-1 A nearest to I (Broker and Grote's SPAI-0): it grows with the
 * square of the convection, as Jacobi's damping must. And sum(|a_ij|) / 2 is Gershgorin's bound. */
static void enlarge_rows(pk_team *team, void *argument)
{
    const pk_amg_grid *grid = argument;
    const pk_csr *A = &grid->A.csr;
    pk_range mine = pk_team_share(team, A->rows);
    for (int64_t i = mine.begin; i < mine.end; i++) {
        double inverse = 1 / fabs(grid->diagonal[i]), sum = 0, squares = 0;
        for (int64_t k = A->offsets[i]; k < A->offsets[i + 1]; k++) {
            double size = fabs(((const double *)A->values)[k]);
            sum += size;
            squares += size * (size * inverse);
        }
        grid->diagonal[i] = fmax(sum / PK_SAFE_LARGEST, fmin(squares, sum / FLT_EPSILON));
    }
}

void pk_amg_enlarge_diagonal(pk_context *context, pk_amg_grid *grid)
{
    pk_run_on_host(context, pk_csr_threads(context, &grid->A.csr), enlarge_rows, grid);
}
