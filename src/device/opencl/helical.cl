// Step 3 of an FdkJob on a helix, in the tiles of backproject.cl. Every voxel gets its own weight.

/// A HelicalView moved to a tile's middle.
typedef struct {
  float4 depth, across, height;
  float turn;
  int sees_tile;
} LocalHelix;

struct CentredInterval spread_over_tile(float4 form, int side) {
  const struct CentredInterval spread = {form.w,
                                0.5F * dot(fabs(form.xyz), (float3)(side, side, TILE_DEPTH))};
  return spread;
}

/// A view comes as four forms in fixed point, of which the last is the constant turn.
LocalHelix localise_helix(__global const long4* forms, float unit, int3 middle, int side,
                          const struct HelicalWindow* window) {
  LocalHelix helix = {unit * convert_float4(moved(forms[0], middle)),
                      unit * convert_float4(moved(forms[1], middle)),
                      unit * convert_float4(moved(forms[2], middle)), unit * (float)forms[3].w, 0};
  helix.sees_tile =
      meets_window(window, spread_over_tile(helix.depth, side),
                   spread_over_tile(helix.across, side), spread_over_tile(helix.height, side));
  return helix;
}

/// As backproject(), with the HelicalWeights at the end.
__kernel void backproject_helix(int first_tile, int side, FILTERED_IN filtered, int2 size,
                                int first_row, __global const long4* matrices, float unit,
                                int first_view, int view_count, __global float* voxels, int2 grid,
                                int first_slice, int slices, int overwrite,
                                __global const struct HelicalWindow* shared_window,
                                __global const long4* forms) {
  __local LocalView views[MAX_BATCH_VIEWS];
  __local int2 anchors[MAX_BATCH_VIEWS];
  __local LocalHelix helices[MAX_BATCH_VIEWS];
  const struct HelicalWindow window = *shared_window;
  const int item = (int)get_local_id(0);
  const int3 corner = tile_corner(first_tile + (int)get_group_id(0), side, grid);
  const int3 middle = corner + (int3)(side / 2, side / 2, first_slice + TILE_DEPTH / 2);
  for (int view = item; view < view_count; view += side * side) {
    views[view] =
        localise(matrices + 3 * (first_view + view), unit, middle, first_row, size, anchors + view);
    helices[view] = localise_helix(forms + 4 * (first_view + view), unit, middle, side, &window);
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  const int2 column = corner.xy + column_in_tile(item, side);
  if (column.x >= grid.x || column.y >= grid.y) return;

  for (int z = corner.z; z < min(corner.z + TILE_DEPTH, slices); ++z) {
    const float4 offset = convert_float4((int4)((int3)(column, first_slice + z) - middle, 1));
    float sum = 0.0F;
    for (int index = 0; index < view_count; ++index) {
      if (!helices[index].sees_tile) continue;
      const LocalHelix helix = helices[index];
      const float weight = helical_weight(&window, helix.turn, dot(helix.depth, offset),
                                          dot(helix.across, offset), dot(helix.height, offset));
      if (weight == 0.0F) continue;
      const LocalView view = views[index];
      const float inverse = 1.0F / dot(view.depth, offset);
      const float2 place = (float2)(dot(view.column, offset), dot(view.row, offset)) * inverse;
      sum += weight * inverse * inverse * sample_view(filtered, size, index, anchors[index], place);
    }
    __global float* voxel = voxels + (z * grid.y + column.y) * grid.x + column.x;
    *voxel = overwrite ? sum : *voxel + sum;
  }
}
