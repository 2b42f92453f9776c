target_sources(conebeam PRIVATE
  array_sink.cpp components.cpp ends.cpp hounsfield_sink.cpp hysteresis.cpp mask_sink.cpp
  operation.cpp resample.cpp slab_task.cpp smoothing.cpp spool.cpp statistics.cpp vesselness.cpp)
