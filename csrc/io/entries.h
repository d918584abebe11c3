/* The body of a Matrix Market file: an entry a line, with blank lines and % comments between. */
#ifndef PK_ENTRIES_H
#define PK_ENTRIES_H

#include "core/context.h"

/* A line holds 0, 1 or 2 indices, each from 1 to its size, and then so many real numbers. */
typedef struct {
    int indices, reals;
    int32_t sizes[2];
    bool integers; /* the numbers should be whole */
    bool skew;     /* the diagonal must be zero */
} pk_entry_form;

/* Room for entries. Their indices count from 0. */
typedef struct {
    int64_t count;
    int32_t *indices[2];
    double *reals;
} pk_entries;

typedef enum {
    PK_ENTRIES_SOUND,
    PK_NOT_AN_INDEX,
    PK_INDEX_OUTSIDE,
    PK_NOT_A_NUMBER,
    PK_NUMBER_TOO_LARGE,
    PK_FIELD_MISSING,
    PK_FIELD_TOO_MANY,
    PK_SKEW_DIAGONAL,
    PK_NO_ROOM,
} pk_entry_fault;

/* What is no fault in one line, but may be one beside another. */
typedef enum {
    PK_DECIMAL_POINT,
    PK_DECIMAL_COMMA,
    PK_AMBIGUOUS_COMMA, /* decimal, or between thousands */
    PK_FRACTION,        /* where the numbers should be whole */
    PK_LOWER_TRIANGLE,
    PK_UPPER_TRIANGLE,
    PK_LINE_FEATURE_COUNT,
} pk_line_feature;

/* Of the text before the first fault. Lines count from 1. */
typedef struct {
    int64_t entries, lines;
    int64_t first_line[PK_LINE_FEATURE_COUNT]; /* that has each, or 0 */
    pk_entry_fault fault;                      /* it is in the next line */
    int field;                                 /* from 0 */
    int64_t line_start;                        /* its offset in the text */
} pk_entries_report;

/* Parse whole lines, on the host's threads. Unless it is empty, the text ends with a newline. */
pk_entries_report pk_entries_parse(pk_context *context, const char *text, int64_t length,
                                   const pk_entry_form *form, pk_entries out);

#endif
