/* The kinds of square matrix, as bits, so that a method or a factor can say which it serves. */
#ifndef PK_SYMMETRY_H
#define PK_SYMMETRY_H

typedef enum {
    PK_MAY_BE_DEFINITE = 1, /* Hermitian, and nothing has shown that it is indefinite */
    PK_HERMITIAN = 2,       /* and indefinite */
    PK_COMPLEX_SYMMETRIC = 4,
    PK_UNSYMMETRIC = 8,
    PK_ANY_SYMMETRY = 15
} pk_symmetry;

#endif
