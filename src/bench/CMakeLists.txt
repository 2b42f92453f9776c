target_sources(conebeam PRIVATE benchmark.cpp fdk_benchmark.cpp pair_benchmark.cpp solver_benchmark.cpp
                                workload.cpp)
