/* The loops that anyone would write. On long vectors they run at the speed of memory. */
#include <stddef.h>

double dot(size_t n, const double *x, const double *y)
{
    double sum = 0;
#pragma omp parallel for simd schedule(static) reduction(+ : sum)
    for (size_t i = 0; i < n; i++)
        sum += x[i] * y[i];
    return sum;
}

void axpy(size_t n, double alpha, const double *x, double *y)
{
#pragma omp parallel for simd schedule(static)
    for (size_t i = 0; i < n; i++)
        y[i] += alpha * x[i];
}
