target_sources(conebeam PRIVATE
  axis.cpp drift.cpp opposite_rays.cpp survey.cpp with_axis.cpp)
