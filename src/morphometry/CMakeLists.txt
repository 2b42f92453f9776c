file(GLOB sources CONFIGURE_DEPENDS *.cpp)
target_sources(conebeam PRIVATE ${sources})
