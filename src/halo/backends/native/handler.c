/* Hands XLA's buffers to the sweep. */
static long elements_of(int n) { return ELEMENTS[n] * (STACKED[n] ? REPEATS : 1); }

XLA_FFI_Error *halo_kernel(XLA_FFI_CallFrame *frame) {
  if (answered_metadata(frame)) return NULL;

  XLA_FFI_Buffer **arguments = (XLA_FFI_Buffer **)frame->args.args;
  XLA_FFI_Buffer **results = (XLA_FFI_Buffer **)frame->rets.rets;
  const XLA_FFI_Buffer *counts = arguments[ARRAYS + 1];
  long batch = 1; /* more than one under vmap */
  for (long d = 0; d < counts->rank; d++) batch *= counts->dims[d];

  real *arrays[ARRAYS];
  for (int n = 0; n < ARRAYS; n++) {
    const size_t bytes = batch * elements_of(n) * sizeof(real);
    arrays[n] = n < OUTPUTS ? results[n]->data : arguments[n]->data;
    if (n < OUTPUTS && arguments[n]->rank < results[n]->rank) { /* a new array */
      if (ZEROED[n]) memset(arrays[n], 0, bytes);
    } else if (arrays[n] != arguments[n]->data) {
      memcpy(arrays[n], arguments[n]->data, bytes);
    }
  }

  Boxes *boxes = arguments[ARRAYS]->data;
  const int32_t *repeats = counts->data;

  const unsigned long mode = get_mode();
  set_mode(mode | FLUSH_DENORMALS);
  for (long member = 0; member < batch; member++) {
    sweep(arrays, results[OUTPUTS]->data, boxes[member], most(0, REPEATS - repeats[member]));
    for (int n = 0; n < ARRAYS; n++) arrays[n] += elements_of(n);
  }
  set_mode(mode);
  return NULL;
}
