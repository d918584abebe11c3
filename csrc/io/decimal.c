/* w 10^q = w 5^q 2^q. The 128 leading bits of 5^q settle the rounding unless the product falls
 * next to a tie (the method of Eisel and Lemire); strtod takes those few. */
#include "io/decimal.h"

#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef unsigned __int128 wide;

enum {
    LEAST_POWER = -330,
    GREATEST_POWER = 308,
    LIMBS = 16,       /* 5^330 has 767 bits */
    WORD_DIGITS = 19, /* fit in 64 bits */
    TIE_DIGITS = 768, /* no tie between two doubles has more */
};

/* 10^q = (high + low / 2^64 + less than 2^-64) 2^exponent, with high's top bit set */
static struct {
    uint64_t high, low;
    int exponent;
} powers[GREATEST_POWER - LEAST_POWER + 1];

/* From 5^q = limbs 2^scale. */
static void keep_power(int q, const uint64_t *limbs, int scale)
{
    int top = LIMBS - 1;
    while (!limbs[top])
        top--;
    int shift = __builtin_clzll(limbs[top]);
    wide bits = ((wide)limbs[top] << 64 | limbs[top - 1]) << shift;
    bits |= (wide)limbs[top - 2] << shift >> 64;
    powers[q - LEAST_POWER].high = (uint64_t)(bits >> 64);
    powers[q - LEAST_POWER].low = (uint64_t)bits;
    powers[q - LEAST_POWER].exponent = 64 * top - shift + scale + q;
}

static void make_powers(void)
{
    uint64_t up[LIMBS] = {[2] = 1}, down[LIMBS] = {[LIMBS - 1] = 1ULL << 63};
    for (int q = 0; q <= GREATEST_POWER; q++) {
        keep_power(q, up, -128);
        wide carry = 0;
        for (int k = 0; k < LIMBS; k++, carry >>= 64)
            up[k] = (uint64_t)(carry += (wide)up[k] * 5);
    }
    for (int q = -1; q >= LEAST_POWER; q--) {
        wide rest = 0;
        for (int k = LIMBS - 1; k >= 0; k--, rest %= 5)
            down[k] = (uint64_t)((rest = rest << 64 | down[k]) / 5);
        keep_power(q, down, 1 - 64 * LIMBS);
    }
}

void pk_decimal_prepare(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_powers);
}

