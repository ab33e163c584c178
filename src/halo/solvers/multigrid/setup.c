/* Makes the matrices of the levels. kernels.py says what each export does. */

static inline CYCLE_REAL inverse(CYCLE_REAL value) { return value > 0 ? 1 / value : 0; }

/* That from a cell to the centre of its pair. A cell with no link to another is the centre. */
static inline CYCLE_REAL resistance(CYCLE_REAL within) { return inverse(2 * within); }

static inline CYCLE_REAL in_series(CYCLE_REAL link, CYCLE_REAL resistance) {
  const CYCLE_REAL ratio = 1 + link * resistance;
  return link / (ratio < 2 ? ratio : 2);
}

/* One layer of a fine array, for reading. In place of NONE it is any layer, with a weight of 0. */
typedef struct {
  const CYCLE_REAL *values;
  CYCLE_REAL weight;
} Layer;

static inline Layer layer_at(const CYCLE_REAL *run, long index, long inner) {
  return index == NONE ? (Layer){run, 0} : (Layer){run + index * inner, 1};
}

static inline CYCLE_REAL value_of(Layer layer, long i) { return layer.weight * layer.values[i]; }

static inline __attribute__((always_inline)) void coarsen_layers(Buffer **in, Buffer **out,
                                                                 long inner) {
  const Layers fine = layers_of(in[0], in[1]);
  const long parts = in[0]->dims[0], own = integer(in[2]), length = in[3]->dims[1];
  const long runs = fine.outer / parts, fine_size = runs * fine.length * inner;
  const int32_t *firsts = in[3]->data, *seconds = firsts + length;
  const int32_t *exits = in[4]->data, *nexts = exits + length;

  for (long run = 0; run < runs; run++) {
    const CYCLE_REAL *sums = (const CYCLE_REAL *)in[0]->data + run * fine.length * inner;
    const CYCLE_REAL *links = sums + own * fine_size;
    for (long part = 0; part < parts; part++) {
      for (long n = 0; n < length; n++) {
        CYCLE_REAL *to = (CYCLE_REAL *)out[0]->data + ((part * runs + run) * length + n) * inner;
        const Layer first = layer_at(sums + part * fine_size, firsts[n], inner);
        const Layer second = layer_at(sums + part * fine_size, seconds[n], inner);
        const Layer within = layer_at(links, seconds[n] == NONE ? NONE : firsts[n], inner);
        if (part == 0) {
          INDEPENDENT for (long i = 0; i < inner; i++) {
            const CYCLE_REAL a = value_of(first, i), b = value_of(second, i);
            const CYCLE_REAL shared = a < b ? a : b, wall = a < b ? b - a : a - b;
            to[i] = 2 * shared + in_series(wall, resistance(value_of(within, i)));
          }
        } else if (part == own) {
          const Layer between = layer_at(links, exits[n], inner);
          const Layer next = layer_at(links, nexts[n], inner);
          INDEPENDENT for (long i = 0; i < inner; i++) {
            const CYCLE_REAL more = resistance(value_of(within, i)) + resistance(value_of(next, i));
            to[i] = in_series(value_of(between, i), more);
          }
        } else {
          INDEPENDENT for (long i = 0; i < inner; i++)
            to[i] = value_of(first, i) + value_of(second, i);
        }
      }
    }
  }
}

/* (stencil, dimension from the end, the part with its links, children, exits) -> stencil */
EXPORT(coarsen) {
  const long inner = layers_of(in[0], in[1]).inner;
  if (inner == 1) {
    coarsen_layers(in, out, 1); /* compiled without its innermost loops */
  } else {
    coarsen_layers(in, out, inner);
  }
}

/* (stencil) -> inverse diagonal */
EXPORT(inverse_diagonal) {
  const Window w = window_of(in[0]);
  const CYCLE_REAL *stencil = in[0]->data;
  CYCLE_REAL *result = out[0]->data;
  const long first = LINKED_0 ? w.slab : margin_of(w);
  memset(result, 0, first * sizeof *result);
  INDEPENDENT for (long i = first; i < w.size; i++) {
    CYCLE_REAL diagonal = stencil[i];
    if (LINKED_0) diagonal += stencil[LINKS_0(w) + i] + stencil[LINKS_0(w) + i - w.slab];
    if (LINKED_1) diagonal += stencil[LINKS_1(w) + i] + stencil[LINKS_1(w) + i - w.columns];
    if (LINKED_2) diagonal += stencil[LINKS_2(w) + i] + stencil[LINKS_2(w) + i - 1];
    result[i] = inverse(diagonal);
  }
}

/* (values) -> the nearest of each as a Short */
EXPORT(shorten) {
  const CYCLE_REAL *values = in[0]->data;
  Short *result = out[0]->data;
  const long count = elements(in[0]);
  INDEPENDENT for (long i = 0; i < count; i++) {
    const float value = values[i];
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    result[i] = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  }
}

static inline void add_multiple(CYCLE_REAL *restrict to, CYCLE_REAL factor,
                                const CYCLE_REAL *restrict values, long count) {
  for (long i = 0; i < count; i++) to[i] += factor * values[i];
}

/* (links, row sums) -> the same buffers. The first then has the inverse pivots on its diagonal,
   and on both sides of it the share that each cell hands to each later one. */
EXPORT(factorise) {
  const long n = elements(out[1]);
  CYCLE_REAL *links = out[0]->data, *sums = out[1]->data;
  for (long cell = 0; cell < n; cell++) {
    CYCLE_REAL *row = links + cell * n, pivot = sums[cell];
    for (long later = cell + 1; later < n; later++) pivot += row[later];
    row[cell] = inverse(pivot);
    for (long later = cell + 1; later < n; later++) {
      const CYCLE_REAL share = row[later] * row[cell];
      row[later] = links[later * n + cell] = share;
      if (share == 0) continue;
      sums[later] += share * sums[cell];
      add_multiple(links + later * n + later + 1, share, row + later + 1, n - later - 1);
    }
  }
}

/* (factors, right side) -> solution, in place */
EXPORT(substitute) {
  const long n = elements(out[0]);
  const CYCLE_REAL *factors = in[0]->data;
  CYCLE_REAL *x = out[0]->data;
  for (long cell = 0; cell < n; cell++) {
    add_multiple(x + cell + 1, x[cell], factors + cell * n + cell + 1, n - cell - 1);
    x[cell] *= factors[cell * n + cell];
  }
  for (long cell = n - 1; cell > 0; cell--) add_multiple(x, x[cell], factors + cell * n, cell);
}
