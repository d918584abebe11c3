// Kernels on whole vectors; see core/kernels.h.
KERNEL(map)
{
    global const scalar *left = FIELD(scalar, left), *right = FIELD(scalar, right);
    global scalar *out = FIELD(scalar, out);
    const scalar left_constant = SCALAR(read_wide(a.left_re), read_wide(a.left_im));
    const scalar right_constant = SCALAR(read_wide(a.right_re), read_wide(a.right_im));
    FOR_EACH (i, a.n) {
        const scalar u = left ? left[i] : left_constant, v = right ? right[i] : right_constant;
        out[i] = a.operation == PK_ADD            ? u + v
                 : a.operation == PK_SUBTRACT     ? u - v
                 : a.operation == PK_MULTIPLY     ? times(u, v)
                 : a.operation == PK_DIVIDE       ? quotient(u, v)
                 : a.operation == PK_SCALE        ? u * v
                 : a.operation == PK_SCALE_BY_ABS ? u * fabs(RE(v))
                                                  : u;
    }
}

KERNEL(axpy)
{
    const scalar alpha = SCALAR(read_wide(a.re), read_wide(a.im));
    FOR_EACH (i, a.n)
        FIELD(scalar, y)[i] += times(alpha, FIELD(scalar, x)[i]);
}

KERNEL(permute)
{
    FOR_EACH (i, a.n) {
        const long other = FIELD(int, index)[i];
        FIELD(scalar, out)[a.scatters ? other : i] = FIELD(scalar, x)[a.scatters ? i : other];
    }
}

KERNEL(stride)
{
    FOR_EACH (i, a.n)
        FIELD(scalar, out)[i * a.out_step] = FIELD(scalar, x)[i * a.x_step];
}

KERNEL(convert)
{
    FOR_EACH (i, a.n) {
        const pk_widest value = scaled(a.scale, FIELD(real, x)[i]);
        if (a.to_single)
            FIELD(float, out)[i] = (float)value;
        else
            FIELD(pk_double, out)[i] = written(total_of(value));
    }
}

KERNEL(relax)
{
    global const real *product = FIELD(real, product),
                      *inverse_diagonal = FIELD(real, inverse_diagonal);
    global real *step = FIELD(real, step), *x = FIELD(real, x);
    const real keep = read_wide(a.keep), gain = read_wide(a.gain);
    FOR_EACH (i, a.n) {
        const real residual = FIELD(real, b)[i] - (product ? product[i] : 0);
        real change = gain * inverse_diagonal[a.on_multivectors ? i / PK_WIDTH : i] * residual;
        if (keep != 0)
            change += keep * step[i];
        step[i] = change;
        x[i] = product ? x[i] + change : change;
    }
}

KERNEL(reduce)
{
    local totals shared[PK_GROUP];
    totals sums = no_totals();
    FOR_EACH (i, a.n) {
        const scalar x = FIELD(scalar, x)[i], y = a.y < 0 ? x : FIELD(scalar, y)[i];
        if (a.reduction == PK_REAL_DOTS) {
            sums.first = add_real_product(sums.first, x, y);
            sums.second = add_real_product(sums.second, y, y);
        } else if (a.reduction == PK_SQUARES) {
            const pk_widest re = scaled(a.scale, RE(x)), im = scaled(a.scale, IM(x));
            sums.first = plus(sums.first, plus(product_of(re, re), product_of(im, im)));
        } else if (a.reduction == PK_SUM) {
            sums = add_totals(sums, totals_of(x));
        } else {
            sums = add_product(sums, a.reduction == PK_DOT ? x : SCALAR(RE(x), -IM(x)), y);
        }
    }
    store_partials(FIELD(pk_partials, partials), shared, sums);
}
