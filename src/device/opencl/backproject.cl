// Step 3 of an FdkJob. A work-group takes a tile of side × side × TILE_DEPTH voxels, and each of
// its work-items takes one column of voxels along z.

/// A projection matrix whose origins have been moved to a tile's middle and to a pixel near that
/// point's projection. The remaining coordinates are small, so float keeps them to 10⁻⁵ of a pixel
/// however wide the detector is.
typedef struct {
  float4 column, row, depth;
} LocalView;

long4 moved(long4 form, int3 origin) {
  return (long4)(form.xyz, form.x * origin.x + form.y * origin.y + form.z * origin.z + form.w);
}

/// Moving the origins cancels most of a matrix's digits, and many GPUs have no double. So the
/// matrix comes in 64-bit fixed point, as whole multiples of `unit`, which makes the move exact.
LocalView localise(__global const long4* matrix, float unit, int3 middle, int first_row, int2 size,
                   __local int2* anchor) {
  const long4 depth = moved(matrix[2], middle);
  const long4 column = moved(matrix[0], middle);
  const long4 row = moved(matrix[1], middle) - (long)first_row * depth;
  // The middle of a tile that overhangs the grid may project to anywhere.
  const float2 lands = (float2)((float)column.w, (float)row.w) / (float)depth.w;
  const int2 pixel = convert_int2(fmin(fmax(lands, 0.0F), convert_float2(size)));
  *anchor = pixel;
  const LocalView view = {unit * convert_float4(column - (long)pixel.x * depth),
                          unit * convert_float4(row - (long)pixel.y * depth),
                          unit * convert_float4(depth)};
  return view;
}

/// A tile's first voxel. Tiles are numbered down strips 256 voxels wide, so that the tiles that run
/// at the same time form a compact patch, whose pixels stay in the cache.
int3 tile_corner(int tile, int side, int2 grid) {
  const int2 tiles = (grid + side - 1) / side;
  const int strip = 256 / side;
  const int in_layer = tile % (tiles.x * tiles.y);
  const int left = in_layer / (strip * tiles.y) * strip;
  const int in_strip = in_layer - left * tiles.y;
  const int width = min(strip, tiles.x - left);
  return (int3)((left + in_strip % width) * side, in_strip / width * side,
                tile / (tiles.x * tiles.y) * TILE_DEPTH);
}

/// Sixteen neighbouring work-items take a square of 4 × 4 columns, which projects onto few pixels
/// from any direction.
int2 column_in_tile(int item, int side) {
  return (int2)(item / 16 % (side / 4) * 4 + item % 4, item / 16 / (side / 4) * 4 + item / 4 % 4);
}

/// Sums all views for the first `slices` voxels of the column at `offset` from the tile's middle.
__attribute__((always_inline)) void sum_views(FILTERED_IN filtered, int2 size, int view_count,
                                              __local const LocalView* views,
                                              __local const int2* anchors, float2 offset,
                                              int slices, float* sums) {
  for (int index = 0; index < view_count; ++index) {
    const LocalView view = views[index];
    const int2 anchor = anchors[index];
    const float u0 = view.column.x * offset.x + (view.column.y * offset.y + view.column.w);
    const float v0 = view.row.x * offset.x + (view.row.y * offset.y + view.row.w);
    const float d0 = view.depth.x * offset.x + (view.depth.y * offset.y + view.depth.w);
#pragma unroll
    for (int k = 0; k < TILE_DEPTH; ++k) {
      if (k < slices) {
        const float dz = (float)(k - TILE_DEPTH / 2);
        const float depth = view.depth.z * dz + d0;
        const float inverse = TEXTURE ? native_recip(depth) : 1.0F / depth;
        const float2 place = (float2)(view.column.z * dz + u0, view.row.z * dz + v0) * inverse;
        sums[k] += inverse * inverse * sample_view(filtered, size, index, anchor, place);
      }
    }
  }
}

/// `voxels` holds `slices` slices of `grid`, from `first_slice` on. A slab's first batch overwrites
/// the voxels, and later batches add to them.
__kernel void backproject(int first_tile, int side, FILTERED_IN filtered, int2 size, int first_row,
                          __global const long4* matrices, float unit, int first_view,
                          int view_count, __global float* voxels, int2 grid, int first_slice,
                          int slices, int overwrite) {
  __local LocalView views[MAX_BATCH_VIEWS];
  __local int2 anchors[MAX_BATCH_VIEWS];
  const int item = (int)get_local_id(0);
  const int3 corner = tile_corner(first_tile + (int)get_group_id(0), side, grid);
  const int3 middle = corner + (int3)(side / 2, side / 2, first_slice + TILE_DEPTH / 2);
  for (int view = item; view < view_count; view += side * side) {
    views[view] =
        localise(matrices + 3 * (first_view + view), unit, middle, first_row, size, anchors + view);
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  const int2 column = corner.xy + column_in_tile(item, side);
  if (column.x >= grid.x || column.y >= grid.y) return;

  const float2 offset = convert_float2(column - middle.xy);
  const int remaining = slices - corner.z;
  float sums[TILE_DEPTH] = {0.0F};
  // With a constant count there is no branch between a column's samples, so all their loads
  // overlap.
  if (remaining >= TILE_DEPTH) {
    sum_views(filtered, size, view_count, views, anchors, offset, TILE_DEPTH, sums);
  } else {
    sum_views(filtered, size, view_count, views, anchors, offset, remaining, sums);
  }

#pragma unroll
  for (int k = 0; k < TILE_DEPTH; ++k) {
    if (k < remaining) {
      __global float* voxel = voxels + ((corner.z + k) * grid.y + column.y) * grid.x + column.x;
      *voxel = overwrite ? sums[k] : *voxel + sums[k];
    }
  }
}
