target_sources(conebeam PRIVATE checks.cpp sources.cpp subsets.cpp)
