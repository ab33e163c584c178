/* Sums arrays of REAL into the tables of sums.c, and reads tables. */

enum { MOST_DIMENSIONS = 64 };

static void start_with_row(Sum *sum, const Buffer *array, long row) {
  const long length = array->dims[array->rank - 1];
  const REAL *values = (const REAL *)array->data + row * length;
  sum_start(sum);
  SUM_TERMS(sum, i, length, values[i]);
}

/* (values) -> a table for each row */
EXPORT(sum_rows) {
  for (long row = 0; row < elements(out[0]) / SUM_WORDS; row++) {
    Sum sum;
    start_with_row(&sum, in[0], row);
    sum_store(&sum, (int32_t *)out[0]->data + row * SUM_WORDS);
  }
}

/* (values) -> the total of each row */
EXPORT(total_rows) {
  for (long row = 0; row < elements(out[0]); row++) {
    Sum sum;
    start_with_row(&sum, in[0], row);
    ((REAL *)out[0]->data)[row] = sum_total(&sum);
  }
}

/* Counts `index` up in some of its dimensions. After the last, goes back to 0 and returns 0. */
static int count_up(long *index, const long *shape, long from, long to) {
  for (long d = to - 1; d >= from; d--) {
    if (++index[d] < shape[d]) return 1;
    index[d] = 0;
  }
  return 0;
}

/* A row of an array that may have length 1 along any dimension. */
static const REAL *row_at(const Buffer *array, const long *index) {
  long offset = 0;
  for (long d = 0; d < array->rank; d++)
    offset = offset * array->dims[d] + (array->dims[d] > 1 ? index[d] : 0);
  return (const REAL *)array->data + offset;
}

/* (a, b, weights) -> a table for each index of the leading dimensions.
   The three broadcast, but only the weights may do so along the last dimension. */
EXPORT(sum_products) {
  const long leading = out[0]->rank - 1, last = in[0]->rank - 1;
  long shape[MOST_DIMENSIONS] = {0}, index[MOST_DIMENSIONS] = {0};
  for (long d = 0; d <= last; d++)
    for (int n = 0; n < 3; n++)
      if (in[n]->dims[d] > shape[d]) shape[d] = in[n]->dims[d];
  for (long word = 0; word < elements(out[0]); word += SUM_WORDS) {
    Sum sum;
    sum_start(&sum);
    do {
      const REAL *a = row_at(in[0], index), *b = row_at(in[1], index);
      const REAL *weights = row_at(in[2], index), weight = weights[0];
      if (in[2]->dims[last] > 1) {
        SUM_TERMS(&sum, i, shape[last], (double)a[i] * b[i] * weights[i]);
      } else {
        SUM_TERMS(&sum, i, shape[last], (double)a[i] * b[i] * weight);
      }
    } while (count_up(index, shape, leading, last));
    sum_store(&sum, (int32_t *)out[0]->data + word);
    count_up(index, shape, 0, leading);
  }
}

/* (tables, whether to take each one's root) -> totals */
EXPORT(read_tables) {
  for (long n = 0; n < elements(out[0]); n++) {
    const double total = sum_of_table((const int32_t *)in[0]->data + n * SUM_WORDS);
    ((REAL *)out[0]->data)[n] = ((const uint8_t *)in[1]->data)[n] ? sqrt(total) : total;
  }
}
