/* The sweeps of sweeps.py, which explains them, for TILE lines at a time. Whatever `real` is, they
   compute in double. `real`, TILE and MOST_GROWTH are defined before this text. */

#define EACH_LINE _Pragma("GCC ivdep") for (int w = 0; w < TILE; w++)
typedef double Row[TILE];

/* Some neighbouring lines of arrays that have the dimensions (outer, rows, inner). */
typedef struct {
  long outer, inner, lines;
  int across; /* the dimension along which they lie side by side */
  const int32_t *rows;
  long points;
} Tile;

static Tile before_first_tile(const Buffer *array, const Buffer *rows) {
  return (Tile){.across = array->dims[2] > 1 ? 2 : 0, .rows = rows->data, .points = elements(rows)};
}

static int next_tile(Tile *tile, const Buffer *array) {
  long *first = tile->across ? &tile->inner : &tile->outer;
  *first += tile->lines;
  if (tile->inner == array->dims[2]) tile->inner = 0, tile->outer++;
  const long left = array->dims[tile->across] - *first;
  tile->lines = left < TILE ? left : TILE;
  return tile->outer < array->dims[0];
}

/* A tile's part of one array. Along a dimension of length 1, its step is 0. */
typedef struct {
  real *first;
  long row_step, line_step, lines;
  const int32_t *rows;
} View;

static View view(const Buffer *array, const Tile *tile) {
  const int64_t *dims = array->dims;
  const long steps[] = {dims[0] > 1 ? dims[1] * dims[2] : 0, dims[1] > 1 ? dims[2] : 0, dims[2] > 1};
  real *first = (real *)array->data + tile->outer * steps[0] + tile->inner * steps[2];
  return (View){first, steps[1], steps[tile->across], tile->lines, tile->rows};
}

static __attribute__((noinline)) void get(double *to, const View *view, long point) {
  const real *from = view->first + view->rows[point] * view->row_step;
  if (view->line_step == 0) {
    EACH_LINE to[w] = *from;
  } else if (view->line_step == 1 && view->lines == TILE) {
    /* Each row is a stream of its own, and there are too many for the CPU to follow. */
    for (int w = 0; w < TILE; w += 64 / sizeof(real)) __builtin_prefetch(from + TILE + w, 0, 2);
    _Pragma("GCC unroll 8") EACH_LINE to[w] = from[w];
  } else {
    for (long w = 0; w < view->lines; w++) to[w] = from[w * view->line_step];
    for (long w = view->lines; w < TILE; w++) to[w] = 0;
  }
}

static __attribute__((noinline)) void put(const double *from, const View *view, long point) {
  real *to = view->first + view->rows[point] * view->row_step;
  if (view->line_step == 1 && view->lines == TILE) {
    EACH_LINE to[w] = from[w];
  } else {
    for (long w = 0; w < view->lines; w++) to[w * view->line_step] = from[w];
  }
}

static void clear(View view, const Buffer *rows) {
  view.rows = rows->data;
  for (long i = 0; i < elements(rows); i++) put((Row){0}, &view, i);
}

typedef struct {
  View lower, upper, sums, right;
  /* If there is a mask, a point outside it or on a line that is not solved has the equation x = 0. */
  const View *mask;
  const double *is_solved;
  double *doubts; /* with a mask, counts the rows that may make each line singular */
} Equations;

/* Zero, unless a row's sum works against its links. NaN if the row is not finite. */
static inline double opposition(double lower, double upper, double sums) {
  return (sums * lower > 0 ? 1. : 0.) + (sums * upper > 0 ? 1. : 0.) + 0 * (lower + upper + sums);
}

static inline __attribute__((always_inline)) void get_active(double *to, const Equations *equations,
                                                             long point) {
  get(to, equations->mask, point);
  const double *const is_solved = equations->is_solved;
  EACH_LINE to[w] *= is_solved[w];
}

static inline __attribute__((always_inline)) void get_equation(
    const Equations *equations, long point, double *lower, double *upper, double *sums, double *right) {
  get(lower, &equations->lower, point);
  get(upper, &equations->upper, point);
  get(sums, &equations->sums, point);
  get(right, &equations->right, point);
  if (!equations->mask) return;
  Row active;
  double *const doubts = equations->doubts;
  get_active(active, equations, point);
  EACH_LINE {
    const double l = lower[w], u = upper[w], s = sums[w], r = right[w];
    lower[w] = active[w] ? l : 0;
    upper[w] = active[w] ? u : 0;
    sums[w] = active[w] ? s : 1;
    right[w] = active[w] ? r : 0;
  }
  EACH_LINE doubts[w] += opposition(lower[w], upper[w], sums[w]);
}

/* The eliminated rows: x[i] + next[i] * x[i + 1] + second[i] * x[i + 2] = solutions[0][i].
   On a ring, solutions[1] is for the row sums as a right side. */
typedef struct { Row *next, *second, *solutions[2]; } Work;

