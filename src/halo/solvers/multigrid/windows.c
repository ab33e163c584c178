/* Finds the way around a window, and copies its layers. kernels.py says what each export does.

   A window is seen as slabs of rows of cells. A grid with two axes has one row in each slab, and a
   grid with one axis has one slab. LINKED_0 to LINKED_2 say which of the three have links.
*/
typedef struct {
  long slabs, rows, columns;
  long slab, size; /* the cells of a slab, and of the window */
} Window;

static inline Window window_of(const Buffer *array) {
  const int64_t *dims = array->dims + array->rank - AXES;
  const long slabs = AXES > 1 ? dims[0] : 1, rows = AXES > 2 ? dims[1] : 1;
  const long columns = dims[AXES - 1];
  return (Window){slabs, rows, columns, rows * columns, slabs * rows * columns};
}

/* The cells at each end of a slab that lack a neighbour within it. */
static inline long margin_of(Window w) { return LINKED_1 ? w.columns : LINKED_2; }

/* Where the links of each dimension start in a stencil. */
#define LINKS_0(w) ((w).size)
#define LINKS_1(w) ((1 + LINKED_0) * (w).size)
#define LINKS_2(w) ((1 + LINKED_0 + LINKED_1) * (w).size)

/* Defines a function for the row of cell i of a slab. `stencil` points at that slab, as x does,
   and `read` makes a `type` of each of its numbers. */
#define DEFINE_ROW(name, type, stored, read)                                                       \
  static inline type name##_outflow(const stored *link, long stride, type before, type here,       \
                                    type after) {                                                  \
    return read(link[0]) * (here - after) + read(link[-stride]) * (here - before);                 \
  }                                                                                                \
  static inline type name(Window w, const stored *stencil, const CYCLE_REAL *below,                \
                          const CYCLE_REAL *x, const CYCLE_REAL *above, long i) {                  \
    const stored *own = stencil + i;                                                               \
    const long row = w.columns;                                                                    \
    type sum = read(own[0]) * x[i];                                                                \
    if (LINKED_0) sum += name##_outflow(own + LINKS_0(w), w.slab, below[i], x[i], above[i]);       \
    if (LINKED_1) sum += name##_outflow(own + LINKS_1(w), row, x[i - row], x[i], x[i + row]);      \
    if (LINKED_2) sum += name##_outflow(own + LINKS_2(w), 1, x[i - 1], x[i], x[i + 1]);            \
    return sum;                                                                                    \
  }

/* A bfloat16, which is the upper half of a float. */
typedef uint16_t Short;

static inline CYCLE_REAL widened(Short half) {
  const uint32_t bits = (uint32_t)half << 16;
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

typedef struct {
  long start, end;
} Range;

static inline long length_of(Range range) { return range.end - range.start; }

static inline int holds(Range range, long index) {
  return range.start <= index && index < range.end;
}

/* The loop that follows writes nothing that another of its turns reads. */
#if defined(__clang__)
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

static inline long integer(const Buffer *scalar) { return *(const int32_t *)scalar->data; }

/* An array as `outer` runs of `length` layers along one dimension, each of `inner` elements. */
typedef struct {
  long outer, length, inner;
} Layers;

static Layers layers_of(const Buffer *array, const Buffer *dimension_from_end) {
  const long dimension = array->rank - integer(dimension_from_end);
  Layers layers = {1, array->dims[dimension], 1};
  for (long d = 0; d < dimension; d++) layers.outer *= array->dims[d];
  for (long d = dimension + 1; d < array->rank; d++) layers.inner *= array->dims[d];
  return layers;
}

static inline void copy_layer(void *to, const void *from, long bytes) {
  /* Along the last axis a layer is one number, which is not worth a call. */
  if (bytes == sizeof(CYCLE_REAL)) {
    memcpy(to, from, sizeof(CYCLE_REAL));
  } else {
    memcpy(to, from, bytes);
  }
}

static inline long bytes_each(const Buffer *array) {
  return array->dtype == XLA_FFI_DataType_F32 ? sizeof(float) : sizeof(double);
}

/* (array, dimension from the end, layers) -> values */
EXPORT(take) {
  const Layers array = layers_of(in[0], in[1]);
  const int32_t *layers = in[2]->data;
  const long count = elements(in[2]), bytes = array.inner * bytes_each(in[0]);
  for (long run = 0; run < array.outer; run++) {
    for (long n = 0; n < count; n++) {
      char *to = (char *)out[0]->data + (run * count + n) * bytes;
      if (layers[n] == NONE) {
        memset(to, 0, bytes);
      } else {
        copy_layer(to, (const char *)in[0]->data + (run * array.length + layers[n]) * bytes, bytes);
      }
    }
  }
}

/* (array, dimension from the end, number of parcels, layers, values, layers, ...) -> array */
EXPORT(put) {
  const Layers array = layers_of(in[0], in[1]);
  const long bytes = array.inner * bytes_each(in[0]);
  for (Buffer **parcel = in + 3; parcel < in + 3 + 2 * integer(in[2]); parcel += 2) {
    const int32_t *layers = parcel[0]->data;
    const long count = elements(parcel[0]);
    for (long run = 0; run < array.outer; run++) {
      for (long n = 0; n < count; n++) {
        if (layers[n] == NONE) continue;
        const char *from = (const char *)parcel[1]->data + (run * count + n) * bytes;
        copy_layer((char *)out[0]->data + (run * array.length + layers[n]) * bytes, from, bytes);
      }
    }
  }
}
