/* Removes regions' means from an array of REAL. It needs sums.c. */
#include <stdlib.h>

/* Consecutive points of one row and one region. Runs are in order of their regions, so that those
   within the block come before the shared ones. The last has no points. */
typedef struct {
  int32_t region, start, length;
} Run;

static int compare_runs(const void *first, const void *second) {
  const Run *a = first, *b = second;
  if (a->region != b->region) return a->region < b->region ? -1 : 1;
  return a->start < b->start ? -1 : 1;
}

/* (each point's region) -> runs */
EXPORT(find_runs) {
  const int32_t *regions = in[0]->data;
  const long points = elements(in[0]), row = in[0]->dims[in[0]->rank - 1];
  Run *runs = out[0]->data;
  long count = 0;
  for (long start = 0, row_end = row; row_end <= points; row_end += row) {
    for (long stop = start; start < row_end; start = stop) {
      while (stop < row_end && regions[stop] == regions[start]) stop++;
      if (regions[start] != NO_REGION) runs[count++] = (Run){regions[start], start, stop - start};
    }
  }
  qsort(runs, count, sizeof *runs, compare_runs);
  runs[count] = (Run){INT32_MAX, 0, 0};
}

/* The volume of a point, from an array that may have length 1 along any dimension. */
static const REAL *volume_at(const Buffer *volumes, const Buffer *values, uint32_t point) {
  long offset = 0, stride = 1;
  for (long d = values->rank - 1; d >= 0; d--) {
    const uint32_t length = values->dims[d];
    if (volumes->dims[d] > 1) offset += point % length * stride;
    stride *= volumes->dims[d];
    point /= length;
  }
  return (const REAL *)volumes->data + offset;
}

/* Sums a region's values times their volumes, and its volumes. Returns the run after its last. */
static const Run *sum_region(const Run *run, int32_t region, const Buffer *array,
                             const Buffer *volumes, Sum *integral, Sum *volume) {
  sum_start(integral);
  sum_start(volume);
  for (; run->region == region; run++) {
    const REAL *values = (const REAL *)array->data + run->start;
    const REAL *weights = volume_at(volumes, array, run->start), weight = weights[0];
    if (volumes->dims[volumes->rank - 1] > 1) {
      SUM_TERMS(integral, i, run->length, (double)values[i] * weights[i]);
      SUM_TERMS(volume, i, run->length, weights[i]);
    } else {
      SUM_TERMS(integral, i, run->length, (double)values[i] * weight);
      SUM_TERMS(volume, i, run->length, weight);
    }
  }
  return run;
}

/* Subtracts a mean from the region of a run. Returns the run after the region's last. */
static const Run *subtract(const Run *run, Buffer *array, REAL mean) {
  for (const int32_t region = run->region; run->region == region; run++) {
    REAL *values = (REAL *)array->data + run->start;
    for (long i = 0, length = run->length; i < length; i++) values[i] -= mean;
  }
  return run;
}

static const Run *first_run_from(const Run *run, int32_t region) {
  while (run->region < region) run++;
  return run;
}

/* (array, runs, volumes) -> the array, in place */
EXPORT(remove_unshared) {
  for (const Run *run = in[1]->data; run->region < NO_REGION;) {
    Sum integral, volume;
    sum_region(run, run->region, out[0], in[2], &integral, &volume);
    run = subtract(run, out[0], sum_total(&integral) / sum_total(&volume));
  }
}

/* (array, runs, volumes, a batch's first region) -> two tables for each region of the batch */
EXPORT(sum_shared) {
  const int32_t first = *(const int32_t *)in[3]->data;
  const Run *run = first_run_from(in[1]->data, first);
  int32_t *tables = out[0]->data;
  for (long n = 0; n < out[0]->dims[0]; n++, tables += 2 * SUM_WORDS) {
    Sum integral, volume;
    run = sum_region(run, first + n, in[0], in[2], &integral, &volume);
    sum_store(&integral, tables);
    sum_store(&volume, tables + SUM_WORDS);
  }
}

/* (array, runs, a batch's tables, its first region) -> the array, in place */
EXPORT(remove_shared) {
  const int32_t first = *(const int32_t *)in[3]->data;
  const Run *run = first_run_from(in[1]->data, first);
  while (run->region - first < in[2]->dims[0]) {
    const int32_t *tables = (const int32_t *)in[2]->data + (run->region - first) * 2 * SUM_WORDS;
    run = subtract(run, out[0], sum_of_table(tables) / sum_of_table(tables + SUM_WORDS));
  }
}
