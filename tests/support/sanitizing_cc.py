"""A C compiler for halo's kernels that adds AddressSanitizer: `sanitizing_cc.py gcc ARGUMENTS`.

XLA carves its buffers out of one allocation, so the sanitizer would not see where each ends.
This wraps each function that XLA calls, and hands it copies that are allocated one by one.
With -DPLANT_OVERRUN, a kernel may touch only the first quarter of its first array.
"""

import os
import re
import sys
from pathlib import Path

HANDLER = re.compile(r"^(?:XLA_FFI_Error \*|EXPORT\()(\w+)", re.MULTILINE)
WRAPPER = """
#undef NAME
XLA_FFI_Error *NAME(XLA_FFI_CallFrame *frame) { return call_on_copies(unwrapped_NAME, frame); }
"""
COPIER = """
#include <sanitizer/asan_interface.h>
#include <stdlib.h>
#include <string.h>

static size_t bytes_in(const XLA_FFI_Buffer *buffer) {
  size_t bytes;
  switch (buffer->dtype) {
    case XLA_FFI_DataType_PRED: case XLA_FFI_DataType_S8: case XLA_FFI_DataType_U8:
      bytes = 1; break;
    case XLA_FFI_DataType_U16: bytes = 2; break;
    case XLA_FFI_DataType_S32: case XLA_FFI_DataType_U32: case XLA_FFI_DataType_F32:
      bytes = 4; break;
    case XLA_FFI_DataType_S64: case XLA_FFI_DataType_F64: bytes = 8; break;
    default: abort();
  }
  for (long d = 0; d < buffer->rank; d++) bytes *= buffer->dims[d];
  return bytes;
}

static XLA_FFI_Error *call_on_copies(XLA_FFI_Handler *unwrapped, XLA_FFI_CallFrame *frame) {
  const XLA_FFI_Extension_Base *extension = (void *)frame->extension_start;
  if (extension && extension->type == XLA_FFI_Extension_Metadata) return unwrapped(frame);

  const long arguments = frame->args.size, count = arguments + frame->rets.size;
  XLA_FFI_Buffer *buffers[count];
  void *originals[count];
  size_t bytes[count];
  int is_own_copy[count];
  for (long n = 0; n < count; n++) {
    buffers[n] = n < arguments ? frame->args.args[n] : frame->rets.rets[n - arguments];
    originals[n] = buffers[n]->data;
    bytes[n] = bytes_in(buffers[n]);
  }
  for (long n = 0; n < count; n++) {
    long first = 0; /* a result that replaces an argument must share its copy too */
    while (originals[first] != originals[n] || bytes[first] != bytes[n]) first++;
    is_own_copy[n] = first == n;
    if (!is_own_copy[n]) {
      buffers[n]->data = buffers[first]->data;
      continue;
    }
    if (posix_memalign(&buffers[n]->data, 64, bytes[n])) abort();
    memcpy(buffers[n]->data, originals[n], bytes[n]);
  }
#ifdef PLANT_OVERRUN
  if (originals[0] == originals[arguments])
    __asan_poison_memory_region((char *)buffers[0]->data + bytes[0] / 4, bytes[0] - bytes[0] / 4);
#endif

  XLA_FFI_Error *error = unwrapped(frame);
#ifdef PLANT_OVERRUN
  __asan_unpoison_memory_region(buffers[0]->data, bytes[0]);
#endif

  for (long n = arguments; n < count; n++) memcpy(originals[n], buffers[n]->data, bytes[n]);
  for (long n = 0; n < count; n++) {
    if (is_own_copy[n]) free(buffers[n]->data);
    buffers[n]->data = originals[n];
  }
  return error;
}
"""


def main(compiler, *arguments):
    for source in [Path(each) for each in arguments if each.endswith(".c")]:
        text = source.read_text()
        names = HANDLER.findall(text)
        assert names, f"{source} has no function for XLA to call"
        renamings = [f"#define {name} unwrapped_{name}\n" for name in names]
        wrappers = [WRAPPER.replace("NAME", name) for name in names]
        source.write_text("".join([*renamings, text, COPIER, *wrappers]))
    os.execvp(compiler, [compiler, "-fsanitize=address", *arguments])


if __name__ == "__main__":
    main(*sys.argv[1:])
