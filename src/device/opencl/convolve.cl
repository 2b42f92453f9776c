// One axis of a convolution. A work-item makes a run of results along one line.

#define RUN 16

/// The same function as reflect() in device/slabs.hpp.
int reflect_index(int i, int n) {
  if (i >= 0 && i < n) return i;
  const int folded = (i < 0 ? -1 - i : i) % (2 * n);
  return folded < n ? folded : 2 * n - 1 - folded;
}

/// The volume is a series of blocks of step · size voxels, and a line starts at each of a block's
/// first `step` voxels. If `is_mean` is set, `weights` is not read.
kernel void convolve(global const float* in, global float* out, global const float* weights,
                     int is_mean, int radius, int lines, int step, int size, int first_held,
                     int2 wanted) {
  const int line = get_global_id(0);
  if (line >= lines) return;
  const long start = (long)(line / step) * step * size + line % step;
  const int first = wanted.x + get_group_id(1) * RUN;
#define AT(i) in[start + (long)(reflect_index(i, size) - first_held) * step]
  float sum = 0;
  for (int i = first; i < min(first + RUN, wanted.y); ++i) {
    if (is_mean && i > first) {
      sum += AT(i + radius) - AT(i - radius - 1);
    } else {
      sum = 0;
      for (int k = -radius; k <= radius; ++k) sum += (is_mean ? 1 : weights[k + radius]) * AT(i + k);
    }
    out[start + (long)(i - wanted.x) * step] = is_mean ? sum / (2 * radius + 1) : sum;
  }
#undef AT
}
