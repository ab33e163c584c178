/* Adds up doubles so that the bits of the total depend neither on their order nor on their blocks.

       Sum sum;
       sum_start(&sum);
       SUM_TERMS(&sum, i, n, (double)a[i] * b[i]);
       sum_store(&sum, table);

   The binary places of all doubles are divided into fixed bins. A term is cut into a whole number
   for each bin, and whole numbers add up exactly. Only three bins count, from the one that holds
   the largest term of all, so at least 96 places are kept of that term. The idea is that of Demmel
   and Nguyen's reproducible summation.

   A table holds a sum as small integers, so that adding tables word by word adds the sums.
*/
enum { SUM_BITS = 48, SUM_BINS = 44, SUM_KEPT = 3, SUM_CHUNK = 256, SUM_LOWEST_PLACE = -1087 };
/* For each bin a table has its limbs, and then a word that is not zero if the bin is a top one. */
enum { SUM_LIMB_BITS = 13, SUM_LIMBS = 7, SUM_BIN_WORDS = SUM_LIMBS + 1 };
/* Its last words tell which of the values that are not finite were among the terms. */
enum { SUM_NAN, SUM_INFINITY, SUM_MINUS_INFINITY, SUM_FLAGS };
enum { SUM_WORDS = SUM_BINS * SUM_BIN_WORDS + SUM_FLAGS };

typedef struct {
  __int128 bins[SUM_KEPT]; /* from the top one down */
  int top;
  int32_t flags[SUM_FLAGS];
  long waiting;
  double terms[SUM_CHUNK] __attribute__((aligned(64)));
} Sum;

static inline void sum_start(Sum *sum) {
  memset(sum->bins, 0, sizeof sum->bins);
  memset(sum->flags, 0, sizeof sum->flags);
  sum->top = SUM_KEPT - 1;
  sum->waiting = 0;
}

/* Adds `term` for each `i` from 0 to below `count`. */
#define SUM_TERMS(sum, i, count, term)                                         \
  for (long from_ = 0, count_ = (count), to_; from_ < count_; from_ = to_) {   \
    double *restrict free_ = (sum)->terms + (sum)->waiting;                    \
    to_ = from_ + SUM_CHUNK - (sum)->waiting;                                  \
    if (to_ > count_) to_ = count_;                                            \
    for (long i = from_; i < to_; i++) free_[i - from_] = (term);              \
    if (((sum)->waiting += to_ - from_) == SUM_CHUNK) sum_absorb(sum);         \
  }

