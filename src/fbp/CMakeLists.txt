target_sources(conebeam PRIVATE
  assignment.cpp benchmark.cpp corrections.cpp device_array.cpp exposure.cpp fdk.cpp
  line_integrals.cpp live.cpp mounting.cpp pipeline.cpp planner.cpp prefilter.cpp problem.cpp
  ramp.cpp report.cpp rings.cpp scheduler.cpp sources.cpp survey.cpp
  timing.cpp truncation_watch.cpp weights.cpp)