static inline __attribute__((always_inline)) void solve_open(const Equations *equations, long points,
                                                             const Work *work, const int sides) {
  Row lower, upper, sums, rights[2], held_sums, held_upper, held_rights[2];
  Row *next = work->next, *second = work->second, *solutions[] = {work->solutions[0], work->solutions[1]};
  get_equation(equations, 0, lower, held_upper, held_rights[1], held_rights[0]);
  EACH_LINE held_sums[w] = held_rights[1][w] - lower[w];

  for (long i = 0; i + 1 < points; i++) {
    get_equation(equations, i + 1, lower, upper, sums, rights[0]);
    EACH_LINE {
      const double l = lower[w], u = upper[w], s = sums[w], held_s = held_sums[w];
      const double held_u = held_upper[w], diagonal = held_s - held_u;
      const int swap = (2 * fabs(diagonal) < fabs(held_u)) & (fabs(diagonal) < fabs(l));
      const double inverse = 1 / (swap ? l : diagonal), multiple = (swap ? diagonal : l) * inverse;
      next[i][w] = (swap ? s - l - u : held_u) * inverse;
      second[i][w] = (swap ? u : 0) * inverse;
      held_sums[w] = (swap ? held_s : s) - multiple * (swap ? s : held_s);
      held_upper[w] = swap ? -multiple * u : u;
      _Pragma("GCC unroll 2") for (int side = 0; side < sides; side++) {
        const double right = side ? s : rights[0][w], held = held_rights[side][w];
        solutions[side][i][w] = (swap ? right : held) * inverse;
        held_rights[side][w] = (swap ? held : right) - multiple * (swap ? right : held);
      }
    }
  }

  for (int side = 0; side < sides; side++) {
    Row *x = solutions[side];
    EACH_LINE x[points - 1][w] = held_rights[side][w] / (held_sums[w] - held_upper[w]);
    EACH_LINE x[points][w] = 0;
    for (long i = points - 2; i >= 0; i--)
      EACH_LINE x[i][w] = x[i][w] - second[i][w] * x[i + 2][w] - next[i][w] * x[i + 1][w];
  }
}

static void solve_wall_to_wall(const Equations *equations, long points, const Work *work) {
  solve_open(equations, points, work, 1);
}

static void solve_ring(const Equations *equations, long points, const Work *work) {
  const long last = points - 1;
  Row *x = work->solutions[0], *fall = work->solutions[1];
  Row lower, upper, sums, right, on_last, before = {0}, after = {0};
  solve_open(equations, last, work, 2);
  get_equation(equations, last, lower, upper, sums, right);
  EACH_LINE on_last[w] = (right[w] - lower[w] * x[last - 1][w] - upper[w] * x[0][w]) /
                         (sums[w] - lower[w] * fall[last - 1][w] - upper[w] * fall[0][w]);
  for (long i = 0; i < points; i++) EACH_LINE {
    before[w] += fabs(x[i][w]);
    x[i][w] += on_last[w] * (1 - fall[i][w]);
    after[w] += fabs(x[i][w]);
  }
  for (int w = 0; w < TILE; w++)
    if (before[w] > MOST_GROWTH * after[w])
      for (long i = 0; i < points; i++) x[i][w] = NAN;
}

/* Takes rows, is_periodic, the other rows, lower, upper, sums and right. Gives the solution and
   scratch. */
EXPORT(solve) {
  const int is_periodic = *(const int32_t *)in[1]->data;
  Row *scratch = out[1]->data;
  const long length = elements(in[0]) + 1;
  const Work work = {scratch, scratch + length, {scratch + 2 * length, scratch + 3 * length}};
  for (Tile tile = before_first_tile(out[0], in[0]); next_tile(&tile, out[0]);) {
    const Equations equations = {view(in[3], &tile), view(in[4], &tile), view(in[5], &tile),
                                 view(in[6], &tile)};
    (is_periodic ? solve_ring : solve_wall_to_wall)(&equations, tile.points, &work);
    const View solution = view(out[0], &tile);
    for (long i = 0; i < tile.points; i++) put(work.solutions[0][i], &solution, i);
    clear(solution, in[2]);
  }
}

/* Takes rows, is_periodic, the other rows, links and values. Gives the totals and scratch. */
EXPORT(totals) {
  const int laps = 1 + *(const int32_t *)in[1]->data;
  Row *running = out[1]->data, value, link;
  for (Tile tile = before_first_tile(out[0], in[0]); next_tile(&tile, out[0]);) {
    const View links = view(in[3], &tile), values = view(in[4], &tile), totals = view(out[0], &tile);
    Row carried = {0};
    for (int lap = 0; lap < laps; lap++)
      for (long i = 0; i < tile.points; i++) {
        get(value, &values, i);
        get(link, &links, i);
        EACH_LINE running[i][w] = carried[w] + value[w];
        EACH_LINE carried[w] = link[w] ? running[i][w] : 0;
      }
    for (int lap = 0; lap < laps; lap++)
      for (long i = tile.points - 1; i >= 0; i--) {
        get(link, &links, i);
        EACH_LINE carried[w] = link[w] ? carried[w] : running[i][w];
        put(carried, &totals, i);
      }
    clear(totals, in[2]);
  }
}