static inline uint64_t sum_bits_of(double value) {
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

/* The exponent of a bin's unit. */
static inline int sum_place(int bin) { return SUM_LOWEST_PLACE + SUM_BITS * bin; }

/* A term fits a bin if the bits of its magnitude are below these. It is then 0 in all above. */
static inline uint64_t sum_limit(int bin) {
  return (uint64_t)(1023 + sum_place(bin) + SUM_BITS - 1) << 52;
}

/* Moves the waiting terms into the bins. If one does not fit the top bin, returns 0 instead. */
static inline int sum_try_to_absorb(Sum *sum) {
  /* Adding one of these rounds a number to a bin's unit, and leaves the count in the last bits. */
  const double high = 0x1.8p52, middle = high * 0x1p-48, low = middle * 0x1p-48;
  const uint64_t limit = sum_limit(sum->top), scale_bits = (1023ull - sum_place(sum->top)) << 52;
  const uint64_t count = sum->waiting;
  uint64_t all_fit = -1, highs = 0, middles = 0, lows = 0;
  double scale;
  memcpy(&scale, &scale_bits, sizeof scale);
  for (uint64_t i = 0; i < count; i++) {
    double rest = sum->terms[i] * scale;
    all_fit &= (sum_bits_of(sum->terms[i]) & INT64_MAX) - limit;
    highs += sum_bits_of(rest + high);
    rest -= (rest + high) - high;
    middles += sum_bits_of(rest + middle);
    rest -= (rest + middle) - middle;
    lows += sum_bits_of(rest + low);
  }
  if (!(all_fit >> 63)) return 0;
  sum->bins[0] += (int64_t)(highs - count * sum_bits_of(high));
  sum->bins[1] += (int64_t)(middles - count * sum_bits_of(middle));
  sum->bins[2] += (int64_t)(lows - count * sum_bits_of(low));
  sum->waiting = 0;
  return 1;
}

/* Raises the top bin until the waiting terms fit, and turns those not finite into flags. */
static inline void sum_make_room(Sum *sum) {
  for (long i = 0; i < sum->waiting; i++) {
    const double term = sum->terms[i];
    if (!isfinite(term)) {
      sum->flags[isnan(term) ? SUM_NAN : term > 0 ? SUM_INFINITY : SUM_MINUS_INFINITY] = 1;
      sum->terms[i] = 0;
    }
    for (; (sum_bits_of(sum->terms[i]) & INT64_MAX) >= sum_limit(sum->top); sum->top++) {
      sum->bins[2] = sum->bins[1];
      sum->bins[1] = sum->bins[0];
      sum->bins[0] = 0;
    }
  }
}

__attribute__((noinline, unused)) static void sum_absorb(Sum *sum) {
  while (!sum_try_to_absorb(sum)) sum_make_room(sum);
}

/* The nearest double to the sum. */
static inline double sum_total(Sum *sum) {
  sum_absorb(sum);
  const int32_t *flags = sum->flags;
  if (flags[SUM_NAN] || (flags[SUM_INFINITY] && flags[SUM_MINUS_INFINITY])) return NAN;
  if (flags[SUM_INFINITY]) return INFINITY;
  if (flags[SUM_MINUS_INFINITY]) return -INFINITY;

  const __int128 unit = (__int128)1 << SUM_BITS, roomy = (__int128)1 << (126 - SUM_BITS);
  const __int128 middle = sum->bins[1] + (sum->bins[2] >> SUM_BITS);
  const __int128 lower[] = {middle & (unit - 1), sum->bins[2] & (unit - 1)};
  __int128 total = sum->bins[0] + (middle >> SUM_BITS);
  int place = sum_place(sum->top);
  for (int k = 0; k < SUM_KEPT - 1; k++) {
    if (-roomy < total && total < roomy) {
      total = total * unit + lower[k];
      place -= SUM_BITS;
    } else {
      total |= lower[k] != 0; /* so far down, it can only break a tie */
    }
  }
  return ldexp((double)total, place);
}

static inline void sum_store(Sum *sum, int32_t *table) {
  sum_absorb(sum);
  memset(table, 0, SUM_WORDS * sizeof *table);
  for (int k = 0; k < SUM_KEPT; k++) {
    int32_t *limbs = table + (sum->top - k) * SUM_BIN_WORDS;
    __int128 rest = sum->bins[k];
    for (int n = 0; n < SUM_LIMBS - 1; n++, rest >>= SUM_LIMB_BITS)
      limbs[n] = rest & ((1 << SUM_LIMB_BITS) - 1);
    limbs[SUM_LIMBS - 1] = rest;
  }
  table[sum->top * SUM_BIN_WORDS + SUM_LIMBS] = 1;
  memcpy(table + SUM_WORDS - SUM_FLAGS, sum->flags, sizeof sum->flags);
}

/* The nearest double to the sum that a table holds. */
static inline double sum_of_table(const int32_t *table) {
  Sum sum;
  sum_start(&sum);
  for (int bin = sum.top; bin < SUM_BINS; bin++)
    if (table[bin * SUM_BIN_WORDS + SUM_LIMBS]) sum.top = bin;
  for (int k = 0; k < SUM_KEPT; k++) {
    const int32_t *limbs = table + (sum.top - k) * SUM_BIN_WORDS;
    for (int n = SUM_LIMBS - 1; n >= 0; n--)
      sum.bins[k] = sum.bins[k] * (1 << SUM_LIMB_BITS) + limbs[n];
  }
  memcpy(sum.flags, table + SUM_WORDS - SUM_FLAGS, sizeof sum.flags);
  return sum_total(&sum);
}
