target_sources(conebeam PRIVATE
  continuation.cpp enclosure.cpp iterate.cpp iteration.cpp projector.cpp solver_devices.cpp solvers.cpp
  supersampling.cpp system.cpp)
