/* What every function that XLA calls needs. */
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

/* When a function is registered, XLA calls it once only to ask for the interface's version. */
static int answered_metadata(XLA_FFI_CallFrame *frame) {
  /* The type of extension_start has another name in each version of JAX. */
  XLA_FFI_Metadata_Extension *extension = (XLA_FFI_Metadata_Extension *)frame->extension_start;
  if (!extension || extension->extension_base.type != XLA_FFI_Extension_Metadata) return 0;
  XLA_FFI_Metadata *metadata = extension->metadata;
  metadata->api_version.major_version = XLA_FFI_API_MAJOR;
  metadata->api_version.minor_version = XLA_FFI_API_MINOR;
  metadata->traits = 0;
  return 1;
}
