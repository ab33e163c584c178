/* Applies the steps that compiled.py writes to every line of an array.

   Each lane of a vector holds another line, so every line is rounded alike. A bundle of LANES lines
   goes through all the steps while it is in the cache. BUNDLES of them are fetched together, as a
   tile, to use whole cache lines. vectors.c and the constants of compiled.py precede this text. */

#define UNROLLED _Pragma("GCC unroll 16")
#define APART static __attribute__((noinline))

typedef struct { many re, im; } Complex;

INLINE Complex plus(Complex a, Complex b) { return (Complex){a.re + b.re, a.im + b.im}; }
INLINE Complex minus(Complex a, Complex b) { return (Complex){a.re - b.re, a.im - b.im}; }
INLINE Complex plus_i(Complex a, Complex b) { return (Complex){a.re - b.im, a.im + b.re}; }
INLINE Complex minus_i(Complex a, Complex b) { return (Complex){a.re + b.im, a.im - b.re}; }

INLINE Complex times(Complex a, const real *root) {
  const many re = many_of(root[0]), im = many_of(root[1]);
  return (Complex){many_fma(a.re, re, -(a.im * im)), many_fma(a.re, im, a.im * re)};
}

INLINE Complex plus_scaled(Complex a, real scale, Complex b) {
  return (Complex){many_fma(many_of(scale), b.re, a.re), many_fma(many_of(scale), b.im, a.im)};
}

/* The Fourier transform of `radix` numbers that lie `stride` apart, times the twiddles if any. */
INLINE void butterfly(Complex *x, long stride, int radix, const real *roots, const real *twiddles) {
#define PUT(k, value) x[(k) * stride] = twiddles ? times(value, twiddles + 2 * (k) - 2) : value
  const Complex first = x[0];
  if (radix == 2) {
    x[0] = plus(first, x[stride]);
    PUT(1, minus(first, x[stride]));
  } else if (radix == 4) {
    const Complex even = plus(first, x[2 * stride]), even_gap = minus(first, x[2 * stride]);
    const Complex odd = plus(x[stride], x[3 * stride]), odd_gap = minus(x[stride], x[3 * stride]);
    x[0] = plus(even, odd);
    PUT(1, minus_i(even_gap, odd_gap));
    PUT(2, minus(even, odd));
    PUT(3, plus_i(even_gap, odd_gap));
  } else {
    Complex sums[LARGEST_RADIX / 2 + 1], gaps[LARGEST_RADIX / 2 + 1], total = first;
    _Pragma("GCC unroll 2") for (int j = 1; j <= radix / 2; j++) {
      sums[j] = plus(x[j * stride], x[(radix - j) * stride]);
      gaps[j] = minus(x[j * stride], x[(radix - j) * stride]);
      total = plus(total, sums[j]);
    }
    x[0] = total;
    _Pragma("GCC unroll 2") for (int k = 1; k <= radix / 2; k++) {
      Complex cosines = first, sines = {0};
      int root = 0;
      _Pragma("GCC unroll 2") for (int j = 1; j <= radix / 2; j++) {
        root += root + k < radix ? k : k - radix;
        cosines = plus_scaled(cosines, roots[2 * root], sums[j]);
        sines = plus_scaled(sines, roots[2 * root + 1], gaps[j]);
      }
      PUT(k, plus_i(cosines, sines));
      PUT(radix - k, minus_i(cosines, sines));
    }
  }
}

INLINE void pass_of(Complex *x, long length, long span, int radix, const real *roots) {
  const long stride = span / radix;
  for (Complex *end = x + length; x < end; x += span) {
    butterfly(x, stride, radix, roots, NULL);
    for (long j = 1; j < stride; j++)
      butterfly(x + j, stride, radix, roots, roots + 2 * (radix + j * (radix - 1)));
  }
}

APART void butterflies(Complex *x, long length, long span, int radix, const real *roots) {
  if (radix == 4) pass_of(x, length, span, 4, roots);
  else if (radix == 2) pass_of(x, length, span, 2, roots);
  else if (radix == 3) pass_of(x, length, span, 3, roots);
  else if (radix == 5) pass_of(x, length, span, 5, roots);
  else pass_of(x, length, span, radix | 1, roots);
}

INLINE void rows_of(many *to, const many *from, long size, int width, const int32_t *columns,
                    const real *values) {
  for (long i = 0; i < size; i++, columns += width, values += width) {
    many sum = many_of(values[0]) * from[columns[0]];
    _Pragma("GCC unroll 3") for (int j = 1; j < width; j++)
      sum = many_fma(many_of(values[j]), from[columns[j]], sum);
    to[i] = sum;
  }
}

