/* One block's sparse product (BY_ROWS), its transpose (BY_COLUMNS), or its gradient by the entries
   (BY_VALUES). slots.py explains the layout. REAL, an INTEGER as wide, and a register's BYTES are
   defined before this text. */
#include <stdint.h>
#include <string.h>

#include "xla/ffi/api/c_api.h"

enum { LANES = 16, WIDE = BYTES / sizeof(REAL), PARTS = LANES / WIDE, FULL = 0xFFFF };
typedef REAL real;
typedef real Part __attribute__((vector_size(BYTES), aligned(sizeof(real)), may_alias));
typedef INTEGER Bits __attribute__((vector_size(BYTES)));
typedef struct { Part part[PARTS]; } __attribute__((may_alias)) Lanes;

#define INLINE static inline __attribute__((always_inline))
#define EACH(n, count) _Pragma("GCC unroll 16") for (int n = 0; n < count; n++)
#define LANE(lanes, n) (lanes).part[(n) / WIDE][(n) % WIDE]

/* A slot's columns follow on from its base, or lie at 16 offsets from it. Far offsets need 32 bits,
   and come as 16 low halves, then 16 high halves. So a slot's kind times 16 is what it uses up. */
enum { RUN, NEAR, FAR };
typedef struct { int32_t base, kind_and_mask; } Slot;
typedef struct { int32_t row, width_and_source; } Group;

typedef struct {
  const Group *groups;
  const Slot *slots;
  const uint16_t *offsets;
  real *values, *vector, *buffer, *rows;
} Arrays;

INLINE long offset(const uint16_t *offsets, int kind, int n) {
  return kind == FAR ? offsets[n] | (long)offsets[LANES + n] << 16 : offsets[n];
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
  return masked(lanes, mask);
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
  XLA_FFI_Extension_Base *extension = frame->extension_start;
  if (extension && extension->type == XLA_FFI_Extension_Metadata) {
    XLA_FFI_Metadata *metadata = ((XLA_FFI_Metadata_Extension *)extension)->metadata;
    metadata->api_version.major_version = XLA_FFI_API_MAJOR;
    metadata->api_version.minor_version = XLA_FFI_API_MINOR;
    metadata->traits = 0;
    return NULL;
  }

  XLA_FFI_Buffer **in = (XLA_FFI_Buffer **)frame->args.args;
  XLA_FFI_Buffer **out = (XLA_FFI_Buffer **)frame->rets.rets;
#if BY_ROWS
  const XLA_FFI_Buffer *values = in[3], *vector = in[4], *buffer = in[5], *rows = out[0];
#elif BY_COLUMNS
  const XLA_FFI_Buffer *values = in[3], *vector = out[0], *buffer = out[1], *rows = in[4];
#else
  const XLA_FFI_Buffer *values = out[0], *vector = in[3], *buffer = in[4], *rows = in[5];
#endif

  long members = 1;
  for (long d = 0; d < out[0]->rank - 1; d++) members *= out[0]->dims[d];
  for (long m = 0; m < members; m++) {
#define PART(array, type) part(array, sizeof(type), out[0], m)
#if !BY_ROWS
    for (int n = 0; n < frame->rets.size; n++)
      memset(PART(out[n], real), 0, length(out[n]) * sizeof(real));
#endif
    const Arrays arrays = {PART(in[0], int32_t), PART(in[1], int32_t), PART(in[2], uint16_t),
                           PART(values, real),   PART(vector, real),   PART(buffer, real),
                           PART(rows, real)};
    run(arrays, length(in[0]) / 2, length(rows));
  }
  return NULL;
}
