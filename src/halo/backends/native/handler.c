/* The entry point that XLA calls. */
#include "xla/ffi/api/c_api.h"

/* Denormals are slow, and whether XLA flushes them depends on the thread, so always flush. */
#if defined(__SSE2__)
static unsigned long get_mode(void) { return __builtin_ia32_stmxcsr(); }
static void set_mode(unsigned long mode) { __builtin_ia32_ldmxcsr(mode); }
#define FLUSH_DENORMALS 0x8040ul
#elif defined(__aarch64__)
static unsigned long get_mode(void) {
  unsigned long mode;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
static void set_mode(unsigned long mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }
#define FLUSH_DENORMALS (1ul << 24)
#else
static unsigned long get_mode(void) { return 0; }
static void set_mode(unsigned long mode) { (void)mode; }
#define FLUSH_DENORMALS 0ul
#endif

XLA_FFI_Error *halo_kernel(XLA_FFI_CallFrame *frame) {
  XLA_FFI_Extension_Base *extension = frame->extension_start;
  if (extension && extension->type == XLA_FFI_Extension_Metadata) {
    XLA_FFI_Metadata *metadata = ((XLA_FFI_Metadata_Extension *)extension)->metadata;
    metadata->api_version.major_version = XLA_FFI_API_MAJOR;
    metadata->api_version.minor_version = XLA_FFI_API_MINOR;
    metadata->traits = 0;
    return NULL;
  }

  XLA_FFI_Buffer **arguments = (XLA_FFI_Buffer **)frame->args.args;
  XLA_FFI_Buffer **results = (XLA_FFI_Buffer **)frame->rets.rets;
  long elements = 1;
  for (long d = 0; d < results[0]->rank; d++) elements *= results[0]->dims[d];
  const long batch = elements / ELEMENTS[0]; /* more than one under vmap */

  real *arrays[ARRAYS];
  for (int n = 0; n < ARRAYS; n++) {
    arrays[n] = n < OUTPUTS ? results[n]->data : arguments[n]->data;
    if (arrays[n] != arguments[n]->data)
      memcpy(arrays[n], arguments[n]->data, elements * sizeof(real));
  }

  Boxes *boxes = arguments[ARRAYS]->data;
  const int32_t *repeats = arguments[ARRAYS + 1]->data;

  const unsigned long mode = get_mode();
  set_mode(mode | FLUSH_DENORMALS);
  for (long member = 0; member < batch; member++) {
    sweep(arrays, results[OUTPUTS]->data, boxes[member], most(0, REPEATS - repeats[member]));
    for (int n = 0; n < ARRAYS; n++) arrays[n] += ELEMENTS[n] * (STACKED[n] ? REPEATS : 1);
  }
  set_mode(mode);
  return NULL;
}