/* The double nearest to w 10^q. NaN if it is not a normal number, or too close to call. */
static inline double nearest(uint64_t w, int64_t q)
{
    if (w == 0)
        return 0;
    if (q < LEAST_POWER || q > GREATEST_POWER)
        return NAN;
    int shift = __builtin_clzll(w);
    w <<= shift;
    /* The true product is greater by less than 2. */
    wide product =
        (wide)w * powers[q - LEAST_POWER].high + ((wide)w * powers[q - LEAST_POWER].low >> 64);
    uint64_t high = (uint64_t)(product >> 64), low = (uint64_t)product;
    int spare = 10 + (int)(high >> 63); /* bits of `high` below the 53 that are kept */
    uint64_t half = 1ULL << (spare - 1), rest = high & (2 * half - 1);
    int64_t exponent = powers[q - LEAST_POWER].exponent - shift + 64 + spare + 52 + 1023;
    if ((low + 2 <= 2 && rest + (low != 0) == half) || exponent < 1 || exponent > 2045)
        return NAN;
    /* The leading bit adds one to the exponent, and a carry from rounding another. */
    uint64_t bits = ((uint64_t)(exponent - 1) << 52) + (high >> spare) + (rest >= half);
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* The same for any number of digits, among which the separator is skipped. */
static double nearest_slowly(const char *digit, const char *end, int64_t q)
{
    char text[TIE_DIGITS + 32];
    int count = 0;
    bool inexact = false;
    uint64_t w = 0;
    for (; digit < end; digit++) {
        if (!pk_is_digit(*digit) || (count == 0 && *digit == '0'))
            continue;
        if (count < WORD_DIGITS)
            w = 10 * w + (uint64_t)(*digit - '0');
        if (count < TIE_DIGITS) {
            text[count++] = *digit;
        } else {
            inexact |= *digit != '0';
            q++;
        }
    }
    int64_t dropped = pk_max(0, count - WORD_DIGITS);
    double below = nearest(w, q + dropped);
    if (below == nearest(w + (dropped > 0), q + dropped))
        return below;
    (void)snprintf(text + count, 32, "%de%lld", inexact, (long long)q - 1);
    return strtod(text, NULL);
}

/* w = 10^count w + the digits, eight at a time while there are so many. It may wrap around. */
static inline const char *read_digits(const char *p, const char *end, uint64_t *w)
{
    const uint64_t ones = 0x0101010101010101;
    for (uint64_t bytes; __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && end - p >= 8; p += 8) {
        memcpy(&bytes, p, 8);
        bytes ^= '0' * ones;
        if ((bytes | (bytes + 6 * ones)) & 0xf0 * ones)
            break;
        bytes = (10 * bytes + (bytes >> 8)) & 0x00ff00ff00ff00ff;
        bytes = (100 * bytes + (bytes >> 16)) & 0x0000ffff0000ffff;
        *w = 100000000 * *w + (uint32_t)(10000 * bytes + (bytes >> 32));
    }
    for (; pk_is_digit(*p); p++)
        *w = 10 * *w + (uint64_t)(*p - '0');
    return p;
}

/* Adds the exponent at p, if there is one, to q. Fortran drops the letter before three digits. */
static inline const char *read_exponent(const char *p, bool has_fraction, int64_t *q)
{
    bool has_letter = (*p | 32) == 'e' || (*p | 32) == 'd';
    const char *sign = p + has_letter, *first = sign + (*sign == '-' || *sign == '+'), *last;
    if (first == p)
        return p;
    int64_t exponent = 0;
    for (last = first; pk_is_digit(*last); last++)
        exponent = pk_min(10 * exponent + (*last - '0'), INT64_C(1) << 50);
    if (has_letter ? last == first : !has_fraction || last - first != 3 || exponent < 100)
        return p;
    *q += *sign == '-' ? -exponent : exponent;
    return last;
}

static pk_decimal read_word(const char *p, double sign)
{
    static const char *const words[] = {"infinity", "inf", "nan"};
    for (int k = 0; k < 3; k++) {
        int length = 0;
        while ((p[length] | 32) == words[k][length])
            length++;
        if (!words[k][length])
            return (pk_decimal){.value = k < 2 ? sign * INFINITY : NAN, .end = p + length};
    }
    return (pk_decimal){0};
}

pk_decimal pk_decimal_read(const char *text, const char *end)
{
    double sign = 1 - 2 * (*text == '-');
    const char *first = text + ((*text == '-') | (*text == '+')), *p = first;
    pk_decimal number = {0};
    uint64_t w = 0;
    for (; pk_is_digit(*p); p++)
        w = 10 * w + (uint64_t)(*p - '0');
    int64_t whole = p - first, fraction = 0;
    if (*p == '.' || (*p == ',' && pk_is_digit(p[1]))) {
        number.separator = *p;
        p = read_digits(p + 1, end, &w);
        fraction = p - first - whole - 1;
    }
    if (whole + fraction == 0)
        return read_word(first, sign);
    int64_t q = -fraction;
    number.end = read_exponent(p, number.separator, &q);
    number.grouped = number.separator == ',' && fraction == 3 && number.end == p && whole >= 1 &&
                     whole <= 3 && *first != '0';
    double size = whole + fraction <= WORD_DIGITS ? nearest(w, q) : NAN;
    if (isnan(size)) {
        size = nearest_slowly(first, p, q);
        number.too_large = isinf(size);
    }
    number.value = sign * size;
    return number;
}
