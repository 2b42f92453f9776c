target_sources(conebeam PRIVATE budget.cpp executor.cpp lane.cpp planner.cpp scheduler.cpp selection.cpp task.cpp tiling.cpp)
