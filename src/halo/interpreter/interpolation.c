/* Interpolates a block's array at many points. `real`, WORDS and AXES are defined above.

   Points lie anywhere, so nearly every read misses the cache. A tile's reads therefore have a loop
   of their own, which is short enough for many of them to be under way at once. */

#define TILE 256
#define EACH(p) for (long p = 0; p < width; p++)
/* The corners lie side by side in pairs. The first axis is the lowest bit of a pair's number. */
#define PAIRS (1 << (AXES - 1))

/* What interpolation.py tells of each axis of the array. */
typedef struct {
  double low, high, per_length, per_spacing, cells, first, is_periodic, table;
} Line;
typedef struct {
  int32_t stride, stored_from, owned_from, owned_to;
} Share;

/* NaN gives the limit, so that no index is ever out of range. */
static inline double at_least(double x, double limit) { return x > limit ? x : limit; }
static inline double at_most(double x, double limit) { return x < limit ? x : limit; }

static inline double confined(Line line, int is_periodic, const real *words, long count) {
  const double x = (double)words[0] + (WORDS > 1 ? words[count] : 0);
  if (is_periodic) return x - floor((x - line.low) * line.per_length) * (line.high - line.low);
  const double above_low = x < line.low ? line.low : x;
  return above_low > line.high ? line.high : above_low;
}

/* For each point, the index at or below it, and how far it lies towards the next. */
static inline void locate_evenly(Line line, int is_periodic, const real *words, long count,
                                 long width, int32_t *restrict below, real *restrict above) {
  EACH(p) {
    const double x = confined(line, is_periodic, words + p, count);
    const double position = (x - line.low) * line.per_spacing + line.first / 2;
    const double whole = at_most(at_least(floor(position), line.first), line.cells - 1);
    below[p] = (int32_t)whole;
    above[p] = (real)(position - whole);
  }
}

static inline void locate_in_table(Line line, const double *known, const real *words, long count,
                                   long width, int32_t *restrict below, real *restrict above) {
  EACH(p) {
    const double x = confined(line, line.is_periodic, words + p, count);
    long place = 0;
    for (long span = (long)(line.cells - line.first); span > 1; span -= span / 2)
      place += known[place + span / 2] <= x ? span / 2 : 0;
    below[p] = (int32_t)(place + (long)line.first);
    above[p] = (real)((x - known[place]) / (known[place + 1] - known[place]));
  }
}

static inline real blend(real low, real high, real share) { return low + (high - low) * share; }

/* Takes the array, the lines and their tables as bits, the shares, and the words of each
   coordinate. Gives the values, with zeros at the points that another block owns. */
EXPORT(interpolate) {
  const long count = out[0]->dims[0];
  const Line *lines = in[1]->data;
  const Share *shares = in[2]->data;
  for (long start = 0; start < count; start += TILE) {
    const long width = count - start < TILE ? count - start : TILE;
    int32_t below[TILE], owned[TILE], at[TILE];
    real above[AXES][TILE], pairs[TILE][PAIRS][2], corners[PAIRS][TILE];
    EACH(p) at[p] = 0, owned[p] = -1;
    for (int a = 0; a < AXES; a++) {
      const Line line = lines[a];
      const Share share = shares[a];
      const real *words = (const real *)in[3 + a]->data + start;
      const double *table = (const double *)(lines + AXES) + (long)at_least(line.table, 0);
      if (line.table >= 0) locate_in_table(line, table, words, count, width, below, above[a]);
      else if (line.is_periodic) locate_evenly(line, 1, words, count, width, below, above[a]);
      else locate_evenly(line, 0, words, count, width, below, above[a]);
      const int32_t before_first = line.is_periodic ? (int32_t)line.cells - 1 : -1;
      EACH(p) {
        const int32_t index = below[p] < 0 ? before_first : below[p];
        owned[p] &= -((index >= share.owned_from) & (index < share.owned_to));
        at[p] = (at[p] + ((index - share.stored_from) & owned[p]) * share.stride) & owned[p];
      }
    }

    const real *rows[PAIRS];
    for (int n = 0; n < PAIRS; n++) {
      rows[n] = in[0]->data;
      for (int a = 0; a < AXES - 1; a++) rows[n] += (n >> a & 1) * shares[a].stride;
    }
    EACH(p) for (int n = 0; n < PAIRS; n++) memcpy(pairs[p][n], rows[n] + at[p], 2 * sizeof(real));

    EACH(p) for (int n = 0; n < PAIRS; n++)
      corners[n][p] = blend(pairs[p][n][0], pairs[p][n][1], above[AXES - 1][p]);
    for (int a = AXES - 2; a >= 0; a--)
      for (int n = 0; n < 1 << a; n++)
        EACH(p) corners[n][p] = blend(corners[n][p], corners[n + (1 << a)][p], above[a][p]);
    real *restrict result = (real *)out[0]->data + start;
    EACH(p) result[p] = owned[p] ? corners[0][p] : 0;
  }
}
