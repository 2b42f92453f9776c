// A batch of filtered views, which the filter stores and the back-projector samples. With TEXTURE
// it is an array of images, and otherwise a buffer of [view][row][column].
//
// `size` is the band's columns and rows. Samples are bilinear, with zeros all around the band, at
// `offset` from the pixel `anchor`.

#if TEXTURE

#define FILTERED_OUT __write_only image2d_array_t
#define FILTERED_IN __read_only image2d_array_t

__constant sampler_t bilinear = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_LINEAR;

void store_pixel(FILTERED_OUT filtered, int2 size, int view, int2 pixel, float value) {
  write_imagef(filtered, (int4)(pixel, view, 0), (float4)(value));
}

float sample_view(FILTERED_IN filtered, int2 size, int view, int2 anchor, float2 offset) {
  // A texel's centre is half a unit past its index.
  const float2 place = offset + (convert_float2(anchor) + 0.5F);
  return read_imagef(filtered, bilinear, (float4)(place, (float)view, 0.0F)).x;
}

/// Clears the images below the band, so that it fades there as it does at its other edges. Each
/// work-group takes one row.
__kernel void clear_rows(FILTERED_OUT filtered, int2 size) {
  const int row = size.y + (int)get_group_id(0);
  for (int column = (int)get_local_id(0); column < size.x; column += (int)get_local_size(0)) {
    store_pixel(filtered, size, (int)get_group_id(1), (int2)(column, row), 0.0F);
  }
}

#else

#define FILTERED_OUT __global float* restrict
#define FILTERED_IN __global const float* restrict

void store_pixel(FILTERED_OUT filtered, int2 size, int view, int2 pixel, float value) {
  filtered[(view * size.y + pixel.y) * size.x + pixel.x] = value;
}

float load_pixel(FILTERED_IN filtered, int2 size, int view, int column, int row) {
  return (uint)column < (uint)size.x && (uint)row < (uint)size.y
             ? filtered[(view * size.y + row) * size.x + column]
             : 0.0F;
}

float sample_view(FILTERED_IN filtered, int2 size, int view, int2 anchor, float2 offset) {
  const float2 whole = floor(offset);
  const float2 part = offset - whole;
  // The clamp lies far outside any view, and yet fits an int.
  const int2 pixel = anchor + convert_int2(clamp(whole, -0x1p24F, 0x1p24F));
  const float2 left = (float2)(load_pixel(filtered, size, view, pixel.x, pixel.y),
                               load_pixel(filtered, size, view, pixel.x, pixel.y + 1));
  const float2 right = (float2)(load_pixel(filtered, size, view, pixel.x + 1, pixel.y),
                                load_pixel(filtered, size, view, pixel.x + 1, pixel.y + 1));
  const float2 between = left + part.x * (right - left);
  return between.x + part.y * (between.y - between.x);
}

#endif
