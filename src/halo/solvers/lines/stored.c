/* Solves the lines of a stored array in place. It follows sweeps.c, and LEAST_SHARE is defined. */

enum { FIELD, RIGHT, LOWER, UPPER, SUMS, MASK, IS_SOLVED, ARRAYS };

/* What `_doubts` and `_is_lost` in lines.py do: a line that is singular to within the rounding of
   its row sums becomes NaN. */
static void spoil_lost_lines(const Equations *equations, long points, Row *x) {
  Row lower, upper, sums, right, size = {0}, rounding = {0};
  for (long i = 0; i < points; i++) {
    get_equation(equations, i, lower, upper, sums, right);
    EACH_LINE {
      const double sign = sums[w] > 0 ? 1 : -1;
      const int is_opposed = (sign * lower[w] > 0) | (sign * upper[w] > 0);
      const int is_finite = fabs(lower[w]) + fabs(upper[w]) + fabs(sums[w]) < INFINITY;
      const double own = is_opposed ? LEAST_SHARE * fabs(sums[w] * x[i][w]) : 0;
      rounding[w] = !is_finite ? INFINITY : own > rounding[w] ? own : rounding[w];
      size[w] = fabs(right[w]) > size[w] ? fabs(right[w]) : size[w];
    }
  }
  for (int w = 0; w < TILE; w++)
    if (rounding[w] > size[w])
      for (long i = 0; i < points; i++) x[i][w] = NAN;
}

/* Takes the arrays, their dimensions as (outer, rows, inner), the rows and is_periodic.
   Gives the field and scratch. */
EXPORT(halo_kernel) {
  const int32_t *given = in[ARRAYS]->data;
  const Buffer *rows = in[ARRAYS + 1];
  const int is_periodic = *(const int32_t *)in[ARRAYS + 2]->data;
  if (out[0]->data != in[FIELD]->data)
    memcpy(out[0]->data, in[FIELD]->data, elements(out[0]) * sizeof(real));
  int64_t dims[ARRAYS][3];
  Buffer arrays[ARRAYS];
  for (int n = 0; n < ARRAYS; n++) {
    for (int d = 0; d < 3; d++) dims[n][d] = given[3 * n + d];
    arrays[n] = (Buffer){.data = n == FIELD ? out[0]->data : in[n]->data, .rank = 3, .dims = dims[n]};
  }

  Row *scratch = out[1]->data, is_solved, active, stored;
  const long length = elements(rows) + 1;
  const Work work = {scratch, scratch + length, {scratch + 2 * length, scratch + 3 * length}};
  for (Tile tile = before_first_tile(arrays, rows); next_tile(&tile, arrays);) {
    View views[ARRAYS];
    for (int n = 0; n < ARRAYS; n++) views[n] = view(arrays + n, &tile);
    get(is_solved, views + IS_SOLVED, 0);
    int has_work = 0;
    EACH_LINE has_work |= is_solved[w] != 0;
    if (!has_work) continue;

    const Equations equations = {views[LOWER], views[UPPER], views[SUMS], views[RIGHT], views + MASK,
                                 is_solved};
    Row *x = work.solutions[0];
    (is_periodic ? solve_ring : solve_wall_to_wall)(&equations, tile.points, &work);
    spoil_lost_lines(&equations, tile.points, x);
    for (long i = 0; i < tile.points; i++) {
      get_active(active, &equations, i);
      get(stored, views + FIELD, i);
      EACH_LINE stored[w] = active[w] ? x[i][w] : stored[w];
      put(stored, views + FIELD, i);
    }
  }
}
