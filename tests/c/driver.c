/* Solves known systems with the C core alone. Usage: driver ISA BACKEND...
 * Back ends differ only in how they start threads, so all but the first make one check. */
#include "checks.h"

#include "core/memory.h"
#include "cpu/cpu.h"
#include "cpu/openmp.h"

#include <stdio.h>
#include <string.h>

enum { THREADS = 3 };

/* Sets of scalar types. */
enum {
    F32 = 1 << PK_FLOAT32,
    F64 = 1 << PK_FLOAT64,
    C64 = 1 << PK_COMPLEX64,
    C128 = 1 << PK_COMPLEX128,
    ALL = F32 | F64 | C64 | C128,
};

/* Enough rows for several threads, and no multiple of a vector's width. */
static const pattern stencil = {"stencil", 40009, 1, STENCIL, "slices"},
                     banded = {"banded", 40009, 1, BANDED, "diagonals"},
                     scattered = {"scattered", 40009, 1, SCATTERED, "half slices"},
                     pairs = {"pairs", 7001, 2, BANDED, "blocks of 2"},
                     triples = {"triples", 4001, 3, BANDED, "blocks of 3"},
                     laplacian = {"laplacian", 50009, 1, LAPLACIAN, NULL},
                     small = {"small", 601, 1, BANDED, NULL};

static const struct {
    const char *name;
    void (*run)(pk_context *, const problem *);
    const pattern *shape;
    int types;
} CHECKS[] = {
    {"tuned", check_tuned, &scattered, ALL},       {"plain", check_plain, &banded, ALL},
    {"tuned", check_tuned, &stencil, F32 | C128},  {"tuned", check_tuned, &banded, F32 | F64},
    {"tuned", check_tuned, &pairs, F32 | F64},     {"tuned", check_tuned, &triples, F32 | F64},
    {"columns", check_columns, &banded, F32},      {"columns", check_columns, &scattered, C64},
    {"columns", check_columns, &pairs, F64},       {"columns", check_columns, &triples, F32},
    {"dense", check_dense, &small, F32 | F64},     {"batch", check_batch, &small, ALL},
    {"limits", check_limits, &small, F32},         {"ic", check_ic, &banded, F64},
    {"blocks", check_blocks, &triples, C64},       {"auto", check_auto, &laplacian, F64},
    {"cholesky", check_cholesky, &laplacian, F64}, {"cholesky", check_cholesky, &triples, C64},
    {"multigrid", check_multigrid, &banded, F64},  {"multigrid", check_multigrid, &pairs, C128},
};

static bool open_backend(pk_backend *backend, const char *name, const char *isa)
{
    if (strcmp(name, "threads") == 0)
        return pk_cpu_backend(backend, name, pk_threads_launch, isa);
    if (strcmp(name, "openmp") == 0)
        return pk_cpu_backend(backend, name, pk_openmp_launch, isa);
    return strcmp(name, "serial") == 0 && pk_cpu_backend(backend, name, NULL, isa);
}

static bool passes(const pk_backend *backend, const char *isa, size_t checks)
{
    static const char *const types[] = {"float32", "float64", "complex64", "complex128"};
    int runs = 0, failures = 0;
    for (size_t k = 0; k < checks; k++) {
        for (pk_type type = 0; type < PK_TYPE_COUNT; type++) {
            if (!(CHECKS[k].types >> type & 1))
                continue;
            pk_context context = {.backend = backend, .threads = backend->launch ? THREADS : 1};
            problem system = problem_create(type, *CHECKS[k].shape);
            int64_t before = pk_live_allocations();
            CHECKS[k].run(&context, &system);
            require(&context, pk_live_allocations() == before, "memory leaked");
            problem_destroy(&system);
            runs++;
            failures += !pk_ok(&context);
            if (!pk_ok(&context))
                printf("FAILED %s, %s, %s: %s\n", CHECKS[k].name, CHECKS[k].shape->name,
                       types[type], context.message);
        }
    }
    printf("%s, %s: %d of %d checks passed\n", backend->name, isa, runs - failures, runs);
    return failures == 0;
}

int main(int count, char **arguments)
{
    if (count < 3) {
        fputs("usage: driver ISA BACKEND...\n", stderr);
        return 2;
    }
    const char *isa = arguments[1];
    bool passed = true;
    pk_openmp_init();
    for (int k = 2; k < count; k++) {
        pk_backend backend;
        if (!open_backend(&backend, arguments[k], isa)) {
            fprintf(stderr, "no back end %s with instruction set %s\n", arguments[k], isa);
            return 2;
        }
        passed &= passes(&backend, isa, k == 2 ? sizeof CHECKS / sizeof *CHECKS : 1);
    }
    return !passed;
}
