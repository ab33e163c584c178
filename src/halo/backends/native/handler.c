/* Hands XLA's buffers to the sweep. */
XLA_FFI_Error *halo_kernel(XLA_FFI_CallFrame *frame) {
  if (answered_metadata(frame)) return NULL;

  XLA_FFI_Buffer **arguments = (XLA_FFI_Buffer **)frame->args.args;
  XLA_FFI_Buffer **results = (XLA_FFI_Buffer **)frame->rets.rets;
  long elements = 1;
  for (long d = 0; d < results[0]->rank; d++) elements *= results[0]->dims[d];
  const long batch = elements / ELEMENTS[0]; /* more than one under vmap */

  real *arrays[ARRAYS];
  for (int n = 0; n < ARRAYS; n++) {
    arrays[n] = n < OUTPUTS ? results[n]->data : arguments[n]->data;
    if (n < OUTPUTS && arguments[n]->rank < results[n]->rank) /* a new array */
      memset(arrays[n], 0, elements * sizeof(real));
    else if (arrays[n] != arguments[n]->data)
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
