target_sources(conebeam PRIVATE checks.cpp memory.cpp sampled_rows.cpp sources.cpp subsets.cpp)