APART void sparse(many *to, const many *from, long size, int width, const int32_t *columns,
                  const real *values) {
  if (width == 1) rows_of(to, from, size, 1, columns, values);
  else if (width == 4) rows_of(to, from, size, 4, columns, values);
  else rows_of(to, from, size, width, columns, values);
}

/* Gives the end of its values, which come DENSE_ROWS rows at a time. */
APART const real *dense(many *to, const many *from, long size, const real *values) {
  for (long i = 0; i < size; i += DENSE_ROWS) {
    many sums[DENSE_ROWS] = {0};
    for (long j = 0; j < size; j++, values += DENSE_ROWS)
      UNROLLED for (int k = 0; k < DENSE_ROWS; k++)
        sums[k] = many_fma(many_of(values[k]), from[j], sums[k]);
    UNROLLED for (int k = 0; k < DENSE_ROWS; k++) if (i + k < size) to[i + k] = sums[k];
  }
  return values;
}

/* As Divide in products.py. */
APART void divide(many *x, long size, const real *by_mode, many by_line, many rounding) {
  const many instead = many_select((mask)(rounding == 0), many_of(INFINITY), many_of(NAN));
  for (long k = 0; k < size; k++) {
    const many eigenvalue = by_mode[k] + by_line;
    x[k] /= many_select((mask)(many_abs(eigenvalue) > rounding), eigenvalue, instead);
  }
}

typedef struct {
  const int32_t *indices;
  const real *values, *by_mode;
  many *buffers[2];
} Steps;

/* After its points, a bundle holds its lines' parts of the eigenvalues, and their rounding. */
static void run(const Steps *steps, many *bundle, long points) {
  const int32_t *indices = steps->indices + 2;
  const real *values = steps->values;
  many *x = bundle;
  for (int left = steps->indices[0]; left > 0; left--) {
    const long kind = indices[0], size = indices[1];
    many *to = left == 1 ? bundle : steps->buffers[x == steps->buffers[0]];
    if (kind == SPARSE) {
      const int width = indices[2];
      sparse(to, x, size, width, indices + 3, values);
      x = to, indices += 3 + size * width, values += size * width;
    } else if (kind == DENSE) {
      values = dense(to, x, size, values);
      x = to, indices += 2;
    } else if (kind == BUTTERFLIES) {
      const long span = indices[2], radix = indices[3];
      butterflies((Complex *)x, size / 2, span, radix, values);
      indices += 4, values += 2 * (radix + span - span / radix);
    } else {
      divide(x, size, steps->by_mode, bundle[points], bundle[points + 1]);
      indices += 2;
    }
  }
}

#if LANES == 2
#define INDICES(f, b) f(0, b), f(1, b)
#elif LANES == 4
#define INDICES(f, b) f(0, b), f(1, b), f(2, b), f(3, b)
#elif LANES == 8
#define INDICES(f, b) f(0, b), f(1, b), f(2, b), f(3, b), f(4, b), f(5, b), f(6, b), f(7, b)
#else
#define INDICES(f, b) f(0, b), f(1, b), f(2, b), f(3, b), f(4, b), f(5, b), f(6, b), f(7, b), \
  f(8, b), f(9, b), f(10, b), f(11, b), f(12, b), f(13, b), f(14, b), f(15, b)
#endif
#define LOW(n, bit) ((n) & (bit) ? (n) - (bit) + LANES : (n))
#define HIGH(n, bit) ((n) & (bit) ? (n) + LANES : (n) + (bit))
/* Swaps one bit of the index of the vector with that bit of the index of the lane. */
#define SWAP_BIT(x, bit) \
  UNROLLED for (int n = 0; n < LANES; n++) if ((bit) && !(n & (bit))) { \
    const many a = x[n], b = x[n + (bit)]; \
    x[n] = SHUFFLE(a, b, INDICES(LOW, bit)); \
    x[n + (bit)] = SHUFFLE(a, b, INDICES(HIGH, bit)); \
  }

INLINE void copy_transposed(real *to, long to_step, const real *from, long from_step) {
  many x[LANES];
  UNROLLED for (int n = 0; n < LANES; n++) x[n] = load(from + n * from_step);
  SWAP_BIT(x, LANES / 2) SWAP_BIT(x, LANES / 4) SWAP_BIT(x, LANES / 8) SWAP_BIT(x, LANES / 16)
  UNROLLED for (int n = 0; n < LANES; n++) store(to + n * to_step, x[n]);
}

