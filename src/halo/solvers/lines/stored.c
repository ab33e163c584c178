/* Solves the lines of a stored array in place. It follows sweeps.c, and LEAST_SHARE is defined. */

enum { FIELD, RIGHT, LOWER, UPPER, SUMS, MASK, IS_SOLVED, ARRAYS };

static int any(const Row values) {
  int found = 0;
  EACH_LINE found |= values[w] != 0;
  return found;
}

/* What `_doubts` and `_is_lost` in lines.py do: a line that is singular to within the rounding of
   its row sums becomes NaN. */
static void spoil_lost_lines(const Equations *equations, long points, Row *x) {
  Row lower, upper, sums, right, size = {0}, rounding = {0};
  for (long i = 0; i < points; i++) {
    get_equation(equations, i, lower, upper, sums, right);
    EACH_LINE {
      const double opposed = opposition(lower[w], upper[w], sums[w]);
      if (opposed) rounding[w] = isnan(opposed) ? INFINITY : fmax(rounding[w], fabs(sums[w] * x[i][w]));
      size[w] = fmax(size[w], fabs(right[w]));
    }
  }
  for (int w = 0; w < TILE; w++)
    if (LEAST_SHARE * rounding[w] > size[w])
      for (long i = 0; i < points; i++) x[i][w] = NAN;
}

/* Takes the arrays, their dimensions as (outer, rows, inner), the rows and is_periodic.
   Gives the field and scratch. A right side without dimensions stands for the field. */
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
  if (in[RIGHT]->rank == 0) arrays[RIGHT] = arrays[FIELD];

  Row *scratch = out[1]->data, is_solved, active, stored;
  const long length = elements(rows) + 1;
  const Work work = {scratch, scratch + length, {scratch + 2 * length, scratch + 3 * length}};
  for (Tile tile = before_first_tile(arrays, rows); next_tile(&tile, arrays);) {
    View views[ARRAYS];
    for (int n = 0; n < ARRAYS; n++) views[n] = view(arrays + n, &tile);
    get(is_solved, views + IS_SOLVED, 0);
    if (!any(is_solved)) continue;

    Row doubts = {0};
    const Equations equations = {views[LOWER], views[UPPER], views[SUMS], views[RIGHT], views + MASK,
                                 is_solved, doubts};
    Row *x = work.solutions[0];
    (is_periodic ? solve_ring : solve_wall_to_wall)(&equations, tile.points, &work);
    if (any(doubts)) spoil_lost_lines(&equations, tile.points, x);
    for (long i = 0; i < tile.points; i++) {
      get_active(active, &equations, i);
      get(stored, views + FIELD, i);
      EACH_LINE {
        const double old = stored[w], solution = x[i][w];
        stored[w] = active[w] ? solution : old;
      }
      put(stored, views + FIELD, i);
    }
  }
}
