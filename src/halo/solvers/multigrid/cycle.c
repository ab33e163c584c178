/* The two halves of a V-cycle on one level. kernels.py says what each export does.

   Each half reads its level from memory once. It passes through the slabs with every stage one slab
   behind the stage before, which keeps its last three slabs in scratch memory.
*/
DEFINE_ROW(level_row, CYCLE_REAL)

typedef struct {
  Window w;
  const CYCLE_REAL *stencil, *inverse_diagonal, *weights, *right;
  CYCLE_REAL *x, *scratch;
  long sweeps;
  long last_stage; /* the one that writes x */
} Pass;

static inline Pass pass_of(Buffer **in, Buffer *x, Buffer *scratch, long last_stage) {
  return (Pass){window_of(x), in[0]->data, in[1]->data,   in[2]->data,
                in[3]->data,  x->data,     scratch->data, elements(in[2]), last_stage};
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
  if (k < LINKED_0 || k >= w.slabs - LINKED_0) {
    memset(to, 0, w.slab * sizeof *to);
    return;
  }
  const long start = k * w.slab, margin = margin_of(w);
  const CYCLE_REAL *stencil = pass->stencil + start, *right = pass->right + start;
  const CYCLE_REAL *inverse_diagonal = pass->inverse_diagonal + start;
  const CYCLE_REAL *x = slab_of(pass, stage - 1, k);
  const CYCLE_REAL *below = slab_of(pass, stage - 1, k - LINKED_0);
  const CYCLE_REAL *above = slab_of(pass, stage - 1, k + LINKED_0);
  memset(to, 0, margin * sizeof *to);
  INDEPENDENT for (long i = margin; i < w.slab - margin; i++) {
    const CYCLE_REAL residual = right[i] - level_row(w, stencil, below, x, above, i);
    to[i] = x[i] + weight * inverse_diagonal[i] * residual;
  }
  memset(to + w.slab - margin, 0, margin * sizeof *to);
}

static void sweep_from_zero(const Pass *pass, long k) {
  const long slab = pass->w.slab;
  const CYCLE_REAL *inverse_diagonal = pass->inverse_diagonal + k * slab;
  const CYCLE_REAL *right = pass->right + k * slab, weight = pass->weights[0];
  CYCLE_REAL *to = slab_of(pass, 0, k);
  INDEPENDENT for (long i = 0; i < slab; i++) to[i] = weight * inverse_diagonal[i] * right[i];
}

static void add_residual(const Pass *pass, long k, CYCLE_REAL *sums) {
  const Window w = pass->w;
  const long start = k * w.slab, margin = margin_of(w), step = LINKED_0 * w.slab;
  const CYCLE_REAL *stencil = pass->stencil + start, *right = pass->right + start;
  const CYCLE_REAL *x = pass->x + start;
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

/* (stencil, inverse diagonal, weights, right side, children by dimension) -> x, coarse, scratch */
EXPORT(descend) {
  const Pass pass = pass_of(in, out[0], out[2], elements(in[2]) - 1);
  const Window w = pass.w, coarse = window_of(out[1]);
  const Children slabs = children_of(in[4]), rows = children_of(in[5]), columns = children_of(in[6]);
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

/* (stencil, inverse diagonal, weights, right side, x, coarse, parents by dimension) -> x, scratch */
EXPORT(ascend) {
  const Pass pass = pass_of(in, out[0], out[1], elements(in[2]));
  const Window w = pass.w, coarse = window_of(in[5]);
  const int32_t *slabs = in[6]->data;
  CYCLE_REAL *correction = spare_slab(&pass);

  for (long front = 0; front < w.slabs + pass.sweeps; front++) {
    if (front < w.slabs) {
      if (front == 0 || slabs[front] != slabs[front - 1]) {
        const CYCLE_REAL *parent = (const CYCLE_REAL *)in[5]->data + slabs[front] * coarse.slab;
        spread(parent, coarse.columns, in[7]->data, in[8]->data, w, correction);
      }
      const CYCLE_REAL *x = pass.x + front * w.slab;
      CYCLE_REAL *to = slab_of(&pass, 0, front);
      INDEPENDENT for (long i = 0; i < w.slab; i++) to[i] = x[i] + correction[i];
    }
    for (long stage = 1; stage <= pass.sweeps; stage++)
      sweep(&pass, stage, front - stage, pass.weights[pass.sweeps - stage]);
  }
}