/* That of pencils.py. */
typedef struct { int64_t counts[2], steps[2], offsets[]; } Layout;

/* Some neighbouring lines of the array, and the bundles that hold them, `spacing` vectors apart. */
typedef struct {
  real *first;
  long lines, line_step, points, spacing;
  const int64_t *offsets;
  many *bundles;
} Tile;

enum { AHEAD = 8 };

INLINE void copy(many *slot, real *points, const int inwards) {
  if (inwards) *slot = load(points);
  else store(points, *slot);
}

/* One point of some lines. */
INLINE void copy_one_by_one(const Tile tile, long i, long from, long to, const int inwards) {
  for (long line = from; line < to; line++) {
    real *point = tile.first + line * tile.line_step + tile.offsets[i];
    real *slot = (real *)(tile.bundles + line / LANES * tile.spacing + i) + line % LANES;
    if (inwards) *slot = *point;
    else *point = *slot;
  }
}

INLINE void copy_side_by_side(const Tile tile, const int inwards) {
  const long whole = tile.lines / LANES;
  for (long i = 0; i < tile.points; i++) {
    real *row = tile.first + tile.offsets[i];
    const real *later = tile.first + tile.offsets[least(i + AHEAD, tile.points - 1)];
    UNROLLED for (int n = 0; n < BUNDLES * LANES; n += 64 / sizeof(real)) __builtin_prefetch(later + n);
    for (long b = 0; b < whole; b++) copy(tile.bundles + b * tile.spacing + i, row + b * LANES, inwards);
    copy_one_by_one(tile, i, whole * LANES, tile.lines, inwards);
  }
}

/* One bundle, a square at a time wherever LANES points follow each other in memory. */
INLINE void copy_end_to_end(const Tile tile, const int inwards) {
  for (long i = 0; i < tile.points;) {
    const long last = i + LANES - 1;
    if (tile.lines == LANES && last < tile.points && tile.offsets[last] == tile.offsets[i] + LANES - 1) {
      real *square = tile.first + tile.offsets[i], *slot = (real *)(tile.bundles + i);
      if (inwards) copy_transposed(slot, LANES, square, tile.line_step);
      else copy_transposed(square, tile.line_step, slot, LANES);
      i += LANES;
    } else {
      copy_one_by_one(tile, i++, 0, tile.lines, inwards);
    }
  }
}

INLINE void copy_tile(const Tile tile, const int inwards) {
  if (tile.line_step == 1) copy_side_by_side(tile, inwards);
  else copy_end_to_end(tile, inwards);
}

/* Takes the array, its layout, the steps' integers and reals, and the arrays of a Divide, which
   may be empty. Gives the array, in place, and scratch. */
EXPORT(apply) {
  const Layout *layout = in[1]->data;
  const int32_t *indices = in[2]->data;
  const long points = in[1]->dims[0] - sizeof(Layout) / sizeof(int64_t), spacing = (points + 2) | 1;
  many *scratch = (many *)(((uintptr_t)out[1]->data + sizeof(many) - 1) & -sizeof(many));
  many *buffer = scratch + BUNDLES * spacing;
  const Steps steps = {indices, in[3]->data, in[4]->data, {buffer, buffer + indices[1]}};
  const real *by_line[] = {in[5]->data, in[6]->data};

  Tile tile = {.line_step = layout->steps[1], .points = points, .spacing = spacing,
               .offsets = layout->offsets, .bundles = scratch};
  const long in_a_row = layout->counts[1], most_lines = tile.line_step == 1 ? BUNDLES * LANES : LANES;
  for (long line = 0; line < layout->counts[0] * in_a_row; line += tile.lines) {
    tile.first = (real *)out[0]->data + line / in_a_row * layout->steps[0] + line % in_a_row * tile.line_step;
    tile.lines = least(most_lines, in_a_row - line % in_a_row);
    copy_tile(tile, 1);
    for (long n = 0; n < tile.lines; n += LANES) {
      many *bundle = scratch + n / LANES * spacing;
      if (elements(in[4]))
        for (int part = 0; part < 2; part++)
          memcpy(bundle + points + part, by_line[part] + line + n, least(LANES, tile.lines - n) * sizeof(real));
      run(&steps, bundle, points);
    }
    copy_tile(tile, 0);
  }
}
