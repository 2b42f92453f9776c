// Steps 1 and 2 of an FdkJob in one kernel. A work-group takes two rows, as the real and imaginary
// parts of one signal, which stays in local memory if LOCAL_SIGNAL says that it fits.
//
// A convolution does not depend on the order of the spectrum. So the forward transform decimates in
// frequency and its transpose brings the signal back, both in place. The only digit reversal is on
// the host, which lays out the response.

float2 times(float2 a, float2 b) { return (float2)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }

/// One pass of butterflies, each of `radix` points that lie `stride` apart. The stride is a power
/// of two, and filter.cpp lays out `twiddles`. Inlining makes the radix a constant, so the arrays
/// stay in registers.
__attribute__((always_inline)) void butterflies(int radix, int stride, bool back,
                                                SIGNAL float2* signal, int points,
                                                __global const float2* twiddles) {
  __global const float2* roots = twiddles + points;
  for (int k = (int)get_local_id(0); k < points / radix; k += (int)get_local_size(0)) {
    const int phase = k & (stride - 1);
    SIGNAL float2* first = signal + (k - phase) * radix + phase;
    float2 in[5], out[5];
    in[0] = first[0];
    for (int p = 1; p < radix; ++p) {
      in[p] = back ? times(first[p * stride], twiddles[p * stride + phase]) : first[p * stride];
    }
    if (radix == 4) {
      const float2 odd = in[1] - in[3];
      const float2 turned = (float2)(odd.y, -odd.x);
      out[0] = (in[0] + in[2]) + (in[1] + in[3]);
      out[1] = (in[0] - in[2]) + turned;
      out[2] = (in[0] + in[2]) - (in[1] + in[3]);
      out[3] = (in[0] - in[2]) - turned;
    } else {
      for (int q = 0; q < radix; ++q) {
        out[q] = in[0];
        for (int p = 1; p < radix; ++p) {
          out[q] += times(in[p], roots[p * q % radix * ROOTS / radix]);
        }
      }
    }
    first[0] = out[0];
    for (int q = 1; q < radix; ++q) {
      first[q * stride] = back ? out[q] : times(out[q], twiddles[q * stride + phase]);
    }
  }
}

/// `pass` is a radix and a stride.
void run_pass(int2 pass, bool back, SIGNAL float2* signal, int points,
              __global const float2* twiddles) {
  if (pass.x == 4) {
    butterflies(4, pass.y, back, signal, points, twiddles);
  } else if (pass.x == 2) {
    butterflies(2, pass.y, back, signal, points, twiddles);
  } else if (pass.x == 3) {
    butterflies(3, pass.y, back, signal, points, twiddles);
  } else {
    butterflies(5, pass.y, back, signal, points, twiddles);
  }
}

/// The destination and weights of one row. Its values go to every second float of `out`.
typedef struct {
  SIGNAL float* out;
  const struct RayWeights* weights;
  __global const float* table;
  int table_length;
  float row;
  float scatter;
} RowTarget;

float weight_at(const RowTarget* to, int column) {
  return ray_weight(to->weights, to->table, to->table_length, (float)column, to->row);
}

/// A row that is corrected gets its weights only after it has been extended.
void emit(const RowTarget* to, const struct RowCorrections* how, int column, float value) {
  to->out[2 * column] =
      CORRECTING ? corrected(how, to->scatter, value) : value * weight_at(to, column);
}

/// Writes a row with its bad pixels interpolated, and its corrections and weights applied. The
/// whole work-group must call it.
void load_row(const MeasuredRow* measured, const RowTarget* to, const struct RowCorrections* how,
              __global uint* bad_pixels) {
  const int item = (int)get_local_id(0);
  const int items = (int)get_local_size(0);
  for (int column = item; column < measured->columns; column += items) {
    const float value = value_at(measured, column);
    if (is_good(value)) {
      emit(to, how, column, value);
    } else if (starts_bad_run(measured, column)) {
      float left, right;
      const int end = find_bad_run(measured, column, &left, &right);
      for (int c = column; c < end; ++c) emit(to, how, c, interpolate_bad_run(left, right, column, end, c));
      atomic_add(bad_pixels, (uint)(end - column));
    }
  }
#if CORRECTING
  barrier(SIGNAL_FENCE);
  extend_by_cylinders(how, to->out, 2, measured->columns, item, items);
  barrier(SIGNAL_FENCE);
  for (int column = item - how->before; column < measured->columns + how->after; column += items) {
    to->out[2 * column] *= weight_at(to, column);
  }
  barrier(SIGNAL_FENCE);
  extend_by_mirrors(how, to->out, 2, item, items);
  extend_as_plate(how, to->out, 2, measured->columns, item, items);
#endif
}

/// Pairs of rows are numbered through all the views of the batch.
__kernel void filter_rows(int first_pair, int first_view, int first_row, int2 size,
                          __global const uchar* samples, int sample_bytes, int columns,
                          __global const float* dark, __global const float* gain, int has_dark,
                          int has_gain, __global const struct RowCorrections* corrections,
                          __global const struct ViewLight* lights,
                          __global const struct RayWeights* all_weights, __global const float* tables,
                          int table_length, int left_margin, SIGNAL float2* signals, int points,
                          __global const int2* passes, int pass_count,
                          __global const float2* twiddles, __global const float* response,
                          FILTERED_OUT filtered, __global uint* bad_pixels) {
  const int item = (int)get_local_id(0);
  const int items = (int)get_local_size(0);
  const int pair = first_pair + (int)get_group_id(0);
  const int view = pair / ((size.y + 1) / 2);
  const int upper = pair % ((size.y + 1) / 2) * 2;
  const int rows = min(2, size.y - upper);
  SIGNAL float2* signal = signals + (LOCAL_SIGNAL ? 0 : (int)get_group_id(0) * points);

  for (int k = item; k < points; k += items) signal[k] = (float2)(0.0F);
  barrier(SIGNAL_FENCE);

  const struct RowCorrections how = *corrections;
  const struct ViewLight light = lights[first_view + view];
  const struct RayWeights weights = all_weights[first_view + view];
  for (int part = 0; part < rows; ++part) {
    const int row = upper + part;
    const MeasuredRow measured = {samples + (size_t)(view * size.y + row) * columns * sample_bytes,
                                  sample_bytes, has_dark ? dark + row * columns : 0,
                                  has_gain ? gain + row * columns : 0, columns, light, how.outliers};
    const RowTarget to = {(SIGNAL float*)(signal + left_margin) + part, &weights,
                          tables + view * table_length, table_length, (float)(first_row + row),
                          light.scatter};
    load_row(&measured, &to, &how, bad_pixels + row);
  }
  barrier(SIGNAL_FENCE);

  for (int pass = 0; pass < pass_count; ++pass) {
    run_pass(passes[pass], false, signal, points, twiddles);
    barrier(SIGNAL_FENCE);
  }
  // Between two conjugations, a forward transform is an inverse one.
  for (int k = item; k < points; k += items) signal[k] *= (float2)(response[k], -response[k]);
  barrier(SIGNAL_FENCE);
  for (int pass = pass_count - 1; pass >= 0; --pass) {
    run_pass(passes[pass], true, signal, points, twiddles);
    barrier(SIGNAL_FENCE);
  }

  for (int column = item; column < size.x; column += items) {
    const float2 value = signal[column];
    store_pixel(filtered, size, view, (int2)(column, upper), value.x);
    if (rows == 2) store_pixel(filtered, size, view, (int2)(column, upper + 1), -value.y);
  }
}
