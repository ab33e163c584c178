/* Sums along the middle dimension of an array of three, in order and in double.
   `real` is defined before this text. */

#define TILE 512

/* The rows first, first + step, ... of one tile of lines are added up. If `running` is given,
   each partial sum goes to it, `shift` rows on from its last term. */
static inline void add_rows(const real *from, real *running, double *restrict sums, long stride,
                            long width, const int32_t *range) {
  const long first = range[0], count = range[1], step = range[2], shift = range[3];
  for (long w = 0; w < width; w++) sums[w] = 0;
  for (long n = 0, row = first; n < count; n++, row += step) {
    const real *restrict terms = from + row * stride;
    for (long w = 0; w < width; w++) sums[w] += terms[w];
    if (!running) continue;
    real *restrict to = running + (row + shift) * stride;
    for (long w = 0; w < width; w++) to[w] = sums[w];
  }
}

/* Takes the array, and first, count, step and shift. Gives one row of totals. */
EXPORT(totals) {
  const long outer = in[0]->dims[0], rows = in[0]->dims[1], inner = in[0]->dims[2];
  const real *from = in[0]->data;
  real *to = out[0]->data;
  double sums[TILE];
  for (long o = 0; o < outer; o++)
    for (long i = 0; i < inner; i += TILE) {
      const long width = inner - i < TILE ? inner - i : TILE;
      add_rows(from + o * rows * inner + i, NULL, sums, inner, width, in[1]->data);
      for (long w = 0; w < width; w++) to[o * inner + i + w] = sums[w];
    }
}

/* Takes the same. Gives the partial sums, and zeros in the other rows. */
EXPORT(partial_sums) {
  const long outer = in[0]->dims[0], rows = in[0]->dims[1], inner = in[0]->dims[2];
  const int32_t *range = in[1]->data;
  const long low = range[0] + range[3] - (range[2] < 0 ? range[1] - 1 : 0), end = low + range[1];
  double sums[TILE];
  for (long o = 0; o < outer; o++) {
    const real *from = (const real *)in[0]->data + o * rows * inner;
    real *to = (real *)out[0]->data + o * rows * inner;
    memset(to, 0, low * inner * sizeof(real));
    memset(to + end * inner, 0, (rows - end) * inner * sizeof(real));
    for (long i = 0; i < inner; i += TILE)
      add_rows(from + i, to + i, sums, inner, inner - i < TILE ? inner - i : TILE, range);
  }
}
