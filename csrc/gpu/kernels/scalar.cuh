// The scalar type of this module, and its arithmetic.
#define PK_PASTE_(name, type) pk_##name##_##type
#define PK_PASTE(name, type) PK_PASTE_(name, type)
#define PK_KERNEL_WITHIN(name, threads, blocks)                                                    \
    extern "C" __global__ void __launch_bounds__(threads, blocks)                                  \
        PK_PASTE(name, PK_TYPE_ID)(const pk_##name##_args a)
#define PK_KERNEL(name) PK_KERNEL_WITHIN(name, PK_BLOCK, PK_RESIDENT_BLOCKS)

// Two resident blocks leave a thread 64 registers, which on sm_100 is too few for some kernels.
#define PK_RESIDENT_BLOCKS (__CUDA_ARCH__ >= 1000 ? 1 : 2)

#define PK_COMPLEX (PK_TYPE_ID >= 2)

#if PK_TYPE_ID % 2 == 0
typedef float real;
#else
typedef double real;
#endif

#if PK_COMPLEX
template <typename part> struct alignas(2 * sizeof(part)) complex {
    part re, im;
};
typedef complex<real> scalar;
typedef complex<double> wide;

template <typename part> PK_INLINE complex<part> operator+(complex<part> a, complex<part> b)
{
    return {a.re + b.re, a.im + b.im};
}

template <typename part> PK_INLINE complex<part> operator-(complex<part> a, complex<part> b)
{
    return {a.re - b.re, a.im - b.im};
}

template <typename part> PK_INLINE complex<part> operator*(complex<part> a, complex<part> b)
{
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

template <typename part> PK_INLINE part re(complex<part> a)
{
    return a.re;
}

template <typename part> PK_INLINE part im(complex<part> a)
{
    return a.im;
}

template <typename number, typename part> PK_INLINE number make(part re, part im)
{
    return {(decltype(number::re))re, (decltype(number::re))im};
}

// Smith's formula, which does not square the divisor.
PK_INLINE scalar operator/(scalar a, scalar b)
{
    if (b.im == 0)
        return {a.re / b.re, a.im / b.re};
    if (pk_abs(b.re) < pk_abs(b.im)) {
        a = {a.im, -a.re};
        b = {b.im, -b.re};
    }
    double ratio = (double)b.im / b.re, size = b.re + b.im * ratio;
    return make<scalar>((a.re + a.im * ratio) / size, (a.im - a.re * ratio) / size);
}

// For values that are read once, and should not push the vectors out of the cache.
PK_INLINE scalar load_once(const scalar *from)
{
    return {__ldcs(&from->re), __ldcs(&from->im)};
}
#else
typedef real scalar;
typedef double wide;

template <typename part> PK_INLINE part re(part a)
{
    return a;
}

template <typename part> PK_INLINE part im(part)
{
    return 0;
}

template <typename number, typename part> PK_INLINE number make(part re, part)
{
    return (number)re;
}
#endif

template <typename part> PK_INLINE part load_once(const part *from)
{
    return __ldcs(from);
}

template <typename to, typename from> PK_INLINE to as(from a)
{
    return make<to>(re(a), im(a));
}

// re(conj(a) b), in double
PK_INLINE double real_product(scalar a, scalar b)
{
    double product = (double)re(a) * re(b);
    return PK_COMPLEX ? product + (double)im(a) * im(b) : product;
}
