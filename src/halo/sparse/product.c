/* One block's sparse product (BY_ROWS), its transpose (BY_COLUMNS), or its gradient by the entries
   (BY_VALUES). slots.py explains the layout. REAL, an INTEGER as wide, and a register's BYTES are
   defined before this text, and entry.c precedes it too. */
#include <stdint.h>
#include <string.h>

enum { LANES = 16, WIDE = BYTES / sizeof(REAL), PARTS = LANES / WIDE, FULL = 0xFFFF };
enum { AHEAD = 32 * LANES }; /* the CPU's own prefetching falls behind */
typedef REAL real;
typedef real Part __attribute__((vector_size(BYTES), aligned(sizeof(real)), may_alias));
typedef INTEGER Bits __attribute__((vector_size(BYTES)));
typedef struct { Part part[PARTS]; } __attribute__((may_alias)) Lanes;

#define INLINE static inline __attribute__((always_inline))
#define EACH(n, count) _Pragma("GCC unroll 16") for (int n = 0; n < count; n++)
#define LANE(lanes, n) (lanes).part[(n) / WIDE][(n) % WIDE]

/* A slot's columns follow on from its base, or lie at 16 offsets from it. Near offsets have 16 bits
   and far ones 32, so a slot takes its kind times 16 places in the table of offsets. */
typedef uint32_t Far __attribute__((aligned(2), may_alias));
enum { RUN, NEAR, FAR };
typedef struct { int32_t base, kind_and_mask; } Slot;
typedef struct { int32_t row, width_and_source; } Group;
/* How many blocks' tables and values are given end to end: this block's alone, or all. */
typedef struct { int32_t rank, tables, values; } Stacks;

typedef struct {
  const Group *groups;
  const Slot *slots;
  const uint16_t *offsets;
  real *values, *vector, *buffer, *rows;
} Arrays;

INLINE long offset(const uint16_t *offsets, int kind, int n) {
  return kind == FAR ? ((const Far *)offsets)[n] : offsets[n];
}

/* An unused lane holds zero, but zero times infinity is not zero. */
INLINE Lanes masked(Lanes lanes, int mask) {
  EACH(p, PARTS) {
    Bits bit;
    EACH(n, WIDE) bit[n] = 1 << (p * WIDE + n);
    lanes.part[p] = (Part)((Bits)lanes.part[p] & ((bit & mask) != 0));
  }
  return lanes;
}

INLINE Lanes gather(const real *from, const uint16_t *offsets, int kind, int mask) {
  if (kind == RUN) return *(const Lanes *)from;
  Lanes lanes;
  if (kind == NEAR) {
    EACH(n, LANES) LANE(lanes, n) = from[offset(offsets, NEAR, n)];
  } else {
    EACH(n, LANES) LANE(lanes, n) = from[offset(offsets, FAR, n)];
  }
  return mask == FULL ? lanes : masked(lanes, mask);
}

INLINE void add_to(real *to, const uint16_t *offsets, int kind, int mask, Lanes lanes) {
  if (kind == RUN) {
    EACH(p, PARTS) ((Lanes *)to)->part[p] += lanes.part[p];
  } else if (kind == NEAR && mask == FULL) {
    EACH(n, LANES) to[offsets[n]] += LANE(lanes, n);
  } else {
    EACH(n, LANES) if (mask >> n & 1) to[offset(offsets, kind, n)] += LANE(lanes, n);
  }
}

INLINE Lanes times(Lanes a, Lanes b) {
  EACH(p, PARTS) a.part[p] *= b.part[p];
  return a;
}

/* In an order that does not depend on the width of a register. */
INLINE real total(Lanes lanes) {
  real sums[4];
  EACH(n, 4)
  sums[n] = (LANE(lanes, n) + LANE(lanes, n + 8)) + (LANE(lanes, n + 4) + LANE(lanes, n + 12));
  return (sums[0] + sums[2]) + (sums[1] + sums[3]);
}

