target_sources(conebeam PRIVATE
  containment.cpp continuation.cpp enclosure.cpp host_arrays.cpp iterate.cpp iteration.cpp
  matrix_gradient.cpp mended_views.cpp projector.cpp solved_volume.cpp solver_devices.cpp
  solver_ranks.cpp solvers.cpp supersampling.cpp system.cpp)
