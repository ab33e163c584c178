/* Interpolates a block's array at many points. `real` and WORDS are defined before this text. */

#define TILE 256

/* What interpolation.py tells of each axis along which the points have a coordinate. */
typedef struct {
  double low, high, per_length, per_spacing, cells, first, is_periodic, table;
} Line;
typedef struct {
  int32_t stride, stored_from, owned_from, owned_to;
} Share;

/* For each point, the index at or below it, and how far it lies towards the next. */
static inline void locate(const Line *line, const double *tables, const real *words, long count,
                          long width, int32_t *restrict below, real *restrict above) {
  const double low = line->low, high = line->high, first = line->first, last = line->cells - 1;
  const double per_length = line->per_length, per_spacing = line->per_spacing;
  double x[TILE];
  for (long p = 0; p < width; p++) x[p] = (double)words[p] + (WORDS > 1 ? words[count + p] : 0);
  if (line->is_periodic)
    for (long p = 0; p < width; p++) x[p] -= floor((x[p] - low) * per_length) * (high - low);
  else
    for (long p = 0; p < width; p++) x[p] = x[p] < low ? low : x[p] > high ? high : x[p];

  if (line->table < 0) {
    for (long p = 0; p < width; p++) {
      const double position = (x[p] - low) * per_spacing + first / 2;
      double whole = floor(position);
      whole = whole > first ? whole : first; /* and so for NaN too */
      whole = whole < last ? whole : last;
      below[p] = (int32_t)whole;
      above[p] = (real)(position - whole);
    }
  } else {
    const double *known = tables + (long)line->table;
    for (long p = 0; p < width; p++) {
      long place = 0;
      for (long span = (long)(last - first) + 1; span > 1; span -= span / 2)
        place += known[place + span / 2] <= x[p] ? span / 2 : 0;
      below[p] = (int32_t)(place + (long)first);
      above[p] = (real)((x[p] - known[place]) / (known[place + 1] - known[place]));
    }
  }
  const int32_t wrapped = line->is_periodic ? (int32_t)last : -1;
  for (long p = 0; p < width; p++) below[p] = below[p] < 0 ? wrapped : below[p];
}

static inline real blend(real low, real high, real share) { return low + (high - low) * share; }

/* Takes the array, the lines and their tables as bits, the shares, and the words of each
   coordinate. Gives the values, with zeros at the points that another block owns. */
EXPORT(interpolate) {
  const long count = out[0]->dims[0], axes = in[2]->dims[0];
  const real *array = in[0]->data;
  const Line *lines = in[1]->data;
  const Share *shares = in[2]->data;
  for (long start = 0; start < count; start += TILE) {
    const long width = count - start < TILE ? count - start : TILE;
    int32_t below[TILE], owned[TILE];
    long at[TILE];
    real above[3][TILE], corners[8][TILE];
    for (long p = 0; p < width; p++) at[p] = 0, owned[p] = 1;
    for (long a = 0; a < axes; a++) {
      const Share share = shares[a];
      const real *words = (const real *)in[3 + a]->data + start;
      locate(lines + a, (const double *)(lines + axes), words, count, width, below, above[a]);
      for (long p = 0; p < width; p++) {
        owned[p] &= (below[p] >= share.owned_from) & (below[p] < share.owned_to);
        at[p] += (long)(below[p] - share.stored_from) * share.stride;
      }
    }
    for (long p = 0; p < width; p++) at[p] = owned[p] ? at[p] : 0;

    /* The first axis is the lowest bit of a corner's number, so the last is blended first. */
    for (long corner = 0; corner < 1 << (axes - 1); corner++) {
      const real *from = array, *share = above[axes - 1];
      for (long a = 0; a < axes - 1; a++) from += (corner >> a & 1) * shares[a].stride;
      const long next = shares[axes - 1].stride;
      for (long p = 0; p < width; p++)
        corners[corner][p] = blend(from[at[p]], from[at[p] + next], share[p]);
    }
    for (long a = axes - 2; a >= 0; a--)
      for (long corner = 0; corner < 1 << a; corner++)
        for (long p = 0; p < width; p++)
          corners[corner][p] = blend(corners[corner][p], corners[corner + (1 << a)][p], above[a][p]);
    real *restrict result = (real *)out[0]->data + start;
    for (long p = 0; p < width; p++) result[p] = owned[p] ? corners[0][p] : 0;
  }
}
