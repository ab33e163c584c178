/* Lets XLA call a hand-written function, which gets its arguments in `in` and results in `out`:

       EXPORT(copy) { memcpy(out[0]->data, in[0]->data, elements(in[0]) * sizeof(float)); }
*/
#include <math.h>
#include <stdint.h>
#include <string.h>

typedef XLA_FFI_Buffer Buffer;

static inline long elements(const Buffer *buffer) {
  long count = 1;
  for (long d = 0; d < buffer->rank; d++) count *= buffer->dims[d];
  return count;
}

#define EXPORT(name)                                                      \
  static void name##_body(Buffer **in, Buffer **out);                     \
  XLA_FFI_Error *name(XLA_FFI_CallFrame *frame) {                         \
    if (answered_metadata(frame)) return NULL;                            \
    const unsigned long mode = get_mode();                                \
    set_mode(mode | FLUSH_DENORMALS);                                     \
    name##_body((Buffer **)frame->args.args, (Buffer **)frame->rets.rets); \
    set_mode(mode);                                                       \
    return NULL;                                                          \
  }                                                                       \
  static void name##_body(Buffer **in, Buffer **out)
