target_sources(conebeam PRIVATE
  kronecker.cpp lbfgs.cpp models.cpp mutual_information.cpp registration.cpp warp.cpp)