/* Goes through one group's slots. `rows` is their factor, or else their sum so far. */
INLINE Lanes visit(Arrays *at, Group group, Lanes rows) {
  real *const source = group.width_and_source & 1 ? at->buffer : at->vector;
  for (int left = group.width_and_source >> 1; left > 0; left--) {
    const Slot slot = *at->slots++;
    const int kind = slot.kind_and_mask >> LANES, mask = slot.kind_and_mask & FULL;
    Lanes *const values = (Lanes *)at->values;
#if BY_ROWS
    const Lanes terms = times(*values, gather(source + slot.base, at->offsets, kind, mask));
    EACH(p, PARTS) rows.part[p] += terms.part[p];
#elif BY_COLUMNS
    add_to(source + slot.base, at->offsets, kind, mask, times(*values, rows));
#else
    *values = masked(times(rows, gather(source + slot.base, at->offsets, kind, mask)), mask);
#endif
    __builtin_prefetch(at->values + AHEAD);
    if (sizeof(real) > 4) __builtin_prefetch(at->values + AHEAD + LANES / 2);
    if (kind != RUN) __builtin_prefetch(at->offsets + AHEAD);
    at->values += LANES;
    at->offsets += kind * LANES;
  }
  return rows;
}

static void run(Arrays at, long groups, long height) {
  const Lanes zeros = {0};
  const long whole = height / LANES, rest = height % LANES;
  for (long g = 0; g < whole; g++) {
    Lanes *const rows = (Lanes *)at.rows + g;
#if BY_ROWS
    *rows = visit(&at, at.groups[g], zeros);
#else
    visit(&at, at.groups[g], *rows);
#endif
  }
  if (rest) {
    Lanes last = zeros;
#if BY_ROWS
    last = visit(&at, at.groups[whole], zeros);
    memcpy(at.rows + whole * LANES, &last, rest * sizeof(real));
#else
    memcpy(&last, at.rows + whole * LANES, rest * sizeof(real));
    visit(&at, at.groups[whole], last);
#endif
  }
  /* The long rows, up to the table's padding. */
  for (long g = whole + (rest > 0); g < groups && at.groups[g].row < height; g++) {
    real *const row = at.rows + at.groups[g].row;
#if BY_ROWS
    *row = total(visit(&at, at.groups[g], zeros));
#else
    Lanes copies;
    EACH(n, LANES) LANE(copies, n) = *row;
    visit(&at, at.groups[g], copies);
#endif
  }
}

static long length(const XLA_FFI_Buffer *array) { return array->dims[array->rank - 1]; }

/* An array's part for one member of the result's leading dimensions, which it is broadcast to. */
static void *part(const XLA_FFI_Buffer *array, size_t size, const XLA_FFI_Buffer *result, long member) {
  long start = 0, stride = length(array);
  for (long d = array->rank - 2; d >= 0; stride *= array->dims[d], member /= result->dims[d--])
    if (array->dims[d] > 1) start += member % result->dims[d] * stride;
  return (char *)array->data + start * size;
}

XLA_FFI_Error *halo_kernel(XLA_FFI_CallFrame *frame) {
  if (answered_metadata(frame)) return NULL;

  XLA_FFI_Buffer **in = (XLA_FFI_Buffer **)frame->args.args;
  XLA_FFI_Buffer **out = (XLA_FFI_Buffer **)frame->rets.rets;
#if BY_ROWS
  const XLA_FFI_Buffer *values = in[4], *vector = in[5], *buffer = in[6], *rows = out[0];
#elif BY_COLUMNS
  const XLA_FFI_Buffer *values = in[4], *vector = out[0], *buffer = out[1], *rows = in[5];
#else
  const XLA_FFI_Buffer *values = out[0], *vector = in[4], *buffer = in[5], *rows = in[6];
#endif

  long members = 1;
  for (long d = 0; d < out[0]->rank - 1; d++) members *= out[0]->dims[d];
  const unsigned long mode = get_mode();
  set_mode(mode | FLUSH_DENORMALS);
  for (long m = 0; m < members; m++) {
#define PART(array, type) ((type *)part(array, sizeof(type), out[0], m))
#define OWN(array, type, blocks) PART(array, type) + length(array) / blocks * (stacks.rank % blocks)
#if !BY_ROWS
    for (int n = 0; n < frame->rets.size; n++)
      memset(PART(out[n], real), 0, length(out[n]) * sizeof(real));
#endif
    const Stacks stacks = *(Stacks *)PART(in[3], int32_t);
    const Arrays arrays = {
        .groups = (Group *)(OWN(in[0], int32_t, stacks.tables)),
        .slots = (Slot *)(OWN(in[1], int32_t, stacks.tables)),
        .offsets = OWN(in[2], uint16_t, stacks.tables),
        .values = OWN(values, real, stacks.values),
        .vector = PART(vector, real),
        .buffer = PART(buffer, real),
        .rows = PART(rows, real),
    };
    run(arrays, length(in[0]) / stacks.tables / 2, length(rows));
  }
  set_mode(mode);
  return NULL;
}
