/* The two halves of a V-cycle on one level. kernels.py says what each export does.

   Each half reads its level from memory once. It passes through the slabs with every stage one slab
   behind the stage before, which keeps its last three slabs in scratch memory.
*/
DEFINE_ROW(level_row, CYCLE_REAL, Short, widened)

typedef struct {
  Window w;
  const Short *stencil, *inverse_diagonal;
  const CYCLE_REAL *weights, *right;
  CYCLE_REAL *x, *scratch;
  Range own, existing; /* slabs */
  long sweeps;
  long last_stage; /* the one that writes x */
  long last_depth; /* the ghosts in which it must be right */
} Pass;

/* The arguments start with those of a Smoother, and the right side. */
static inline Pass pass_of(Buffer **in, Buffer *x, Buffer *scratch) {
  const int32_t *extent = in[3]->data;
  return (Pass){
      .w = window_of(x),
      .stencil = in[0]->data,
      .inverse_diagonal = in[1]->data,
      .weights = in[2]->data,
      .sweeps = elements(in[2]),
      .own = AXES > 1 ? (Range){extent[0], extent[1]} : (Range){0, 1},
      .existing = AXES > 1 ? (Range){extent[2], extent[3]} : (Range){0, 1},
      .right = in[4]->data,
      .x = x->data,
      .scratch = scratch->data,
  };
}

/* Whether the result depends on slab k of a stage. */
static inline int is_needed(const Pass *pass, long stage, long k) {
  const long depth = LINKED_0 * (pass->last_depth + pass->last_stage - stage);
  const Range read = {pass->own.start - depth, pass->own.end + depth};
  return holds(pass->existing, k) && holds(read, k);
}

/* Where a stage keeps slab k. */
static inline CYCLE_REAL *slab_of(const Pass *pass, long stage, long k) {
  if (stage == pass->last_stage) return pass->x + k * pass->w.slab;
  return pass->scratch + (3 * stage + k % 3) * pass->w.slab;
}

static inline CYCLE_REAL *spare_slab(const Pass *pass) {
  return pass->scratch + 3 * pass->sweeps * pass->w.slab;
}

/* Makes slab k of a stage by one Jacobi sweep over the stage before. */
static void sweep(const Pass *pass, long stage, long k, CYCLE_REAL weight) {
  const Window w = pass->w;
  if (k < 0 || k >= w.slabs) return;
  CYCLE_REAL *to = slab_of(pass, stage, k);
  if (!is_needed(pass, stage, k)) {
    memset(to, 0, w.slab * sizeof *to);
    return;
  }
  const long start = k * w.slab, margin = margin_of(w);
  const Short *stencil = pass->stencil + start, *inverse_diagonal = pass->inverse_diagonal + start;
  const CYCLE_REAL *right = pass->right + start, *x = slab_of(pass, stage - 1, k);
  const CYCLE_REAL *below = slab_of(pass, stage - 1, k - LINKED_0);
  const CYCLE_REAL *above = slab_of(pass, stage - 1, k + LINKED_0);
  memset(to, 0, margin * sizeof *to);
  INDEPENDENT for (long i = margin; i < w.slab - margin; i++) {
    const CYCLE_REAL residual = right[i] - level_row(w, stencil, below, x, above, i);
    to[i] = x[i] + weight * widened(inverse_diagonal[i]) * residual;
  }
  memset(to + w.slab - margin, 0, margin * sizeof *to);
}

static void sweep_from_zero(const Pass *pass, long k) {
  const long slab = pass->w.slab;
  const Short *inverse_diagonal = pass->inverse_diagonal + k * slab;
  const CYCLE_REAL *right = pass->right + k * slab, weight = pass->weights[0];
  CYCLE_REAL *to = slab_of(pass, 0, k);
  INDEPENDENT for (long i = 0; i < slab; i++)
    to[i] = weight * widened(inverse_diagonal[i]) * right[i];
}

static void add_residual(const Pass *pass, long k, CYCLE_REAL *sums) {
  const Window w = pass->w;
  const long start = k * w.slab, margin = margin_of(w), step = LINKED_0 * w.slab;
  const Short *stencil = pass->stencil + start;
  const CYCLE_REAL *right = pass->right + start, *x = pass->x + start;
  INDEPENDENT for (long i = margin; i < w.slab - margin; i++)
    sums[i] += right[i] - level_row(w, stencil, x - step, x, x + step, i);
}

