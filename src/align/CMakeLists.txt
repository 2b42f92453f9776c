target_sources(conebeam PRIVATE
  anderson.cpp find_shifts.cpp matching.cpp modes.cpp priors.cpp reprojection.cpp search.cpp
  reprojection_padding.cpp view_stack.cpp)
