target_sources(conebeam PRIVATE checks.cpp memory.cpp sources.cpp subsets.cpp)
