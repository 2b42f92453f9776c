target_sources(conebeam PRIVATE
  continuation.cpp enclosure.cpp host_arrays.cpp iterate.cpp iteration.cpp projector.cpp
  solved_volume.cpp solver_devices.cpp solver_ranks.cpp solvers.cpp
  supersampling.cpp system.cpp)
