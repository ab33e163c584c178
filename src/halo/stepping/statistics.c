/* One step of a running mean. `real` is defined before this text. */

/* Takes the means and the new values' weight, both as the bits of doubles, and the new values.
   The result takes over the means' buffer. A weight of 1 starts them anew. */
EXPORT(running_mean) {
  const long count = elements(in[2]);
  const double weight = *(const double *)in[1]->data;
  const real *restrict values = in[2]->data;
  double *restrict means = out[0]->data;
  if (weight == 1)
    for (long n = 0; n < count; n++) means[n] = values[n];
  else
    for (long n = 0; n < count; n++) means[n] += (values[n] - means[n]) * weight;
}
