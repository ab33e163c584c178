/* The vector operations of conjugate gradients. kernels.py says what each export does. */
DEFINE_ROW(system_row, REAL, REAL, (REAL))

/* The block's own cells. */
typedef struct {
  Range slabs, rows, columns;
} Box;

static inline Box box_of(const Buffer *table) {
  const int32_t *ends = table->data, *last = ends + 2 * (AXES - 1);
  Box box = {{0, 1}, {0, 1}, {last[0], last[1]}};
  if (AXES > 1) box.slabs = (Range){ends[0], ends[1]};
  if (AXES > 2) box.rows = (Range){ends[2], ends[3]};
  return box;
}

/* (a, b, box) -> table */
EXPORT(dot) {
  const Window w = window_of(in[0]);
  const Box box = box_of(in[2]);
  Sum sum;
  sum_start(&sum);
  for (long k = box.slabs.start; k < box.slabs.end; k++) {
    for (long j = box.rows.start; j < box.rows.end; j++) {
      const long start = k * w.slab + j * w.columns + box.columns.start;
      const CYCLE_REAL *a = (const CYCLE_REAL *)in[0]->data + start;
      const CYCLE_REAL *b = (const CYCLE_REAL *)in[1]->data + start;
      SUM_TERMS(&sum, i, length_of(box.columns), (double)a[i] * b[i]);
    }
  }
  sum_store(&sum, out[0]->data);
}

/* (stencil, direction, kept, correction, box) -> direction, product, table */
EXPORT(turn) {
  const Window w = window_of(in[1]);
  const Box box = box_of(in[4]);
  const long length = length_of(box.columns), step = LINKED_0 * w.slab;
  const CYCLE_REAL kept = *(const REAL *)in[2]->data, *correction = in[3]->data;
  CYCLE_REAL *direction = out[0]->data;
  Sum sum;
  sum_start(&sum);
  for (long front = 0; front <= w.slabs; front++) {
    if (front < w.slabs) {
      INDEPENDENT for (long i = front * w.slab; i < (front + 1) * w.slab; i++)
        direction[i] = correction[i] + kept * direction[i];
    }
    const long k = front - 1;
    if (!holds(box.slabs, k)) continue;
    for (long j = box.rows.start; j < box.rows.end; j++) {
      const long start = k * w.slab + j * w.columns + box.columns.start;
      const REAL *stencil = (const REAL *)in[0]->data + start;
      const CYCLE_REAL *p = direction + start;
      REAL *product = (REAL *)out[1]->data + start;
      INDEPENDENT for (long i = 0; i < length; i++)
        product[i] = system_row(w, stencil, p - step, p, p + step, i);
      SUM_TERMS(&sum, i, length, (double)p[i] * product[i]);
    }
  }
  sum_store(&sum, out[2]->data);
}

/* (solution, residual, rounded, step, direction, product, weights, box) -> the first three, table
   The weights may have length 1 along any axis. */
EXPORT(advance) {
  const Window w = window_of(in[0]), weighed = window_of(in[6]);
  const Box box = box_of(in[7]);
  const long length = length_of(box.columns);
  const REAL step = *(const REAL *)in[3]->data;
  Sum sum;
  sum_start(&sum);
  for (long k = box.slabs.start; k < box.slabs.end; k++) {
    for (long j = box.rows.start; j < box.rows.end; j++) {
      const long start = k * w.slab + j * w.columns + box.columns.start;
      REAL *solution = (REAL *)out[0]->data + start, *residual = (REAL *)out[1]->data + start;
      CYCLE_REAL *rounded = (CYCLE_REAL *)out[2]->data + start;
      const CYCLE_REAL *direction = (const CYCLE_REAL *)in[4]->data + start;
      const REAL *product = (const REAL *)in[5]->data + start;
      const REAL *weights = (const REAL *)in[6]->data;
      if (weighed.slabs > 1) weights += k * weighed.slab;
      if (weighed.rows > 1) weights += j * weighed.columns;
      INDEPENDENT for (long i = 0; i < length; i++) {
        solution[i] += step * direction[i];
        residual[i] -= step * product[i];
        rounded[i] = residual[i];
      }
      if (weighed.columns > 1) {
        weights += box.columns.start;
        SUM_TERMS(&sum, i, length, (double)residual[i] * residual[i] * weights[i]);
      } else {
        const REAL weight = weights[0];
        SUM_TERMS(&sum, i, length, (double)residual[i] * residual[i] * weight);
      }
    }
  }
  sum_store(&sum, out[3]->data);
}
