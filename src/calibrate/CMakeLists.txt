target_sources(conebeam PRIVATE
  axis.cpp drift.cpp opposite_rays.cpp quick_look.cpp survey.cpp with_axis.cpp)
