target_sources(conebeam PRIVATE
  array_sink.cpp components.cpp hounsfield_sink.cpp hysteresis.cpp mask_sink.cpp operation.cpp
  resample.cpp slab_task.cpp smoothing.cpp source_and_target.cpp spool.cpp statistics.cpp
  vesselness.cpp)
