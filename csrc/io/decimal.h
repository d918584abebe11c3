/* Decimal text to the nearest double, whatever the locale. */
#ifndef PK_DECIMAL_H
#define PK_DECIMAL_H

#include "core/types.h"

typedef struct {
    double value;
    const char *end; /* of the number; NULL if there is none */
    char separator;  /* '.', ',' or 0 */
    bool grouped;    /* the comma could as well set off thousands, as in 1,234 */
    bool too_large;  /* for a double, though it is finite */
} pk_decimal;

/* Call this before the first pk_decimal_read. Any thread may, any number of times. */
void pk_decimal_prepare(void);

/* The number at `text`: as C writes it, or with a decimal comma, or with Fortran's exponents
 * (1D+02, 1.0-101), or inf or nan. A newline must come before `end`. */
pk_decimal pk_decimal_read(const char *text, const char *end);

static inline bool pk_is_digit(char c)
{
    return (unsigned char)(c - '0') < 10;
}

#endif
