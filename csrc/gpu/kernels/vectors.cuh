// Kernels on whole vectors; see core/kernels.h.
PK_INLINE scalar evaluate(int operation, scalar a, scalar b)
{
    switch (operation) {
    case PK_ADD:
        return a + b;
    case PK_SUBTRACT:
        return a - b;
    case PK_MULTIPLY:
        return a * b;
    case PK_DIVIDE:
        return a / b;
    case PK_SCALE:
        return make<scalar>(re(a) * re(b), im(a) * im(b));
    case PK_SCALE_BY_ABS:
        return make<scalar>(re(a) * pk_abs(re(b)), im(a) * pk_abs(re(b)));
    default:
        return a;
    }
}

PK_KERNEL(map)
{
    const scalar *left = (const scalar *)a.left, *right = (const scalar *)a.right;
    for (long long i = thread_index(); i < a.n; i += thread_count())
        ((scalar *)a.out)[i] =
            evaluate(a.operation, left ? left[i] : make<scalar>(a.left_re, a.left_im),
                     right ? right[i] : make<scalar>(a.right_re, a.right_im));
}

PK_KERNEL(axpy)
{
    scalar *y = (scalar *)a.y;
    for (long long i = thread_index(); i < a.n; i += thread_count())
        y[i] = y[i] + make<scalar>(a.re, a.im) * ((const scalar *)a.x)[i];
}

PK_KERNEL(permute)
{
    for (long long i = thread_index(); i < a.n; i += thread_count())
        ((scalar *)a.out)[a.scatters ? a.index[i] : i] =
            ((const scalar *)a.x)[a.scatters ? i : a.index[i]];
}

PK_KERNEL(stride)
{
    for (long long i = thread_index(); i < a.n; i += thread_count())
        ((scalar *)a.out)[i * a.out_step] = ((const scalar *)a.x)[i * a.x_step];
}

PK_KERNEL(convert)
{
    for (long long i = thread_index(); i < a.n; i += thread_count()) {
        double value = a.scale * ((const real *)a.x)[i];
        if (a.to_single)
            ((float *)a.out)[i] = (float)value;
        else
            ((double *)a.out)[i] = value;
    }
}

PK_KERNEL(relax)
{
    real *step = (real *)a.step, *x = (real *)a.x;
    for (long long i = thread_index(); i < a.n; i += thread_count()) {
        real residual = ((const real *)a.b)[i] - (a.product ? ((const real *)a.product)[i] : 0);
        real change = (real)a.gain *
                      ((const real *)a.inverse_diagonal)[a.on_multivectors ? i / PK_WIDTH : i] *
                      residual;
        step[i] = change = a.keep != 0 ? (real)a.keep * step[i] + change : change;
        x[i] = a.product ? x[i] + change : change;
    }
}

PK_KERNEL(reduce)
{
    double sums[2] = {0, 0};
    for (long long i = thread_index(); i < a.n; i += thread_count()) {
        scalar x = ((const scalar *)a.x)[i], y = a.y ? ((const scalar *)a.y)[i] : x;
        wide term = as<wide>(x);
        if (a.reduction == PK_REAL_DOTS) {
            sums[0] += real_product(x, y);
            sums[1] += real_product(y, y);
        } else if (a.reduction == PK_SQUARES) {
            double re_part = a.scale * re(term), im_part = a.scale * im(term);
            sums[0] += re_part * re_part + im_part * im_part;
        } else {
            if (a.reduction == PK_CONJUGATE_DOT)
                term = make<wide>(re(term), -im(term));
            if (a.reduction != PK_SUM)
                term = term * as<wide>(y);
            sums[0] += re(term);
            sums[1] += im(term);
        }
    }
    store_partials(a.partials, sums);
}
