// The scalar type of this module, its arithmetic, and how a kernel is declared.
#define PASTE_(name, type) pk_##name##_##type
#define PASTE(name, type) PASTE_(name, type)
#define BUFFER(name) , global char *name##_buffer
#define NESTED_BUFFER(name, path) BUFFER(name)
#define KERNEL(name)                                                                               \
    kernel void PASTE(name, PK_TYPE_ID)(pk_##name##_args a PK_BUFFERS_##name(BUFFER, NESTED_BUFFER))

// A pointer of the kernel's struct.
#define POINTER(type, buffer, offset) ((global type *)((offset) < 0 ? 0 : (buffer) + (offset)))
#define FIELD(type, name) POINTER(type, name##_buffer, a.name)
#define NESTED(type, name, path) POINTER(type, name##_buffer, a.path)

#define COMPLEX (PK_TYPE_ID >= 2)

#if PK_TYPE_ID % 2 == 0
typedef float real;
typedef float2 two_reals;
#else
typedef double real;
typedef double2 two_reals;
#endif

#if COMPLEX
typedef two_reals scalar;
#define RE(a) (a).x
#define IM(a) (a).y
#define SCALAR(re, im) (scalar)((real)(re), (real)(im))

PK_INLINE bool is_zero(scalar a)
{
    return a.x == 0 && a.y == 0;
}

PK_INLINE scalar times(scalar a, scalar b)
{
    return SCALAR(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

// Smith's formula, which does not square the divisor.
PK_INLINE scalar quotient(scalar a, scalar b)
{
    if (b.y == 0)
        return a / b.x;
    if (fabs(b.x) < fabs(b.y)) {
        a = SCALAR(a.y, -a.x);
        b = SCALAR(b.y, -b.x);
    }
    pk_widest ratio = (pk_widest)b.y / b.x, size = b.x + b.y * ratio;
    return SCALAR((a.x + a.y * ratio) / size, (a.y - a.x * ratio) / size);
}
#else
typedef real scalar;
#define RE(a) (a)
#define IM(a) (real)0
#define SCALAR(re, im) (real)(re)

PK_INLINE bool is_zero(scalar a)
{
    return a == 0;
}

PK_INLINE scalar times(scalar a, scalar b)
{
    return a * b;
}

PK_INLINE scalar quotient(scalar a, scalar b)
{
    return a / b;
}
#endif
