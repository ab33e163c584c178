/* Copies a share out of an array, or into it in place. Both functions take the array, the axis that
   is cut, and the share's first index along it. ITEM, the bytes of an element, precedes this text. */

static void copy_share(Buffer **in, const Buffer *array, const Buffer *share, int into_array) {
  const long cut = *(const int32_t *)in[1]->data, start = *(const int32_t *)in[2]->data;
  long runs = 1, layer = ITEM;
  for (long d = 0; d < cut; d++) runs *= array->dims[d];
  for (long d = cut + 1; d < array->rank; d++) layer *= array->dims[d];
  const long bytes = share->dims[cut] * layer;
  for (long run = 0; run < runs; run++) {
    char *in_array = (char *)array->data + (run * array->dims[cut] + start) * layer;
    char *in_share = (char *)share->data + run * bytes;
    if (into_array) memcpy(in_array, in_share, bytes);
    else memcpy(in_share, in_array, bytes);
  }
}

EXPORT(take_share) { copy_share(in, in[0], out[0], 0); }

EXPORT(put_share) { copy_share(in, out[0], in[3], 1); }