/* The children of each coarse layer along one dimension. */
typedef struct {
  const int32_t *firsts, *seconds;
  long count;
} Children;

static inline Children children_of(const Buffer *table) {
  const int32_t *firsts = table->data;
  return (Children){firsts, firsts + table->dims[1], table->dims[1]};
}

/* Adds up the rows and the columns of a fine slab, which is spoiled, into a coarse one. */
static void join(CYCLE_REAL *fine, long length, Children rows, Children columns, CYCLE_REAL *to) {
  for (long j = 0; j < rows.count; j++, to += columns.count) {
    if (rows.firsts[j] == NONE) continue;
    CYCLE_REAL *row = fine + rows.firsts[j] * length;
    if (rows.seconds[j] != NONE) {
      INDEPENDENT for (long i = 0; i < length; i++) row[i] += row[i + length];
    }
    for (long i = 0; i < columns.count; i++) {
      const long first = columns.firsts[i], second = columns.seconds[i];
      if (second != NONE) {
        to[i] = row[first] + row[second];
      } else if (first != NONE) {
        to[i] = row[first];
      }
    }
  }
}

/* (smoother, right side, children by dimension) -> x, coarse, scratch */
EXPORT(descend) {
  Pass pass = pass_of(in, out[0], out[2]);
  pass.last_stage = pass.sweeps - 1;
  pass.last_depth = pass.sweeps;
  const Window w = pass.w, coarse = window_of(out[1]);
  const Children slabs = children_of(in[5]), rows = children_of(in[6]);
  const Children columns = children_of(in[7]);
  CYCLE_REAL *sums = spare_slab(&pass), *coarse_right = out[1]->data;
  memset(coarse_right, 0, coarse.size * sizeof *coarse_right);

  long parent = 0;
  while (parent < slabs.count && slabs.firsts[parent] == NONE) parent++;
  for (long front = 0; front < w.slabs + pass.sweeps; front++) {
    if (front < w.slabs) sweep_from_zero(&pass, front);
    for (long stage = 1; stage < pass.sweeps; stage++)
      sweep(&pass, stage, front - stage, pass.weights[stage]);

    const long k = front - pass.sweeps;
    if (k < 0 || parent == slabs.count) continue;
    const long first = slabs.firsts[parent], second = slabs.seconds[parent];
    if (k == first) memset(sums, 0, w.slab * sizeof *sums);
    if (k == first || k == second) add_residual(&pass, k, sums);
    if (k == (second == NONE ? first : second))
      join(sums, w.columns, rows, columns, coarse_right + coarse.slab * parent++);
  }
}

/* Gives each cell of a fine slab the value of its parent in a coarse one. */
static void spread(const CYCLE_REAL *coarse, long length, const int32_t *rows,
                   const int32_t *columns, Window w, CYCLE_REAL *to) {
  for (long j = 0; j < w.rows; j++, to += w.columns) {
    if (j > 0 && rows[j] == rows[j - 1]) {
      memcpy(to, to - w.columns, w.columns * sizeof *to);
    } else {
      const CYCLE_REAL *row = coarse + rows[j] * length;
      for (long i = 0; i < w.columns; i++) to[i] = row[columns[i]];
    }
  }
}

/* (smoother, right side, x, coarse, parents by dimension) -> x, scratch */
EXPORT(ascend) {
  Pass pass = pass_of(in, out[0], out[1]);
  pass.last_stage = pass.sweeps;
  const Window w = pass.w, coarse = window_of(in[6]);
  const int32_t *slabs = in[7]->data;
  CYCLE_REAL *correction = spare_slab(&pass);

  for (long front = 0; front < w.slabs + pass.sweeps; front++) {
    if (front < w.slabs) {
      if (front == 0 || slabs[front] != slabs[front - 1]) {
        const CYCLE_REAL *parent = (const CYCLE_REAL *)in[6]->data + slabs[front] * coarse.slab;
        spread(parent, coarse.columns, in[8]->data, in[9]->data, w, correction);
      }
      const CYCLE_REAL *x = pass.x + front * w.slab;
      CYCLE_REAL *to = slab_of(&pass, 0, front);
      INDEPENDENT for (long i = 0; i < w.slab; i++) to[i] = x[i] + correction[i];
    }
    for (long stage = 1; stage <= pass.sweeps; stage++)
      sweep(&pass, stage, front - stage, pass.weights[pass.sweeps - stage]);
  }
}
