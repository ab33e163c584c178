/* Hands XLA's buffers to the sweep. */
static long elements_of(int n) { return ELEMENTS[n] * (STACKED[n] ? REPEATS : 1); }

/* The members of a batch, of which there is one except under vmap. */
typedef struct {
  real *arrays[ARRAYS];
  Boxes *boxes;
  const int32_t *repeats;
  long members, next;
  int threads_of_member;
} Batch;

static void run_members(void *job, void *scratch, int threads) {
  Batch *batch = job;
  (void)threads;
  for (long member; (member = take_next(&batch->next)) < batch->members;) {
    real *arrays[ARRAYS];
    for (int n = 0; n < ARRAYS; n++) arrays[n] = batch->arrays[n] + member * elements_of(n);
    const int first = most(0, REPEATS - batch->repeats[member]);
    sweep(arrays, scratch, batch->boxes[member], first, batch->threads_of_member);
  }
}

XLA_FFI_Error *halo_kernel(XLA_FFI_CallFrame *frame) {
  if (answered_metadata(frame)) return NULL;

  XLA_FFI_Buffer **arguments = (XLA_FFI_Buffer **)frame->args.args;
  XLA_FFI_Buffer **results = (XLA_FFI_Buffer **)frame->rets.rets;
  const XLA_FFI_Buffer *counts = arguments[ARRAYS + 1];
  Batch batch = {.boxes = arguments[ARRAYS]->data, .repeats = counts->data, .members = 1};
  for (long d = 0; d < counts->rank; d++) batch.members *= counts->dims[d];
  if (!batch.members) return NULL;

  for (int n = 0; n < ARRAYS; n++) {
    const size_t bytes = batch.members * elements_of(n) * sizeof(real);
    real *array = batch.arrays[n] = n < OUTPUTS ? results[n]->data : arguments[n]->data;
    if (n < OUTPUTS && arguments[n]->rank < results[n]->rank) { /* a new array */
      if (ZEROED[n]) memset(array, 0, bytes);
    } else if (array != arguments[n]->data) {
      memcpy(array, arguments[n]->data, bytes);
    }
  }

  if (batch.members == 1 && batch.repeats[0] >= 8) ask_for_huge_pages(batch.arrays);

  /* Threads take whole members if there are several, and otherwise share the one. */
  const long repeats = batch.members * least(REPEATS, batch.repeats[0]);
  const int threads = least(MOST_THREADS, THREADS_WORTH * repeats);
  batch.threads_of_member = batch.members == 1 ? threads : 1;
  run_on_threads(run_members, &batch, results[OUTPUTS]->data, least(threads, batch.members));
  return NULL;
}
