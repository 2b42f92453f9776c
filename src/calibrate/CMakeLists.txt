target_sources(conebeam PRIVATE
  axis.cpp drift.cpp opposite_rays.cpp sampling.cpp with_axis.cpp)
